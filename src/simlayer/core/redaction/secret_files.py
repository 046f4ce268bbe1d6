"""Files that exist to hold secrets. They are left out whole, since no pattern finds every value in them."""

from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from simlayer.core.redaction.detection import find_secrets
from simlayer.core.redaction.labels import Label, label_of

_DATA = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml", ".csv", ".txt")
_NAMES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc", ".dev.vars", "*.tfvars", "*.tfvars.json", "*.tfstate*"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".dockercfg", ".s3cfg"),
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".secrets", ".vault-token", ".vault_pass*"),
    *("kubeconfig", "*.kubeconfig", "kubeconfig.y*ml", "client_secret*.json", "service[-_]account*.json"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.ppk", "*.p12", "*.pfx", "*.jks", "*.kdbx"),
    *("*.keystore", ".*_history"),
)
# Source code may be in a folder with one of these names, so they count for files alone.
_FILE_NAMES = tuple(
    f"{before}{word}{after}{suffix}"
    for word in ("secret", "secrets", "credentials")
    for suffix in _DATA
    for before, after in ([("", ""), ("*[._-]", ""), ("", ".*")] if suffix else [("", "")])
)
_HARMLESS = (".example", ".sample", ".template", ".pub")


def usually_holds_secrets(path: Path) -> bool:
    return is_name_of_secrets(path, is_folder=path.is_dir())


def is_name_of_secrets(path: PurePath, *, is_folder: bool) -> bool:
    """By the name of the file or folder, and of the folder that a file is in."""
    lower = path.name.lower()
    if not is_folder and not lower.startswith(("readme", ".git")) and lower != "passwd":
        in_secrets = path.parent.name.lower() == "secrets" and path.suffix.lower() in _DATA
        if in_secrets or (path.suffix.lower() in ("", ".txt") and label_of(path.stem) in (Label.PASSWORD, Label.TOKEN)):
            return True
    patterns = _NAMES if is_folder or not ("secret" in lower or "credentials" in lower) else _NAMES + _FILE_NAMES
    return any(fnmatchcase(lower, pattern) for pattern in patterns) and not lower.endswith(_HARMLESS)


def binary_holds_secret(data: bytes) -> bool:
    """For a file that is no UTF-8 text, such as a database or text in UTF-16, in which nothing can be replaced."""
    return bool(find_secrets(data.replace(b"\0", b"").decode("latin-1")))
