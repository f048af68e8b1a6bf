"""Volumes in any stored orientation to upright slices, and maps back to the source's own grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel
import numpy as np
from nibabel import orientations
from numpy.typing import ArrayLike

# Where slices, rows and columns run in the radiological view across each world axis.
VIEWS = (("L", "I", "P"), ("P", "I", "L"), ("S", "P", "L"))
AXIAL = 2
CLEARLY_THICKER = 1.25
# DICOM and ITK count towards the patient's left and back, NIfTI towards the right and front. It is its own inverse.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MILLIMETRES = {"mm": 1.0, "meter": 1000.0, "micron": 0.001}


@dataclass(frozen=True)
class Geometry:
    """Where a volume lies in the patient.

    `shape` is (i, j, k, time) as stored, and `affine` takes (i, j, k) to RAS millimetres. The methods speak of
    (slice, row, column) in the upright frames of `slices`, which are the frames that are scored.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    # For unevenly spaced slices: the stored slice nearest to each step of `affine`.
    even_slices: np.ndarray | None = None
    is_four_dimensional: bool = False
    # For unevenly spaced slices: where each stored slice lies, in steps of `affine`.
    slice_steps: np.ndarray | None = None
    # The source's unit of length, which a saved map shares.
    unit: str = "mm"

    @cached_property
    def _to_view(self) -> np.ndarray:
        """For each stored axis: the axis of (slice, row, column) that it becomes, and -1 if it is reversed."""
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

    @cached_property
    def _stored_axes(self) -> list[int]:
        """The stored axis along which slices, rows and columns run."""
        return np.argsort(self._to_view[:, 0]).tolist()

    @property
    def view_shape(self) -> tuple[int, int, int]:
        """The slices of one time point, and their rows and columns."""
        slices, rows, columns = (self.shape[axis] for axis in self._stored_axes)
        return slices, rows, columns

    @property
    def pixel_spacing(self) -> tuple[float, float]:
        """A pixel's height and width in millimetres."""
        _, height, width = np.linalg.norm(self.affine[:3, self._stored_axes], axis=0).tolist()
        return height, width

    @cached_property
    def _pixel_area(self) -> float:
        _, down, across = self.affine[:3, self._stored_axes].T
        return float(np.linalg.norm(np.cross(down, across)))

    def slice_distance(self, index: int | None = None) -> float:
        """Millimetres between slices, at right angles to them: on average, or around the slice at `index`."""
        step = abs(float(np.linalg.det(self.affine[:3, :3]))) / self._pixel_area
        if self.slice_steps is None:
            return step
        if index is None:
            return step * float(np.diff(self.slice_steps).mean())
        return step * float(np.gradient(self.slice_steps)[round(self.to_stored(index, 0, 0)[2])])

    def voxel_volume(self, index: int | None = None) -> float:
        """Cubic millimetres in a voxel: on average, or in the slice at `index`."""
        return self._pixel_area * self.slice_distance(index)

    def to_stored(self, index: ArrayLike, row: ArrayLike, column: ArrayLike) -> np.ndarray:
        """(slice, row, column) to (..., 4) of stored (i, j, k, time). Takes arrays, and fractions of a voxel."""
        index, row, column = np.broadcast_arrays(index, row, column)
        time = np.clip((index + 0.5) // self.view_shape[0], 0, self.shape[3] - 1)
        view = (index - time * self.view_shape[0], row, column)
        stored = [
            view[int(axis)] if direction > 0 else length - 1 - view[int(axis)]
            for (axis, direction), length in zip(self._to_view, self.shape[:3], strict=True)
        ]
        return np.stack([*stored, time], axis=-1)

    def to_patient(self, index: ArrayLike, row: ArrayLike, column: ArrayLike) -> np.ndarray:
        """(slice, row, column) to (..., 3) millimetres in DICOM's patient coordinates: to the left, back and head."""
        stored = self.to_stored(index, row, column)[..., :3]
        if self.slice_steps is not None:
            stored[..., 2] = np.interp(stored[..., 2], range(self.shape[2]), self.slice_steps)
        return nibabel.affines.apply_affine(LPS_TO_RAS @ self.affine, stored)

    def slices(self, volume: np.ndarray) -> list[np.ndarray]:
        """Views into an array of `shape`: every slice of the first time point, then of the next."""
        turned = orientations.apply_orientation(volume, self._to_view)
        return [turned[k, :, :, time] for time in range(turned.shape[3]) for k in range(turned.shape[0])]

    def assemble(self, maps: Iterable[np.ndarray], dtype: type = np.float32) -> np.ndarray:
        """The reverse of `slices`: one map for each of them, as an array of `shape`."""
        volume: np.ndarray = np.zeros(self.shape, dtype, order="F")
        for view, values in zip(self.slices(volume), maps, strict=True):
            view[...] = values
        return volume

    def save(self, maps: Iterable[np.ndarray], path: Path, dtype: type = np.float32) -> None:
        """Write one map for each of `slices` as a NIfTI file that overlays the source."""
        volume = self.assemble(maps, dtype)
        if self.even_slices is not None:
            volume = volume[:, :, self.even_slices]
        affine = self.affine.copy()
        affine[:3] /= MILLIMETRES[self.unit]
        image = nibabel.Nifti1Image(volume if self.is_four_dimensional else volume[..., 0], affine)
        image.set_sform(affine, code="scanner")
        # A qform cannot hold the shear of a tilted gantry, and a viewer that preferred it would misplace the map.
        directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
        if np.allclose(directions.T @ directions, np.eye(3), atol=1e-3):
            image.set_qform(affine, code="scanner")
        image.header.set_xyzt_units(self.unit)
        nibabel.save(image, path)
