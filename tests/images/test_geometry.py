import itertools

import nibabel
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oddspot.images.geometry import Geometry
from oddspot.images.transforms.resize import enlarge, grid_for, resize
from oddspot.images.transforms.tiles import cut, stitch

sides = st.integers(60, 900)
ORIENTATIONS = [
    np.column_stack([axes, signs])
    for axes in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


@given(sides, sides, st.floats(0, 1), st.floats(0, 1))
def test_a_spot_comes_back_within_a_cell_of_where_it_was(height, width, down, across):
    picture = np.zeros((height, width), np.float32)
    picture[spot := (round(down * (height - 1)), round(across * (width - 1)))] = 1
    cells = grid_for((height, width), 400)
    back = enlarge(resize(picture, cells), (height, width))
    peak = np.unravel_index(back.argmax(), back.shape)
    assert (np.abs(np.subtract(peak, spot)) <= np.divide((height, width), cells)).all()


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_a_grid_keeps_the_shape_and_the_budget(height, width):
    rows, columns = grid_for((height, width), 400)
    assert 260 <= rows * columns <= 540
    assert (rows - columns) * (height - width) >= 0


@given(st.integers(1, 90), st.integers(1, 90))
def test_tiles_cover_a_picture_and_join_without_a_seam(rows, columns):
    whole = np.random.default_rng(0).random((rows, columns), np.float32)
    tiles = cut(size := (14 * rows, 14 * columns), (280, 280), 14)
    assert np.allclose(stitch([tile.of(whole, 14) for tile in tiles], tiles, size, 14), whole, atol=1e-6)


@given(
    st.sampled_from(ORIENTATIONS),
    st.tuples(*[st.integers(2, 6)] * 3),
    st.sampled_from([(1, 1, 1), (1, 1, 4), (4, 1, 1)]),
)
def test_a_volume_in_any_orientation_gives_the_same_slices_and_maps_back(tmp_path_factory, orientation, shape, spacing):
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    plain = nibabel.Nifti1Image(values, np.diag([*spacing, 1.0]))
    stored = plain.as_reoriented(orientation)

    def geometry_and_slices(image):
        geometry = Geometry((*image.shape, 1), image.affine)
        return geometry, geometry.slices(image.get_fdata()[..., None])

    geometry, slices = geometry_and_slices(stored)
    assert np.array_equal(slices, geometry_and_slices(plain)[1])
    geometry.save(slices, path := tmp_path_factory.getbasetemp() / "map.nii")
    written = nibabel.load(path, mmap=False)
    assert np.array_equal(written.get_fdata(), stored.get_fdata())
    assert np.allclose(written.affine, stored.affine)
