"""Camera files, PIL images and arrays to upright pixels, with nothing clipped."""

import io
import logging
import warnings
from pathlib import Path

import numpy as np
from imagecodecs import png_decode
from PIL import ExifTags, Image, ImageFile, ImageSequence

from oddspot.errors import ImageError
from oddspot.images.scan import Scan, Units, check_size

# Pillow opens many more, some through outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
MODES_READ_AS_THEY_ARE = {"L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}
PNG_FOR_LIBPNG = ("L", "RGB", "RGBA", "RGB;16B", "RGBA;16B", "LA;16B")
MAY_HOLD_ORIENTATION = (b"eXIf", b"Raw profile type", b"tiff:Orientation")

# check_size holds the limit; Pillow's warning starts below it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# libpng remarks on harmless things, such as an old colour profile.
logging.getLogger("imagecodecs").setLevel(logging.ERROR)


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def without_alpha(values: np.ndarray) -> np.ndarray:
    """Transparent parts show black, whatever colour is stored under them."""
    colour, alpha = values[..., :-1], values[..., -1:]
    # One value all over says nothing: frame grabbers pad with a fourth byte of 0.
    if alpha.min() == alpha.max():
        return colour
    blended = colour * (alpha / np.float32(alpha.max()))
    return blended if values.dtype.kind == "f" else blended.round().astype(values.dtype)


def as_frame(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "buif":
        raise ImageError(f"values of type {values.dtype} are not pixels")
    if values.ndim != 2 and not (values.ndim == 3 and 1 <= values.shape[2] <= 4):
        raise ImageError(f"shape {values.shape} is not (height, width) or (height, width, 1 to 4 channels)")
    check_size(values.shape[0], values.shape[1])
    if values.dtype == bool:
        values = values * np.uint8(255)
    if values.ndim == 3 and values.shape[2] in (2, 4):
        values = without_alpha(values)
    return values[..., 0] if values.shape[2:] == (1,) else values


def from_arrays(arrays: list[np.ndarray]) -> Scan:
    frames = [as_frame(values) for values in arrays]
    if len({(frame.shape, frame.dtype) for frame in frames}) > 1:
        raise ImageError("its pages differ in size or depth; save them as separate files")
    kind = frames[0].dtype
    sixteen_bit = kind.kind in "ui" and kind.itemsize == 2
    units: Units = "display" if kind == np.uint8 else "counts" if sixteen_bit else "float"
    return Scan(frames, units)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _load(image: Image.Image) -> None:
    if not isinstance(image, ImageFile.ImageFile):
        return
    # Pillow scrambles a grey TIFF stored on its side if it maps the file, which it needs the name to do.
    name, image.filename = image.filename, ""
    try:
        image.load()
    finally:
        image.filename = name


def _values(image: Image.Image) -> np.ndarray:
    check_size(image.height, image.width)
    _load(image)
    plain = image
    has_clear_colour = image.mode in ("L", "RGB") and image.has_transparency_data
    if has_clear_colour or image.mode not in MODES_READ_AS_THEY_ARE:
        plain = image.convert("RGBA" if image.has_transparency_data else "RGB")
    values = np.asarray(plain)
    # Pillow widens some 16-bit files to 32.
    if plain.mode == "I" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)
    return upright(values, _orientation(image))


def from_pil(image: Image.Image) -> Scan:
    return from_arrays([_values(image)])


def _read_png(image: ImageFile.ImageFile, content: bytes) -> Scan:
    # Pillow drops the low byte of 16-bit colour, and takes 40% longer over a camera's frame than libpng.
    if image.tile[0].args not in PNG_FOR_LIBPNG:
        return from_pil(image)
    # imagecodecs never frees its output when libpng fails, so a damaged file must not reach it.
    Image.open(io.BytesIO(content)).verify()
    # Pillow decodes the whole picture to look for an orientation.
    orientation = _orientation(image) if any(mark in content for mark in MAY_HOLD_ORIENTATION) else 1
    return from_arrays([upright(png_decode(content), orientation)])


def read_raster(path: Path) -> Scan:
    with Image.open(path, formats=FORMATS) as image:
        # The further pictures in a camera's JPEG are previews and depth maps.
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        check_size(image.height, image.width, frames)
        if frames > 1:
            return from_arrays([np.asarray(page.convert("RGB")) for page in ImageSequence.Iterator(image)])
        return _read_png(image, path.read_bytes()) if image.format == "PNG" else from_pil(image)
