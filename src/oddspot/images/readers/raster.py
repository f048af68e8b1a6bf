"""Camera files, PIL images and arrays to upright pixels, with nothing clipped."""

import warnings
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence

from oddspot.errors import ImageError
from oddspot.images.readers.budget import reserve
from oddspot.images.scan import Scan, Units, check_size

# Pillow opens many more, some through outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
MODES_READ_AS_THEY_ARE = {"L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}
# These decoders hold up to four copies of a picture, of four bytes a pixel. So does any animation.
HUNGRY_FORMATS, HUNGRY_BYTES = ("WEBP", "JPEG2000", "AVIF"), 16
STRIP_PIXELS = 4_000_000

# check_size holds the limit; Pillow's warning starts below it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def strips(height: int, width: int) -> Iterator[slice]:
    """Rows to convert together, so that a huge picture is never copied whole."""
    rows = max(1, STRIP_PIXELS // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def without_alpha(values: np.ndarray) -> np.ndarray:
    """Transparent parts show black, whatever colour is stored under them."""
    colour, alpha = values[..., :-1].copy(), values[..., -1:]
    # One value all over says nothing: frame grabbers pad with a fourth byte of 0.
    if alpha.min() != (opaque := alpha.max()):
        for rows in strips(*values.shape[:2]):
            blended = colour[rows] * (alpha[rows] / np.float32(opaque))
            colour[rows] = blended if values.dtype.kind == "f" else blended.round()
    return colour


def check_pixels(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array that is no picture."""
    if dtype.kind not in "buif":
        raise ImageError(f"values of type {dtype} are not pixels")
    if len(shape) != 2 and not (len(shape) == 3 and 1 <= shape[2] <= 4):
        raise ImageError(f"shape {shape} is not (height, width) or (height, width, 1 to 4 channels)")
    check_size(shape[0], shape[1])


def as_frame(values: np.ndarray) -> np.ndarray:
    """Grey or three colours, with no alpha."""
    check_pixels(values.shape, values.dtype)
    if values.dtype == bool:
        values = values * np.uint8(255)
    if values.ndim == 3 and values.shape[2] in (2, 4):
        values = without_alpha(values)
    # Resizing would make the same copy of a turned picture, while the original is still held.
    return np.ascontiguousarray(values[..., 0] if values.shape[2:] == (1,) else values)


def units_of(dtype: np.dtype) -> Units:
    """What a picture's values are taken for, when nothing but their type says."""
    return "display" if dtype == np.uint8 else "counts" if dtype.kind in "ui" and dtype.itemsize == 2 else "float"


def from_arrays(arrays: list[np.ndarray]) -> Scan:
    """Frames of one size and type, as a scan."""
    frames = [as_frame(values) for values in arrays]
    return Scan(frames, units_of(frames[0].dtype))


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, from 1 to 8."""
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


def _plain_mode(image: Image.Image) -> str:
    has_clear_colour = image.mode in ("L", "RGB") and image.has_transparency_data
    if image.mode in MODES_READ_AS_THEY_ARE and not has_clear_colour:
        return image.mode
    return "RGBA" if image.has_transparency_data else "RGB"


def _as_array(image: Image.Image, mode: str) -> np.ndarray:
    if image.height * image.width <= STRIP_PIXELS:
        return np.asarray(image if image.mode == mode else image.convert(mode))
    pixel = np.asarray(Image.new(mode, (1, 1)))
    values = np.empty((image.height, image.width, *pixel.shape[2:]), pixel.dtype)
    for rows in strips(image.height, image.width):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        values[rows] = strip if image.mode == mode else strip.convert(mode)
    return values


def values_of(image: Image.Image) -> np.ndarray:
    """A copy of a PIL image's pixels, upright."""
    check_size(image.height, image.width)
    _load(image)
    values = _as_array(image, _plain_mode(image))
    # Pillow widens some 16-bit files to 32.
    if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)
    return upright(values, orientation_of(image))


def _animation(image: Image.Image, frames: int) -> Scan:
    size = image.size
    reserve(image.height, image.width, frames, 3, np.uint8, decoder=HUNGRY_BYTES)
    arrays = []
    for page in ImageSequence.Iterator(image):
        # A GIF's frame may reach past the canvas, and Pillow then enlarges the canvas.
        if page.size != size:
            raise ImageError("its frames differ in size; save them as separate files")
        arrays.append(_as_array(page, "RGB"))
    return from_arrays(arrays)


def _formats() -> list[str]:
    """Pillow raises KeyError when it is asked for a format that it was built without, as AVIF may be."""
    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


def read_raster(stream: IO[bytes]) -> Scan:
    """A picture or an animation in one of FORMATS."""
    image = Image.open(stream, formats=_formats())
    # The further pictures in a camera's JPEG are previews and depth maps.
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if frames > 1:
        return _animation(image, frames)
    pixel = np.asarray(Image.new(_plain_mode(image), (1, 1)))
    decoder = HUNGRY_BYTES if image.format in HUNGRY_FORMATS else 0
    reserve(image.height, image.width, 1, pixel.size, pixel.dtype, decoder=decoder)
    values = values_of(image)
    # Pillow's own copy goes before another is made.
    del image
    return from_arrays([values])
