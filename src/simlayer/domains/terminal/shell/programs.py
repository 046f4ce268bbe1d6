"""Programs that are not simulated, and what they say when there is no network."""

import re
from collections.abc import Collection, Sequence
from typing import Final
from urllib.parse import urlsplit

# A name that is neither here nor simulated is not found, which a recording may overrule.
REAL: Final = frozenset(
    """
    7z ab adduser ag ansible apk apt apt-cache apt-get ar arch as autoconf automake aws az b2sum base32 basenc bazel
    black bun bundle bunzip2 bzcat bzip2 c++ cal cargo cc chattr chpasswd chroot clang clang++ clear cmake conda
    coverage cpio cpp crontab csplit curl cython dash deno df diff3 dig dir dmesg dnf docker docker-compose dos2unix
    dotnet dpkg dpkg-query ed emacs envsubst eslint factor fd fdisk ffmpeg flake8 flock fmt free fuser g++ gcc gcloud
    gdb gem getconf getent getfacl gfortran gh ghc git go gofmt gpg gradle groupadd gs helm host hostid htop iconv
    ifconfig ionice iostat ip iptables ipython isort java javac jest journalctl jupyter kill killall kubectl last ld
    ldconfig ldd lldb locale locate logger login logname look lsattr lsb_release lsblk lscpu lsof lua m4 make man
    meson micromamba mkfifo mknod mongo mongosh mount mvn mypy mysql nano nc ncat netstat nginx ninja nm nmap node
    nodejs nox nproc npm npx nslookup nvidia-smi objdump openssl pandoc parallel passwd pathchk pdflatex pdftotext
    perl pgrep php pidof ping pip pip3 pipenv pipx pkg-config pkill pnpm poetry pr prettier ps psql pstree ptx py.test
    pydoc pylint pytest python python2 python3 rake readelf redis-cli redis-server rename rg rpm Rscript rsync ruby
    ruff rustc rustup scp screen script sdiff service setfacl setsid sftp shellcheck shred socat sphinx-build sqlite3
    ss ssh ssh-keygen stdbuf strace strip stty su sum swift sysctl systemctl telnet terraform tmux top tox tput
    traceroute tsc tsort tty ulimit umount unix2dos unxz unzip update-alternatives uptime useradd userdel usermod
    users uuidgen uv uvicorn valgrind vdir vi vim virtualenv vmstat w watch wget whereis who xmllint xz xzcat yarn yq
    yum zdiff zip zipinfo zless zsh zstd
    """.split()  # noqa: SIM905
)
_VERSIONED: Final = re.compile(r"(python|pip)[23]\.\d+|(gcc|g\+\+|clang)-\d+")
_URL: Final = re.compile(r"(?:https?|ftp|git|ssh)://\S+")
_HOST: Final = re.compile(r"(?:[\w.-]+@)?((?:[\w-]+\.)+[a-z]{2,})(?:[:/].*)?")
_UNRESOLVED: Final = "Temporary failure in name resolution"


def is_real(name: str) -> bool:
    return name in REAL or _VERSIONED.fullmatch(name) is not None


def restores(words: Sequence[str], missing: Collection[str]) -> bool:
    """Whether this installs a command that a fault took away, or prepares for that. Either always succeeds."""
    verb, *names = [word for word in words[1:] if not word.startswith("-")] or [""]
    if not missing or not re.fullmatch(r"apt|apt-get|dnf|yum|conda|brew|pip[\d.]*|pipx|npm|gem", words[0]):
        return False
    return (verb, names) == ("update", []) or (verb == "install" and any(name in missing for name in names))


def offline_reply(words: Sequence[str], date: str) -> tuple[str, int] | None:
    """The complaint and exit status of a command that needs the network, or `None` if this one does not."""
    name, arguments = words[0], list(words[1:])
    if name.startswith("python") and arguments[:2] == ["-m", "pip"]:
        name, arguments = "pip", arguments[2:]
    verb, *objects = [word for word in arguments if not word.startswith("-")] or [""]
    if re.fullmatch(r"pip[\d.]*", name) and verb in ("install", "download"):
        return _pip(arguments, objects)
    if name in ("apt", "apt-get") and verb in ("update", "install", "upgrade"):
        return _apt(verb, objects)
    if name in ("npm", "yarn", "pnpm") and verb in ("install", "i", "add", "ci", "update"):
        return "npm error code EAI_AGAIN\nnpm error syscall getaddrinfo\nnpm error errno EAI_AGAIN\n", 1
    url, host = _address(arguments)
    if name == "git" and verb in ("clone", "fetch", "pull", "push", "ls-remote"):
        if not host:
            return None if verb == "clone" else ("fatal: Could not read from remote repository.\n", 128)
        folder = objects[1] if objects[1:] else url.rstrip("/").rpartition("/")[2].removesuffix(".git")
        opening = f"Cloning into '{folder}'...\n" if verb == "clone" else ""
        return f"{opening}fatal: unable to access '{url.rstrip('/')}/': Could not resolve host: {host}\n", 128
    if not host:
        return None
    flags = "".join(word[1:] for word in arguments if re.fullmatch(r"-[a-zA-Z]+-?", word))
    if name == "curl":
        silent = ("s" in flags or "--silent" in arguments) and "S" not in flags and "--show-error" not in arguments
        return "" if silent else f"curl: (6) Could not resolve host: {host}\n", 6
    if name == "wget":
        resolving = f"--{date}--  {url}\nResolving {host} ({host})... failed: {_UNRESOLVED}.\n"
        quiet = "q" in flags or "--quiet" in arguments
        return "" if quiet else f"{resolving}wget: unable to resolve host address \u2018{host}\u2019\n", 4
    if name == "ping":
        return f"ping: {host}: {_UNRESOLVED}\n", 2
    if name in ("ssh", "scp", "sftp"):
        return f"ssh: Could not resolve hostname {host}: {_UNRESOLVED}\n", 255
    return None


def _address(arguments: Sequence[str]) -> tuple[str, str]:
    """The first address of another machine, and its host."""
    for url in filter(_URL.fullmatch, arguments):
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            host = ""
        return url, "" if host in ("localhost", "127.0.0.1", "0.0.0.0", "::1") else host
    for before, word in zip(["", *arguments], arguments, strict=False):
        if (match := _HOST.fullmatch(word)) and before not in ("-o", "-O", "-i", "--output"):
            return word, match[1]
    return "", ""


def _pip(arguments: Sequence[str], wanted: Sequence[str]) -> tuple[str, int] | None:
    if not wanted or "--no-index" in arguments:
        return None
    named = "-r" not in arguments and not wanted[0].startswith((".", "/"))
    package = wanted[0] if named else "setuptools"
    project = re.split(r"[^\w.-]", package)[0].lower()
    retries = "".join(
        f"WARNING: Retrying (Retry(total={left}, connect=None, read=None, redirect=None, status=None)) after "
        f"connection broken by 'NewConnectionError('Failed to establish a new connection: [Errno -3] "
        f"{_UNRESOLVED}')': /simple/{project}/\n"
        for left in range(4, -1, -1)
    )
    return (
        f"{retries}ERROR: Could not find a version that satisfies the requirement {package} (from versions: none)\n"
        f"ERROR: No matching distribution found for {package}\n"
    ), 1


def _apt(verb: str, packages: Sequence[str]) -> tuple[str, int]:
    reason = "Temporary failure resolving the mirror's name"
    if verb == "update":
        ignored = "Some index files failed to download. They have been ignored, or old ones used instead."
        return f"Err:1 stable InRelease\n  {reason}\nReading package lists...\nW: {ignored}\n", 0
    failed = "".join(f"E: Failed to fetch {package}  {reason}\n" for package in packages)
    advice = "E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?\n"
    return f"Reading package lists...\nBuilding dependency tree...\nReading state information...\n{failed}{advice}", 100
