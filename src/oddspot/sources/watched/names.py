"""What a file's name says about it, in a folder that a camera writes into."""

import re
from contextlib import suppress
from pathlib import Path

from oddspot.images.readers.files import File
from oddspot.images.readers.formats import sniff
from oddspot.sources.discovery import IMAGE_ENDINGS

UNFINISHED_ENDINGS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
# What cameras and people leave beside the images. Files with other endings are told by their content.
SIDECAR_ENDINGS = (".json", ".xml", ".txt", ".csv", ".log", ".ini", ".db", ".oddspot", ".bak")
# Such as tmp8f2k.png, a.tmp.png, ~a.png and a.png.x7Qz.
PERHAPS_TEMPORARY = re.compile(r"^(tmp|~)|(^|[._-])te?mp([._\d-]|$)|\.(png|jpe?g|bmp|tiff?)\.[^.]+$", re.IGNORECASE)


def is_passed_over(file_name: str) -> bool:
    """Whether the name alone shows that the file is no part's image, or not yet."""
    return file_name.startswith(".") or file_name.lower().endswith(UNFINISHED_ENDINGS + SIDECAR_ENDINGS)


def may_be_renamed(file_name: str) -> bool:
    """Whether it looks like the name that a file has only while it is written."""
    return bool(PERHAPS_TEMPORARY.search(file_name))


def may_be_image(path: Path) -> bool:
    """Whether the file gets a record, be it only an error."""
    if path.name.lower().endswith(IMAGE_ENDINGS):
        return True
    with suppress(Exception):  # Neither its name nor its content says that it is an image.
        return sniff(File.at(path)) not in ("other", "zip")
    return False
