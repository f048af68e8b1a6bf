import json
import tracemalloc

import numpy as np
import pytest

from oddspot.images.geometry import Geometry
from oddspot.result import Evidence, Result

# Columns of 2 mm and rows of 1 mm, in slices 4 mm apart. In DICOM's coordinates the first voxel is at (-10, -20, 30).
AFFINE = np.array([[-2, 0, 0, 10], [0, -1, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]], float)


def volume_of(maps, geometry=None, size=None):
    """A result whose mask is where `maps` is above 0.9."""

    def one(index, grid):
        evidence = Evidence(size or grid.shape, grid, np.zeros((1, 1), np.uint8), [], 0, 1, 1)
        return Result(f"{index}.dcm", float(grid.max()), 1, slice_index=index, evidence=evidence)

    slices = tuple(one(index, grid) for index, grid in enumerate(maps.astype(np.float32)))
    return Result("0.dcm", float(maps.max()), 1, slices=slices, geometry=geometry)


def test_a_finding_is_measured_in_the_patient():
    maps = np.zeros((8, 40, 30))
    maps[2:5, 10:20, 5:9], maps[3, 12, 6], maps[6, 10:12, 5:7] = 2, 3, 1.5
    result = volume_of(maps, Geometry((30, 40, 8, 1), AFFINE))
    large, small = result.findings
    assert (large.slices, large.files, large.peak_slice) == ((2, 3, 4), ("2.dcm", "3.dcm", "4.dcm"), 3)
    assert (large.box, large.voxels, small.slices) == ((5, 10, 9, 20), 120, (6,))
    assert (*large.size_mm, large.volume_ml) == pytest.approx((8, 10, 12, 0.96))
    assert large.centre_mm == pytest.approx((-10 + 2 * 6.5, -20 + 14.5, 30 + 4 * 3))
    assert json.loads(json.dumps(result.to_dict()))["findings"][0]["volume_ml"] == pytest.approx(0.96)
    assert [len(result.at_threshold(threshold).findings) for threshold in (1.8, 4)] == [1, 0]


def test_a_tilt_does_not_stretch_a_finding():
    tilted, maps = AFFINE.copy(), np.zeros((4, 40, 30))
    tilted[1, 2] = 3
    for index in range(4):
        maps[index, 10 + 3 * index : 20 + 3 * index, 5:9] = 2
    (finding,) = volume_of(maps, Geometry((30, 40, 4, 1), tilted)).findings
    assert (*finding.size_mm, finding.volume_ml) == pytest.approx((8, 10, 16, 1.28))


def test_branches_join_and_time_points_do_not():
    maps = np.zeros((4, 40, 30))
    maps[:, 5:9, 2:6] = maps[:, 5:9, 20:24] = maps[3, 5:9, 2:24] = 2
    (joined,) = volume_of(maps).findings
    assert (joined.slices, joined.size_mm, joined.volume_ml, joined.centre_mm) == ((0, 1, 2, 3), None, None, None)
    in_time = volume_of(maps, Geometry((30, 40, 2, 2), AFFINE, is_four_dimensional=True))
    assert sorted(one.slices for one in in_time.findings) == [(0, 1), (0, 1), (2, 3)]


def test_a_long_scan_is_never_in_memory_whole():
    maps = np.zeros((1000, 8, 8))
    maps[:, 3:5, 3:5] = 2
    assert volume_of(maps[:2]).findings
    result = volume_of(maps, size=(128, 128))
    tracemalloc.start()
    (finding,) = result.findings
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(finding.slices) == 1000
    assert peak < 1000 * 128 * 128 / 4
