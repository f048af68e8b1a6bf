"""Depth maps: a dent of 1 mm in a part 500 mm away must reach the backbone as a clear step in grey."""

import numpy as np
import pytest

from oddspot import ImageError
from oddspot.images.readers.dispatch import read
from oddspot.images.transforms.depth import resize_readings
from oddspot.images.transforms.intensity import Intensity, IntensityMap, Levels

SIDE, WORKING = 300, (100, 100)
Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
DENT = np.hypot(X - 0.3, Y + 0.2) < 0.08
STRIP = X < -0.7


def depth_map(seed, marker=None, holes=STRIP, table=None, dent=0, per_millimetre=1, dtype=np.float32):
    millimetres = 500 - 12 * (1 - X**2 - Y**2).clip(0) + dent * DENT
    if table:
        millimetres[np.hypot(X, Y) > 0.9] = table
    values = (millimetres + np.random.default_rng(seed).normal(0, 0.02, X.shape)) * per_millimetre
    if marker is not None:
        values[holes] = marker
    return values.astype(dtype)


def fitted(references):
    intensity = Intensity.fit([Levels.of(read(values)) for values in references])
    intensity = Intensity.model_validate_json(intensity.model_dump_json())

    def shown(values):
        mapping = intensity.for_scan(scan := read(values))
        return mapping(resize_readings(scan.frame(0), WORKING, mapping.markers))

    return shown


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"marker": np.nan},
        {"marker": np.inf},
        {"marker": -9999},
        {"marker": np.finfo(np.float32).min},
        {"marker": 0, "per_millimetre": 0.001},
        {"marker": 0, "per_millimetre": 20, "dtype": np.uint16},
        {"marker": 65535, "per_millimetre": 20, "dtype": np.uint16},
        {"marker": 0, "holes": np.hypot(X - 0.3, Y + 0.2) > 0.5},
        {"table": 800},
        {"table": 900, "marker": 0},
    ],
    ids=lambda kind: "-".join(str(value) for value in kind.values() if np.ndim(value) == 0),
)
def test_a_dent_shows_whatever_else_the_map_holds(kind):
    shown = fitted([depth_map(seed, **kind) for seed in range(2)])
    fine, dented = shown(depth_map(5, **kind)), shown(depth_map(6, dent=1, **kind))
    assert dented[40, 65] - fine[40, 65] > 10
    assert np.abs(dented - fine)[60:].max() < 3
    assert fine.min() > -10 and fine.max() < 265


def test_dropouts_that_come_and_go_are_filled_and_a_wide_hole_is_not():
    def speckled(seed, wide=False):
        small = np.random.default_rng(seed).random((SIDE // 6, SIDE // 6)).repeat(6, 0).repeat(6, 1) < 0.01 * seed
        return depth_map(seed, 0, small | (np.random.default_rng(seed).random(X.shape) < 0.01) | (wide & (X > 0.5)))

    shown = fitted([speckled(0), speckled(1)])
    assert np.abs(shown(speckled(2)) - shown(depth_map(3))).max() < 12
    assert (shown(speckled(2, wide=True))[:, 80:] == 0).all()


def test_a_small_hole_that_the_part_has_wherever_it_lies_is_not_filled():
    shown = fitted([depth_map(0, 0, np.hypot(X - shift, Y) < 0.05) for shift in (-0.3, 0.1)])
    assert shown(depth_map(2, 0, np.hypot(X - 0.3, Y + 0.2) < 0.05))[40, 65] == 0


@pytest.mark.parametrize("light", [3500, 5000], ids=["unsaturated", "saturated"])
def test_a_backlit_photo_is_not_taken_for_a_measurement(light):
    photo = np.where(np.hypot(X, Y) < 0.5, 150, light) + np.random.default_rng(0).normal(0, 8, X.shape)
    photo = photo.clip(max=4095).astype(np.uint16)
    assert Intensity.fit([Levels.of(read(photo))]).mappings["counts"] == IntensityMap(span=(0, 4095))


def test_the_levels_of_a_released_model_give_the_mapping_that_they_gave():
    levels = Levels.model_validate({"units": "float", "low": 0, "bulk": 499, "high": 500.6, "header_window": None})
    assert Intensity.fit([levels]).mappings["float"] == IntensityMap(span=(0, 1023))


def test_a_map_with_no_reading_at_all_is_an_error():
    with pytest.raises(ImageError, match="no pixel"):
        Levels.of(read(np.full((9, 9), np.nan)))
