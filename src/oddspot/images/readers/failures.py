"""Whatever a decoder raised, in a user's words."""

from PIL import Image, UnidentifiedImageError

from oddspot.errors import ImageError
from oddspot.images.scan import MAX_PIXELS

UNKNOWN_FORMAT = "not an image in a format that oddspot reads, or its header is damaged"


def cause_of(error: Exception) -> str:
    """One line for an input's row."""
    if isinstance(error, ImageError):
        return str(error)
    if isinstance(error, UnidentifiedImageError):
        return UNKNOWN_FORMAT
    if isinstance(error, Image.DecompressionBombError):
        return f"past the limit of {MAX_PIXELS // 10**6} megapixels"
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return f"cannot be read: {' '.join(cause.split())[:200]}"
