"""Small helpers for messages."""


def counted(count: int, noun: str) -> str:
    """Such as "1 image" or "2,000 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
