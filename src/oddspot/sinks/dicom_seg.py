"""A DICOM input's mask as a DICOM segmentation. Unlike every other output, it holds the patient's identity."""

import warnings
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input
from oddspot.images.readers.dispatch import files_of
from oddspot.images.scan import Origin
from oddspot.result import Result
from oddspot.support.files import replacing

if TYPE_CHECKING:
    from pydicom import Dataset

# A segmentation must have these, if only empty, and tools that anonymise often delete them.
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
# High, so that viewers list it after the scanner's own series.
SERIES_NUMBER = 9901


def check_installed() -> None:
    """Raises `UsageError` without the library that writes segmentations."""
    if find_spec("highdicom") is None:
        raise UsageError('--dicom-seg needs the seg extra: in a clone, pip install ".[seg]"')


def _stored_masks(result: Result) -> Sequence[np.ndarray] | np.ndarray:
    """One for each of `result.origins`, lying as the file's pixels do."""
    masks = (frame.mask_of(frame.map_at(frame.shown.size)) for frame in result.frames)
    if not result.geometry:
        return list(masks)
    if result.geometry.shape[3] > 1:
        raise ImageError("it holds several images at each position")
    return result.geometry.assemble(masks, np.uint8)[..., 0].T


def _completed(headers: list["Dataset"], result: Result) -> list["Dataset"]:
    """With what a segmentation needs and its source lacks."""
    from pydicom.uid import generate_uid

    absent: dict[str, object] = dict.fromkeys(MAY_BE_EMPTY) | {"StudyInstanceUID": generate_uid()}
    if result.geometry or "ImagePositionPatient" in headers[0]:
        thickness = result.geometry.slice_distance() if result.geometry else 1
        absent |= {"FrameOfReferenceUID": generate_uid(), "SliceThickness": f"{thickness:.6g}"}
    for header in headers:
        for name, value in absent.items():
            if not header.get(name):
                setattr(header, name, value)
    return headers


def _sources_and_masks(result: Result, item: Input, origins: Sequence[Origin]) -> tuple[list["Dataset"], np.ndarray]:
    """Files of one frame each and a mask for each, or one file and a mask for each of its frames."""
    from oddspot.images.readers.dicom_header import read_dataset

    if len(set(origins)) < len(origins):
        raise ImageError("its slices are packed in a mosaic")
    files, masks = files_of(item), _stored_masks(result)
    headers = [read_dataset(files[file], pixels=False) for file in dict.fromkeys(origin.file for origin in origins)]
    if len(headers) > 1:
        return _completed(headers, result), np.asarray(masks, np.uint8)
    # The file's other frames, such as those of another echo, stay empty.
    whole = np.zeros((int(headers[0].get("NumberOfFrames") or 1), *masks[0].shape), np.uint8)
    whole[[origin.frame for origin in origins]] = masks
    return _completed(headers, result), whole


def _segmentation(sources: list["Dataset"], masks: np.ndarray) -> "Dataset":
    import highdicom
    from pydicom.sr.codedict import codes

    kind = codes.SCT.MorphologicallyAbnormalStructure
    segment = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Anomaly",
        segmented_property_category=kind,
        segmented_property_type=kind,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "oddspot", codes.DCM.ArtificialIntelligence, version("oddspot")
        ),
    )
    return highdicom.seg.Segmentation(
        sources,
        masks,
        "BINARY",
        [segment],
        series_instance_uid=highdicom.UID(),
        series_number=SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="oddspot",
        manufacturer_model_name="oddspot",
        software_versions=version("oddspot"),
        device_serial_number="0",
        content_label="ODDSPOT",
        content_creator_name="oddspot^",
        series_description="oddspot findings, for research only",
    )


def write_segmentation(result: Result, item: Input, path: Path) -> None:
    """One segment that holds the whole mask, and refers to `item`. Raises `ImageError` if none can describe it."""
    if result.origins is None:
        raise ImageError("it is not one DICOM image or series")
    # The libraries' warnings quote the header's values, names among them.
    with warnings.catch_warnings(action="ignore"):
        sources, masks = _sources_and_masks(result, item, result.origins)
        try:
            segmentation = _segmentation(sources, masks)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ImageError(f"its header does not allow one ({error})") from error
        with replacing(path) as draft:
            segmentation.save_as(draft)
