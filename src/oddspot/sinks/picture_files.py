"""Each input's heatmap, mask, raw map and DICOM segmentation as files."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Captured, Source
from oddspot.images.transforms.resize import Size, resize
from oddspot.result import Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.dicom_seg import write_segmentation
from oddspot.sinks.report.pictures import overlay, png
from oddspot.sources.discovery import OUTPUT_MARKER

GLASS = 255


def stem_for(path: str, frame: int | None = None) -> str:
    """The file's name with a digest of its whole path, so that equal names in two folders do not collide."""
    name = os.fsencode(Path(path).stem.removesuffix(".nii").lstrip("."))[:120].decode(errors="ignore")
    return f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}" + ("" if frame is None else f"-{frame:06}")


def _heatmap(frame: Result, picture: np.ndarray) -> bytes:
    """Stretched to square pixels, which is all that a viewer of PNG files shows."""
    height, width = picture.shape[:2]
    size = round(height * max(1, frame.pixel_aspect)), round(width * max(1, 1 / frame.pixel_aspect))
    return png(overlay(frame, resize(picture, size)))


def _overview(slide: Result, tiles: Callable[[int], np.ndarray]) -> bytes:
    """From tiles that are read again, one at a time: the results' own pictures would all come into memory."""

    def heatmap(tile: Result, size: Size) -> np.ndarray:
        return overlay(tile, resize(tiles(tile.slice_index or 0), size))

    return png(slide.overview.painted(heatmap, GLASS))


class PictureFiles:
    """A folder below `out` for each of `kinds`: heatmaps, masks, maps or dicom_seg."""

    def __init__(self, out: Path, kinds: list[str], illustrator: Illustrator) -> None:
        self._illustrator = illustrator
        self._folders = {kind: out / kind for kind in kinds}
        self.reads_inputs = "heatmaps" in kinds
        for folder in self._folders.values():
            if folder.exists() and not (folder / OUTPUT_MARKER).exists() and any(folder.iterdir()):
                raise UsageError(f"{folder} holds files that oddspot did not write; choose another --out")
            folder.mkdir(exist_ok=True)
            (folder / OUTPUT_MARKER).touch()

    def _heatmaps(self, source: Source | Captured, result: Result, stem: str) -> Path:
        frames = self._illustrator.frames_of(source)
        target = self._folders["heatmaps"] / (stem if result.slices else f"{stem}.png")
        if result.slices:
            target.mkdir(exist_ok=True)
        if result.slide:
            (target / "overview.png").write_bytes(_overview(result, frames))
        for index, frame in enumerate(result.frames):
            path = target / f"{index:05}.png" if result.slices else target
            # All of a slide's tiles would take gigabytes.
            if result.slide and not frame.is_anomalous:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(_heatmap(frame, frames(index)))
        return target

    def _values(self, kind: str, result: Result, stem: str) -> Path:
        is_mask, folder = kind == "masks", self._folders[kind]
        maps = (frame.map_at(frame.shown.size) for frame in result.frames)
        frames: Iterator[np.ndarray] = map(Result.mask_of, result.frames, maps) if is_mask else maps
        if result.slide:
            frames = iter([result.mask if is_mask else result.map])
        is_flat = result.kind != "volume"
        if result.geometry:
            result.geometry.save(frames, target := folder / f"{stem}.nii.gz", np.uint8 if is_mask else np.float32)
        elif is_mask and is_flat:
            (target := folder / f"{stem}.png").write_bytes(png(next(frames) * np.uint8(255)))
        else:
            np.save(target := folder / f"{stem}.npy", next(frames) if is_flat else np.stack(list(frames)))
        return target

    def _segmentation(self, source: Source | Captured, result: Result, stem: str) -> Path | None:
        """Only where something was found. An input that can have none does not end the run."""
        (target := self._folders["dicom_seg"] / f"{stem}.dcm").unlink(missing_ok=True)
        if result.verdict != "anomalous":
            return None
        try:
            write_segmentation(result, source, target)
        except ImageError as error:
            logging.getLogger("oddspot").warning("%s has no DICOM SEG: %s.", result.path, error)
            return None
        return target

    def write(self, result: Result, source: Source | Captured, stem: str) -> dict[str, str]:
        """Where each kind went, below the output folder. `source` is what was scored."""
        if not result.frames:
            return {}
        written = {}
        for kind in self._folders:
            if kind == "dicom_seg":
                target = self._segmentation(source, result, stem)
            elif kind == "heatmaps":
                target = self._heatmaps(source, result, stem)
            else:
                target = self._values(kind, result, stem)
            if target:
                written[kind] = f"{kind}/{target.name}"
        return written
