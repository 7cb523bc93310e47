"""Names of rules and settings, which people write in more than one way."""


def canonical_name(name: str) -> str:
    return name.strip().lower().replace("_", "-")
