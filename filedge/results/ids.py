"""A delivery's id: its file's SHA-256 and, from the second delivery of the same bytes on, a dash and its number."""

HASH_LENGTH = 64


def delivery_id(file_hash: str, number: int) -> str:
    return f"{file_hash}-{number}" if number > 1 else file_hash


def hash_of(id: str) -> str:
    return id[:HASH_LENGTH]


def number_of(id: str) -> int:
    return int(id[HASH_LENGTH + 1 :] or 1)


def short(id: str) -> str:
    """As messages show it, and as commands take it."""
    return id[:12] + id[HASH_LENGTH:]
