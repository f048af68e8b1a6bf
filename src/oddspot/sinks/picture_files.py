"""Each input's heatmap, mask and raw map as files."""

import hashlib
import os
from pathlib import Path

import numpy as np

from oddspot.errors import UsageError
from oddspot.images.inputs import Captured, Source
from oddspot.result import Result
from oddspot.sinks.base import Illustrator
from oddspot.sinks.report.pictures import overlay, png
from oddspot.sources.discovery import OUTPUT_MARKER


def stem_for(path: str, frame: int | None = None) -> str:
    """The file's name with a digest of its whole path, so that equal names in two folders do not collide."""
    name = os.fsencode(Path(path).stem.removesuffix(".nii").lstrip("."))[:120].decode(errors="ignore")
    return f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}" + ("" if frame is None else f"-{frame:06}")


class PictureFiles:
    """A folder below `out` for each of `kinds`: heatmaps, masks or maps."""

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
        for index, frame in enumerate(result.frames):
            (target / f"{index:05}.png" if result.slices else target).write_bytes(png(overlay(frame, frames(index))))
        return target

    def _values(self, kind: str, result: Result, stem: str) -> Path:
        is_mask, folder = kind == "masks", self._folders[kind]
        maps = (frame.map_at(frame.shown.size) for frame in result.frames)
        frames = map(Result.mask_of, result.frames, maps) if is_mask else maps
        if result.geometry:
            result.geometry.save(frames, target := folder / f"{stem}.nii.gz", np.uint8 if is_mask else np.float32)
        elif is_mask and not result.slices:
            (target := folder / f"{stem}.png").write_bytes(png(next(frames) * np.uint8(255)))
        else:
            np.save(target := folder / f"{stem}.npy", np.stack(list(frames)) if result.slices else next(frames))
        return target

    def write(self, result: Result, source: Source | Captured, stem: str) -> dict[str, str]:
        """Where each kind went, below the output folder. `source` is what was scored."""
        if not result.frames:
            return {}
        written = {}
        for kind in self._folders:
            target = self._heatmaps(source, result, stem) if kind == "heatmaps" else self._values(kind, result, stem)
            written[kind] = f"{kind}/{target.name}"
        return written
