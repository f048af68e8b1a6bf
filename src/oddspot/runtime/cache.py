"""Where converted graphs are kept between runs. Nothing in it comes from a user's images."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent.parent
TRACED_CODE = ("backbones", "scoring", "methods", "runtime")


@cache
def _code_digest() -> str:
    files = sorted(file for folder in TRACED_CODE for file in (PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def cache_folder(key: str) -> Path:
    """One graph's folder. It moves with any change to the code that was traced."""
    root = Path(os.environ.get("ODDSPOT_CACHE") or user_cache_path("oddspot"))
    return root / _code_digest() / hashlib.sha256(key.encode()).hexdigest()[:24]
