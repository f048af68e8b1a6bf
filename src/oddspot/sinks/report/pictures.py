"""Heatmaps on one fixed colour scale, and pictures as the bytes and addresses that pages take."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from oddspot.images.transforms.masks import stretched
from oddspot.images.transforms.resize import Size, as_rgb, resize
from oddspot.result import Result

# From 0, a good image's usual value, through 1, where masks start, to the hottest, through which a defect still shows.
SCALE = {
    0.0: (30, 70, 220, 0),
    0.55: (30, 110, 240, 40),
    0.8: (20, 190, 220, 90),
    1.0: (255, 225, 40, 160),
    1.3: (255, 120, 20, 150),
    1.7: (235, 20, 30, 115),
}
HOTTEST = max(SCALE)
PALETTE = np.stack(
    [np.interp(np.linspace(0, HOTTEST, 256), list(SCALE), channel) for channel in zip(*SCALE.values(), strict=True)],
    axis=1,
).astype(np.uint8)
# Clear, the mask's dark rim, and its light outline.
OUTLINE = np.array([[0, 0, 0, 0], [0, 0, 0, 200], [255, 255, 255, 255]], np.uint8)
CLEAR_AND_WHITE = np.array([[0, 0, 0, 0], [255, 255, 255, 255]], np.uint8)


def within(size: Size, longest: int) -> Size:
    """The size in the same proportions, with no side past `longest`."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk(picture: np.ndarray, longest: int) -> np.ndarray:
    """With no side past `longest`."""
    return resize(picture, within(picture.shape[:2], longest))


def heat_levels(frame: Result, size: Size) -> np.ndarray:
    """Indices into PALETTE."""
    floor = frame.shown.map_floor
    heat = (frame.map_at(size) - floor) * (255 / HOTTEST / (frame.mask_level - floor))
    return heat.clip(0, 255).astype(np.uint8)


def overlay(frame: Result, picture: np.ndarray) -> np.ndarray:
    """A frame's map blended over its picture, which may have any size."""
    heat = PALETTE[heat_levels(frame, picture.shape[:2])]
    alpha = heat[..., 3] / np.float32(255)
    return cv2.blendLinear(np.ascontiguousarray(heat[..., :3]), np.ascontiguousarray(as_rgb(picture)), alpha, 1 - alpha)


def png(values: np.ndarray, palette: np.ndarray | None = None) -> bytes:
    """uint8 pixels, or indices into an RGBA `palette`, as a file's content."""
    image, stream = Image.fromarray(values), io.BytesIO()
    if palette is not None:
        image.putpalette(palette.tobytes(), "RGBA")
    image.save(stream, "PNG", compress_level=2)
    return stream.getvalue()


def jpeg(picture: np.ndarray, quality: int = 88) -> bytes:
    """uint8 pixels as a file's content."""
    Image.fromarray(picture).save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()


def data_url(content: bytes) -> str:
    """A PNG or JPEG as an address that holds it."""
    return f"data:image/{'png' if content[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(content).decode()}"


def heat_url(frame: Result, longest: int) -> str:
    """A see-through layer for a browser to stretch over the picture."""
    rows, columns = frame.shown.grid.shape
    return data_url(png(heat_levels(frame, within((6 * rows, 6 * columns), longest)), PALETTE))


def outline_url(frame: Result, longest: int) -> str:
    """The edge of a frame's mask, as a see-through layer."""
    height, width = frame.shown.size
    size = within((height * longest, width * longest), longest)
    contours, _ = cv2.findContours(
        frame.mask_of(frame.map_at(size)).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    layer = np.zeros(size, np.uint8)
    for colour, thickness in ((1, 4), (2, 2)):
        cv2.drawContours(layer, contours, -1, (colour,), thickness)
    return data_url(png(layer, OUTLINE))


def stencil(mask: np.ndarray, longest: int) -> bytes:
    """A PNG that is white where a bool mask is set, and clear elsewhere."""
    return png(stretched(mask, within(mask.shape[:2], longest)).view(np.uint8), CLEAR_AND_WHITE)


def ignored_url(frame: Result, longest: int) -> str | None:
    """The stencil of what is ignored in a frame, if anything is."""
    return None if frame.shown.ignored is None else data_url(stencil(frame.shown.ignored, longest))


def without_ignored(frame: Result, picture: np.ndarray) -> np.ndarray:
    """Black where the frame is ignored. That may be a patient's name, and a report is passed around."""
    if frame.shown.ignored is not None:
        picture = picture.copy()
        picture[stretched(frame.shown.ignored, picture.shape[:2])] = 0
    return picture


def scale_gradient() -> str:
    """The colour scale for CSS."""
    stops = (
        f"rgb({r} {g} {b} / {min(1, max(a, 40) / 115):.2f}) {100 * at / HOTTEST:.0f}%"
        for at, (r, g, b, a) in SCALE.items()
    )
    return f"linear-gradient(90deg, {', '.join(stops)})"
