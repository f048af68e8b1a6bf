"""Volumes in any stored orientation to upright slices, and maps back to the source's own grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from nibabel import orientations

# Where slices, rows and columns run in the radiological view across each world axis.
VIEWS = (("L", "I", "P"), ("P", "I", "L"), ("S", "P", "L"))
AXIAL = 2
CLEARLY_THICKER = 1.25


@dataclass(frozen=True)
class Geometry:
    """`shape` is (i, j, k, time) as stored, and `affine` takes (i, j, k) to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray
    # For unevenly spaced slices: the stored slice nearest to each step of `affine`.
    even_slices: np.ndarray | None = None
    is_four_dimensional: bool = False

    @property
    def _to_view(self) -> np.ndarray:
        stored = orientations.io_orientation(self.affine)
        spacing = np.linalg.norm(self.affine[:3, :3], axis=0)
        across = AXIAL
        if min(self.shape[:3]) == 1:
            across = int(stored[np.argmin(self.shape[:3]), 0])
        elif self.even_slices is not None:
            across = int(stored[2, 0])
        elif spacing.max() > CLEARLY_THICKER * np.median(spacing):
            across = int(stored[spacing.argmax(), 0])
        return orientations.ornt_transform(stored, orientations.axcodes2ornt(VIEWS[across]))

    def slices(self, volume: np.ndarray) -> list[np.ndarray]:
        """Views into an array of `shape`: every slice of the first time point, then of the next."""
        turned = orientations.apply_orientation(volume, self._to_view)
        return [turned[k, :, :, time] for time in range(turned.shape[3]) for k in range(turned.shape[0])]

    def save(self, maps: Iterable[np.ndarray], path: Path, dtype: type = np.float32) -> None:
        """Write one map for each of `slices` as a NIfTI file that overlays the source."""
        volume: np.ndarray = np.zeros(self.shape, dtype, order="F")
        for view, values in zip(self.slices(volume), maps, strict=True):
            view[...] = values
        if self.even_slices is not None:
            volume = volume[:, :, self.even_slices]
        image = nibabel.Nifti1Image(volume if self.is_four_dimensional else volume[..., 0], self.affine)
        image.set_sform(self.affine, code="scanner")
        # ITK turns to the qform when the sform is sheared, as it is under gantry tilt.
        image.set_qform(self.affine, code="scanner")
        image.header.set_xyzt_units("mm")
        nibabel.save(image, path)
