"""One subject scanned again: the comparison of voxels with a reference."""

import nibabel
import numpy as np
import pytest
from helpers.scans import nifti_of, phantom
from scipy import ndimage

from oddspot import Detector
from oddspot.pipeline.changes import CHANGED

SPACING = np.array([5, 2, 2])
BASELINE = phantom(slices=10).astype(np.float32)
# In (slice, row, column), away from the ventricle.
CENTRE, SHIFT = np.array([4, 60, 34]), np.array([0.6, 2.5, -1.5])


def with_ball(volume, change, centre=CENTRE, diameter=20):
    distances = np.linalg.norm((np.moveaxis(np.indices(volume.shape), 0, -1) - centre) * SPACING, axis=-1)
    return volume + np.float32(change) * (distances <= diameter / 2)


def again(volume, seed=0):
    moved = ndimage.shift(volume, SHIFT, order=1, mode="nearest")
    return moved + np.random.default_rng(seed).normal(0, 3, volume.shape).astype(np.float32)


def saved(volume, path):
    nibabel.save(nifti_of(volume), path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name, volume in (("baseline", BASELINE), ("copy", again(BASELINE)), ("ball", again(with_ball(BASELINE, 30)))):
        saved(volume, folder / f"{name}.nii")
    return folder


@pytest.fixture(scope="module")
def detector(quick, folder):
    """With no window, the lesion is four grey levels brighter than the brain."""
    return quick().fit(folder / "baseline.nii")


def changed_slices(result):
    return [one.slice_index for one in result.slices if one.reason == CHANGED]


def test_a_lesion_is_measured_and_a_moved_noisy_copy_passes(detector, folder):
    copy, result = detector.predict(folder / "copy.nii"), detector.predict(folder / "ball.nii")
    assert (copy.verdict, copy.findings, result.reason) == ("normal", [], CHANGED)
    assert result.p_value < 0.001 < 0.05 < copy.p_value
    (finding,) = result.findings
    assert finding.centre_mm == pytest.approx(((CENTRE + SHIFT) * SPACING)[::-1] - np.array([10, 20, 0]), abs=2)
    assert finding.size_mm[:2] == pytest.approx((20, 20), abs=3)
    assert finding.slices in ((3, 4, 5), (4, 5, 6), (3, 4, 5, 6))
    assert finding.volume_ml == pytest.approx(4.2, rel=0.3)


def test_a_users_threshold_rules_over_a_change(detector, folder, tmp_path):
    result = detector.predict(folder / "ball.nii")
    high = 1.01 * result.score / result.allowance
    assert result.at_threshold(high).verdict == "normal"
    detector.save(tmp_path / "m.oddspot")
    loaded = Detector.load(tmp_path / "m.oddspot")
    loaded.set_threshold(high)
    assert (loaded.predict(folder / "ball.nii").score, loaded.predict(folder / "ball.nii").verdict) == (
        pytest.approx(result.score),
        "normal",
    )


def test_noise_that_raises_every_slice_is_no_finding(folder, tmp_path):
    noisy = saved(again(BASELINE) + np.random.default_rng(1).normal(0, 6, BASELINE.shape), tmp_path / "a.nii")
    verdicts = [
        Detector(window="brain", options={"cells": 100, "int8": False, "follow_up": on})
        .fit(folder / "baseline.nii")
        .predict(noisy)
        .verdict
        for on in (False, True)
    ]
    assert verdicts == ["anomalous", "normal"]


def test_a_clean_slice_between_two_lesions_stays_normal(quick, tmp_path):
    references = [saved(phantom(seed, slices=4), tmp_path / f"{seed}.nii") for seed in range(3)]
    volume = phantom(5, slices=5)
    volume[(1, 3), 30:60, 25:50] = 900
    result = quick(window="brain").fit(references).predict(saved(volume, tmp_path / "a.nii"))
    assert sorted(finding.slices for finding in result.findings) == [(1,), (3,)]


def test_a_batch_keeps_its_changes(detector, folder):
    results = detector.predict_many([folder / "copy.nii", folder / "ball.nii"], together=True)
    assert [one.reason for one in results] == [None, CHANGED]


def test_another_subject_is_judged_by_tokens_alone(detector, tmp_path):
    rows, columns = np.indices(BASELINE.shape[1:])
    bent = [rows + 4 * np.sin(columns / 7), columns + 4 * np.sin(rows / 7)]
    other = saved(
        np.stack([ndimage.map_coordinates(plane, bent, order=1, mode="nearest") for plane in BASELINE]),
        tmp_path / "a.nii",
    )
    assert changed_slices(detector.predict(other)) == []


def test_what_differs_between_references_is_no_change(quick, folder, tmp_path):
    second = saved(with_ball(BASELINE, 40, centre=(5, 30, 60)), tmp_path / "second.nii")
    detector = quick().fit([folder / "baseline.nii", second])
    assert changed_slices(detector.predict(folder / "ball.nii")) == []
    assert changed_slices(detector.predict(saved(again(with_ball(BASELINE, 150)), tmp_path / "a.nii")))


def test_ignored_places_and_zones_hold_for_a_change(quick, folder):
    halves = np.zeros((96, 96), np.uint8)
    halves[:, :46], halves[:, 50:] = 255, 255
    result = quick(zones=halves).fit(folder / "baseline.nii").predict(folder / "ball.nii")
    assert [zone.reason for zone in result.zones] == [CHANGED, None]
    halves[:, 50:] = 0
    assert changed_slices(quick(ignore=halves).fit(folder / "baseline.nii").predict(folder / "ball.nii")) == []


def test_a_dark_lesion_in_a_real_mr_scan_with_a_bad_example(quick, data, tmp_path):
    image = nibabel.load(data / "formats/nifti/chris_PD.nii.gz").slicer[:, :, 30:40]
    baseline, paths = image.get_fdata(dtype=np.float32), []
    places = (np.moveaxis(np.indices(baseline.shape), 0, -1) - (65, 150, 5)) * image.header.get_zooms()
    lesion, hole = (np.linalg.norm(places - (right, 0, 0), axis=-1) < 10 for right in (0, 50))
    for number, volume in enumerate((baseline, baseline * ~hole, baseline, baseline * (1 - 0.3 * lesion))):
        if number:
            volume = ndimage.shift(volume, (3, -4, 0.5), order=1, mode="nearest")
            volume = 1.2 * volume + np.random.default_rng(number).normal(0, 2, volume.shape)
        nibabel.save(nibabel.Nifti1Image(volume.astype(np.float32), image.affine), path := tmp_path / f"{number}.nii")
        paths.append(path)
    detector = quick().fit(paths[0], bad=[paths[1]])
    assert [detector.predict(path).verdict for path in paths[1:]] == ["anomalous", "normal", "anomalous"]
