"""A drawn head phantom, written as DICOM and as NIfTI."""

import nibabel
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.windows import parse_window

PATIENT = "Zyxwv^Qponm"
AXIAL = (1, 0, 0, 0, 1, 0)


def phantom(seed=0, slices=6, lesion_at=None, side=96):
    """(slices, rows, columns) in Hounsfield units. The ventricle lies off centre, so that flips show."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side - 0.5 + random.uniform(-0.015, 0.015, (2, 1, 1))
    volume = np.full((slices, side, side), -1000.0)
    for index, plane in enumerate(volume):
        radius = np.hypot(x / 0.38, y / 0.45) * (1 + 0.1 * index / slices)
        plane[radius < 1] = 900
        plane[radius < 0.9] = 35
        plane[np.hypot((x - 0.06) / 0.04, (y + 0.08) / 0.14) < 1] = 8
        if index == lesion_at:
            plane[np.hypot(x + 0.17, y - 0.15) < 0.07] = 78
    return (volume + random.normal(0, 1.5, volume.shape)).round().astype(np.int16)


def dataset(pixels, interpretation="MONOCHROME2", bits=None, **tags):
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    header.SOPClassUID = uid.SecondaryCaptureImageStorage
    header.PatientName = header.PatientID = PATIENT
    header.set_pixel_data(pixels, interpretation, bits or 8 * pixels.itemsize)
    header.update(tags)
    return header


def write(header, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_series(volume, folder, depths=None):
    """File names and instance numbers both disagree with the order in space."""
    series, shuffled = uid.generate_uid(), np.random.default_rng(1).permutation(len(volume))
    for index, plane in enumerate(volume):
        header = dataset(
            (plane + 1024).astype(np.uint16),
            Modality="CT",
            RescaleIntercept=-1024,
            RescaleSlope=1,
            WindowCenter=40,
            WindowWidth=80,
            SeriesInstanceUID=series,
            InstanceNumber=len(volume) - index,
            ImageOrientationPatient=list(AXIAL),
            ImagePositionPatient=[-10, -20, depths[index] if depths else 5 * index],
            PixelSpacing=[2, 2],
        )
        write(header, folder / f"{series[-6:]}-{shuffled[index]}")
    return folder


def nifti_of(volume):
    """In the place where `write_series` puts it."""
    affine = np.array([[-2, 0, 0, 10], [0, -2, 0, 20], [0, 0, 5, 0], [0, 0, 0, 1]], float)
    return nibabel.Nifti1Image(volume.transpose(2, 1, 0), affine)


def write_slices(volume, folder, prefix="", **tags):
    """One series, 5 mm apart, in files named by their order. A tag's value may be a function of that order."""
    usual = {
        "SeriesInstanceUID": "1.2.3",
        "InstanceNumber": lambda index: index + 1,
        "ImageOrientationPatient": list(AXIAL),
        "ImagePositionPatient": lambda index: [0, 0, 5 * index],
    }
    paths = []
    for index, plane in enumerate(volume):
        own = {name: value(index) if callable(value) else value for name, value in (usual | tags).items()}
        paths.append(write(dataset(plane, **own), folder / f"{prefix}{index}.dcm"))
    return paths


def item(**tags):
    """A sequence of one item."""
    (one := Dataset()).update(tags)
    return [one]


def frames(source, window=None):
    """Every frame of an input, as it is read."""
    scan = read(source, window and parse_window(window))
    return np.stack([scan.frame(index) for index in range(len(scan))])
