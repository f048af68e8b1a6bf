"""The default method's comparisons, against literal versions and worked examples."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oddspot.calibration.join import Join, Scale
from oddspot.scoring import patch_memory


def units(*shape, seed=0):
    return F.normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)), dim=-1)


def test_the_layout_is_the_mean_token_of_each_sixteenth():
    tokens = units(1, 8 * 12, 5)
    pooled = F.adaptive_avg_pool2d(tokens.reshape(1, 8, 12, 5).permute(0, 3, 1, 2), 4).permute(0, 2, 3, 1)
    assert_close(patch_memory.layout(tokens, 8, 12), F.normalize(pooled.flatten(1)))


def test_barred_views_come_last_and_are_marked_unusable():
    layouts = torch.tensor([[1.0, 0], [-1, 0], [0.6, 0.8]])
    chosen, usable = patch_memory.closest_views(layouts[0], layouts, [torch.tensor([0.0, 1, 1])], 3)
    assert (chosen.tolist(), usable.tolist()) == ([2, 1, 0], [1, 1, 0])


def test_views_fade_from_the_last_whole_one_to_the_first_that_is_left_out():
    likeness, allowed = torch.tensor([[0.9], [0.5], [0.8], [0.7], [0.4], [0.1]]), [torch.ones(6)]
    chosen, usable = patch_memory.closest_views(torch.ones(1), likeness, allowed, 2, 2)
    assert (chosen.tolist(), usable.tolist()) == ([0, 2, 3, 1], pytest.approx([1, 1, 0.75, 0.25], abs=1e-5))


@pytest.mark.parametrize("count", [1, 3, 4])
def test_where_no_view_is_left_out_hardly_any_fades(count):
    _, usable = patch_memory.closest_views(
        torch.ones(1), torch.linspace(1, 0.9, count)[:, None], [torch.ones(count)], 2, 2
    )
    assert usable.tolist() == pytest.approx([1] * count, abs=0.02)


def test_a_score_does_not_jump_when_two_views_change_places_at_the_cut():
    best = torch.tensor([[0.5], [0.5], [0.5], [0.9], [0.5]])

    def distance(lead, count, fading):
        likeness = torch.tensor([[0.9], [0.8], [0.7], [0.6 + lead], [0.6]])
        chosen, usable = patch_memory.closest_views(torch.ones(1), likeness, [torch.ones(5)], count, fading)
        return patch_memory.unfamiliar(best[chosen], usable, 3, 2).item()

    assert distance(-1e-4, 4, 0) - distance(1e-4, 4, 0) == pytest.approx(0.3)
    assert distance(-1e-4, 2, 2) == pytest.approx(distance(1e-4, 2, 2), abs=1e-3)


@pytest.mark.parametrize(
    ("best", "usable", "distance"),
    [
        ([0.7, 0.6, 0.5, 0.1], [1, 1, 1, 1], 0.4),
        ([0.95, 0.6, 0.5, 0.1], [1, 1, 1, 1], 0.1),
        ([1.0, 0.6, 0.5, 1.0], [0, 1, 1, 0], 0.45),
        ([0.7, 0.6, 0.5, 0.1], [0.5, 1, 1, 1], 0.5),
    ],
)
def test_a_patch_needs_three_views_to_agree_unless_one_is_clearly_better(best, usable, distance):
    found = patch_memory.unfamiliar(torch.tensor(best)[:, None], torch.tensor(usable).float(), 3, 2)
    assert found.item() == pytest.approx(distance, abs=1e-6)


def test_a_place_misses_only_what_every_usable_view_has_there():
    found = torch.tensor([[0.9, 0.2, 0.3, 0.9], [0.9, 0.8, 0.4, 0.9], [1.0, 1, 1, 1]])
    values = patch_memory.missing(found, torch.tensor([[2, 2]] * 3), torch.tensor([1.0, 1, 0]), torch.zeros(2, 2))
    assert_close(values, torch.tensor([0.1, 0.2, 0.6, 0.1]))


def test_strangeness_is_the_distance_from_the_nearest_allowed_view():
    views = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1]])
    assert patch_memory.strangeness(views[0], views, torch.tensor([0.0, 1, 1])).item() == pytest.approx(0.4)


def test_the_nearest_patch_is_that_of_one_search_through_the_usable_views():
    cosines, usable = units(3, 7, 4) @ units(5, 4, seed=1).T, torch.tensor([0.0, 1, 1])
    found = patch_memory.nearest_patches(cosines, cosines.amax(dim=1), usable)
    assert found.tolist() == (7 + cosines[1:].flatten(0, 1).argmax(dim=0)).tolist()


def test_cues_add_their_excess_and_the_loudest_is_the_furthest_from_its_usual():
    join = Join(scales={"a": Scale(gain=1, usual=0.5), "b": Scale(gain=4, offset=0.15), "c": Scale(gain=9, offset=2)})
    scores = {"a": 0.6, "b": 0.2, "c": 1.0}
    assert join(scores) == pytest.approx(0.8)
    assert join.excesses(scores) == pytest.approx({"a": 0.1, "b": 0.2, "c": 0})
