"""Free text for arguments, varied enough that most test titles are not in the training episodes."""

from random import Random

VERBS = ["Fix", "Review", "Document", "Test", "Refactor", "Deploy", "Profile", "Migrate", "Audit", "Simplify", "Plan"]
AREAS = ["billing", "login", "search", "export", "checkout", "mobile", "admin", "invoice", "upload", "signup", "email"]
THINGS = ["page", "API", "job", "schema", "form", "cache", "report", "settings", "queue", "dashboard", "script"]
REASONS = ["Customers asked for it", "Blocks the release", "Found in review", "Slow under load", "Agreed at stand-up"]


def title(rng: Random) -> str:
    return f"{rng.choice(VERBS)} the {rng.choice(AREAS)} {rng.choice(THINGS)}"


def detail(rng: Random) -> str:
    return f"{rng.choice(REASONS)}; see ticket {rng.randint(100, 999)}"
