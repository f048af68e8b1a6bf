"""Plants lesions in moved, noisy copies of a scan, and counts what a model of that scan flags.

    python benchmarks/volumes.py SCAN... [--references 3] [--trials 20] [--slices 16] [--seed 0] [--window NAME]

A scan is a DICOM folder or a volume file. Of a 4-D scan, copies are made from later time points than the references.
"tokens" is the same model without the comparison of voxels. The volumes are saved as NIfTI, so CT has no window of its
own: `--window` gives it one.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from oddspot import Detector
from oddspot.images.readers.dispatch import read
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.verdicts import judge
from oddspot.runtime import Runtime
from oddspot.sources.discovery import expand

DIAMETERS_MM = (20, 24, 30)
SHIFT_MM, TURN_DEGREES, OTHER_SUBJECT_MM = 5, 3, 4


@dataclass(frozen=True)
class Subject:
    """(time, slices, rows, columns) in Hounsfield units or on the grey scale of MR, and a voxel's sides in mm."""

    voxels: np.ndarray
    spacing: np.ndarray
    is_ct: bool

    @classmethod
    def read(cls, path: Path, slices: int | None) -> "Subject":
        """Only the middle `slices`, if that many are asked for."""
        (source,) = expand(path)
        scan = read(source)
        voxels = np.stack([scan.frame(index) for index in range(len(scan))]).reshape(-1, *scan.geometry.view_shape)
        first = max(0, (voxels.shape[1] - (slices or voxels.shape[1])) // 2)
        spacing = np.array([scan.geometry.slice_distance(), *scan.spacing])
        return cls(voxels[:, first:][:, :slices].astype(np.float32), spacing, scan.units == "hounsfield")

    def places(self) -> np.ndarray:
        """(slices, rows, columns, 3) in millimetres from the middle."""
        shape = np.array(self.voxels.shape[1:])
        return ((np.stack(np.indices(shape), axis=-1) - (shape - 1) / 2) * self.spacing).astype(np.float32)

    def sampled(self, voxels: np.ndarray, places: np.ndarray) -> np.ndarray:
        indices = places / self.spacing + (np.array(voxels.shape) - 1) / 2
        return ndimage.map_coordinates(voxels, np.moveaxis(indices, -1, 0), order=1, mode="nearest")

    def rescanned(self, voxels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Shifted and turned about all three axes, with fresh noise and, for MR, another gain and coil shading."""
        turn = Rotation.from_rotvec(random.uniform(-TURN_DEGREES, TURN_DEGREES, 3), degrees=True).as_matrix()
        places = self.places()
        moved = self.sampled(voxels, places @ turn + random.uniform(-SHIFT_MM, SHIFT_MM, 3))
        noise = random.standard_normal(moved.shape, np.float32) * random.uniform(2, 6)
        if self.is_ct:
            return moved + noise
        return abs(moved * (1 + places @ random.uniform(-0.05, 0.05, 3) / 100) + noise) * random.uniform(0.8, 1.2)

    def with_lesion(self, voxels: np.ndarray, diameter: float, random: np.random.Generator) -> np.ndarray:
        """A ball in soft tissue, brighter or darker: by 25 to 50 HU, or in MR by 25 to 50%."""
        is_soft = (voxels > 0) & (voxels < 80) if self.is_ct else voxels > 70
        share = ndimage.uniform_filter(is_soft.astype(np.float32), np.maximum(1, diameter / self.spacing).round())
        margin = min(round(diameter / 2 / self.spacing[0]), (len(voxels) - 1) // 2)
        share[:margin] = share[len(share) - margin :] = 0
        places = self.places()
        centre = random.choice(places[share >= 0.97 * share.max()])
        inside = (diameter / 2 + 0.5 - np.linalg.norm(places - centre, axis=-1)).clip(0, 1)
        change = random.choice([-1, 1]) * random.uniform(25, 50)
        return voxels + inside * change * (1 if self.is_ct else voxels / 100)

    def of_another(self, voxels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A stand-in for another subject: perhaps mirrored, of another size, and smoothly bent."""
        coarse = random.normal(0, random.uniform(0.5, 1) * OTHER_SUBJECT_MM, (3, 3, 8, 8))
        bend = np.stack([ndimage.zoom(one, np.divide(voxels.shape, one.shape), order=1) for one in coarse], axis=-1)
        return self.sampled(
            voxels[..., :: random.choice([-1, 1])], self.places() * random.uniform(0.94, 1.06, 3) + bend
        )

    def saved(self, voxels: np.ndarray, path: Path) -> Path:
        affine = np.diag([*(self.spacing[::-1] * [-1, -1, 1]), 1])
        nibabel.save(nibabel.Nifti1Image(voxels.T.astype(np.float32), affine), path)
        return path


def trials(subject: Subject, count: int, first_time: int, random: np.random.Generator):
    """Each kind of input, its voxels, and its lesion's volume in millilitres."""
    later = subject.voxels[min(first_time, len(subject.voxels) - 1) :]
    for number in range(count):
        voxels, diameter = later[number % len(later)], DIAMETERS_MM[number % len(DIAMETERS_MM)]
        yield "lesion", subject.with_lesion(voxels, diameter, random), np.pi * diameter**3 / 6000
        yield ("another", subject.of_another(voxels, random), 0) if number % 3 == 2 else ("copy", voxels, 0)


def measure(subject: Subject, arguments: argparse.Namespace, folder: Path) -> None:
    random, count = np.random.default_rng(arguments.seed), arguments.references
    scans = [subject.voxels[number % len(subject.voxels)] for number in range(count)]
    scans[1:] = [subject.rescanned(voxels, random) for voxels in scans[1:]]
    paths = [subject.saved(voxels, folder / f"{number}.nii") for number, voxels in enumerate(scans)]
    detector = Detector(preset=arguments.preset, window=arguments.window).fit(paths)
    predictor = Predictor(detector.model, Runtime())
    ratios, volumes = defaultdict(list), []
    for kind, voxels, millilitres in trials(subject, arguments.trials, count, random):
        scored = predictor.score(subject.saved(subject.rescanned(voxels, random), folder / "query.nii"))
        without = replace(scored, frames=[replace(frame, is_followed_up=False) for frame in scored.frames])
        result, by_tokens = judge(predictor, scored), judge(predictor, without)
        ratios[kind].append([one.score / one.threshold for one in (result, by_tokens)])
        if millilitres and result.findings:
            volumes.append(result.findings[0].volume_ml / millilitres)
    for kind, pairs in ratios.items():
        for name, values in zip(("all", "tokens"), np.transpose(pairs), strict=True):
            span = f"{values.min():.2f} to {values.max():.2f} of the threshold"
            print(f"  {kind:8}{name:7}flagged {(values > 1).sum():3} of {len(values):3}, {span}")
    print(f"  measured volume over true: {np.percentile(volumes or np.nan, [10, 50, 90]).round(2)} (10%, 50%, 90%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--references", type=int, default=1)
    parser.add_argument("--trials", type=int, default=21, help="lesions; as many inputs again have none")
    parser.add_argument("--slices", type=int, help="keep only this many, from the middle")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--window")
    arguments = parser.parse_args()
    for path in arguments.scans:
        print(path.name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            measure(Subject.read(path, arguments.slices), arguments, Path(folder))


if __name__ == "__main__":
    main()
