"""ReMP-AD's equations against slow, literal versions of them."""

import math

import cv2
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from oddspot.methods.papers.adapter import dice_loss, focal_loss
from oddspot.scoring import ictr, mutual, vlpf
from oddspot.scoring.basics import abnormal_probability


def units(*shape, seed=0):
    return F.normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)) + 0.7, dim=-1)


@pytest.mark.parametrize("count", [1, 4])
def test_algorithm_1_class_token_balancing(count):
    query, references = units(8), units(count, 8, seed=1)
    literal = [(1 + query @ one - min(one @ other for other in references)) ** 2 for one in references]
    weights = ictr.class_token_weights(query[None], references[None], torch.ones(count))[0]
    assert_close(weights, torch.stack(literal))
    if count == 1:
        assert_close(weights[0], (query @ references[0]) ** 2)


def test_a_left_out_reference_does_not_move_the_others_weights():
    query, references = units(1, 8), units(1, 4, 8, seed=1)
    without = ictr.class_token_weights(query, references[:, :3], torch.ones(3))
    assert_close(ictr.class_token_weights(query, references, torch.tensor([1, 1, 1, 0.0]))[:, :3], without)


@pytest.mark.parametrize("sparsity", [0, 0.64, 5])
def test_equations_2_to_6_retrieval(sparsity):
    patches, bank, weights = units(6, 8), units(20, 8, seed=1), torch.linspace(0.7, 1.4, 20)
    literal = []
    for patch in patches:
        prototype = torch.zeros(8)
        for entry, weight in zip(bank, weights, strict=True):
            if (kept := (patch @ entry) * weight) > sparsity:
                prototype += kept * entry
        literal.append(1 - F.cosine_similarity(patch, prototype, dim=0) + 1 - max(patch @ one for one in bank))
    cosines = ictr.patch_cosines(patches[None], bank[None], torch.ones(20))
    prototypes = ictr.prototypes(cosines, weights[None], bank[None], sparsity)
    assert_close(ictr.memory_distance(patches[None], prototypes, cosines)[0], torch.stack(literal))


def test_no_weight_above_lambda_gives_prototype_distance_one():
    patches, cosines = units(1, 3, 8), torch.full((1, 3, 5), 0.5)
    prototypes = ictr.prototypes(cosines, torch.ones(1, 5), units(1, 5, 8), 0.5)
    assert ictr.memory_distance(patches, prototypes, cosines).tolist() == [[1.5] * 3]


def test_with_a_fallback_the_distance_does_not_leap_where_the_last_weight_passes_lambda():
    bank = torch.tensor([[[1.0, 0]]])
    patches = torch.tensor([[[cosine, (1 - cosine**2) ** 0.5] for cosine in (0.641, 0.639)]])
    cosines = ictr.patch_cosines(patches, bank, torch.ones(1))
    found = ictr.memory_distance(
        patches, ictr.prototypes(cosines, torch.ones(1, 1), bank, 0.64), cosines, fall_back=True
    )
    assert_close(found, torch.tensor([[0.718, 0.722]]))


def test_peers_stand_for_all_references_in_the_least_similarity():
    query, references, peers = units(8), units(5, 8, seed=1), torch.tensor([0, 3, 4])
    literal = (1 + references @ query - (references @ references[[0, 3]].T).amin(dim=1)) ** 2
    found = ictr.class_token_weights(query[None], references[None], torch.tensor([1, 1, 1, 1, 0.0]), peers)
    assert_close(found[0], literal)


def test_equation_7_takes_100_neighbours_on_the_papers_grid():
    patches = units(37 * 37, 8)
    literal = 1 - (patches @ patches.T).topk(100).values.mean(dim=1)
    assert_close(vlpf.vision_prior(3 * patches[None])[0], literal)


def test_equations_8_and_9_reweight():
    mask = vlpf.vision_mask(torch.tensor([[0.2, 0.5, 0.7]]), 0.5)
    assert_close(vlpf.reweight(torch.ones(1, 3, 1), mask).flatten(), torch.tensor([0.8, 0.8, 1.2]))
    assert vlpf.vision_mask(torch.tensor([[0.1, 0.1, 0.1, 0.3]]), None).tolist() == [[0, 0, 0, 1]]
    assert not vlpf.vision_mask(torch.full((1, 4), 0.3), None).any()


def test_equations_1_10_and_14_are_a_softmax_over_the_two_texts():
    patches, weight, bias, text = units(2, 5, 8), units(2, 8, 4), units(2, 4), units(2, 4, seed=3)
    literal = [F.normalize(F.linear(patches[i], weight[i].T, bias[i])) @ text.T for i in range(2)]
    found = abnormal_probability(vlpf.project(patches, weight, bias), text, 100)
    assert_close(found, (100 * torch.stack(literal)).softmax(dim=2)[..., 1])


def test_equation_11_language_mask():
    assert vlpf.language_mask(torch.tensor([[0.1, 0.2, 0.5], [0.1, 0.5, 0.5]])).tolist() == [0, 1, 1]
    assert not vlpf.language_mask(torch.full((2, 3), 0.4)).any()


@given(st.integers(1, 7), st.integers(2, 7), st.integers(0, 999), st.sampled_from([0, 0.3, 0.5, 1]))
def test_equations_12_and_13_mix_each_region_alone(rows, columns, seed, share):
    mask = torch.rand(rows, columns, generator=torch.Generator().manual_seed(seed)) < share
    features = units(rows * columns, 4, seed=seed)
    count, labels = cv2.connectedComponents(mask.byte().numpy(), connectivity=8)
    literal = features.clone()
    for label in range(1, count):
        if (inside := torch.from_numpy(labels.ravel() == label)).sum() >= 2:
            literal[inside] = 0.2 * F.normalize(features[inside].mean(dim=0), dim=0) + 0.8 * features[inside]
    regions = vlpf.same_region(mask.flatten().float()[None], torch.zeros(rows, columns), rows * columns)
    assert_close(vlpf.mix_regions(features[None], regions)[0], literal)


def test_equations_15_and_16_fuse():
    language, memory = torch.tensor([[0.0, 1.0], [0.2, 0.6]]), torch.tensor([[0.2, 0.4], [0.4, 0.8]])
    assert_close(vlpf.fuse_maps(language, memory), torch.tensor([0.2, 0.7]))
    assert_close(vlpf.fuse_scores(torch.tensor(0.2), memory), torch.tensor(0.4))
    assert_close(vlpf.fuse_scores(torch.tensor(0.2), memory, 0.2, patches=2), torch.tensor(0.2 * 0.2 + 0.8 * 0.45))


def test_focal_and_dice_losses():
    probability, mask = torch.tensor([[0.9, 0.2]]), torch.tensor([[True, False]])
    focal = -(0.1**2 * math.log(0.9) + 0.2**2 * math.log(0.8)) / 2
    assert focal_loss(probability, mask).item() == pytest.approx(focal, rel=1e-3)
    assert dice_loss(probability, mask).item() == pytest.approx(1 - 2.8 / 3.1)


@pytest.mark.parametrize(("others", "kept"), [(1, 1), (10, 3)])
def test_mutual_scoring_averages_the_closest_30_percent(others, kept):
    patch, nearest = units(8), units(others + 1, 8, seed=1)
    allowed = torch.tensor([0.0] + [1] * others)
    literal = sorted(torch.dist(patch, one) for one in nearest[1:])[:kept]
    assert_close(mutual.mutual_distance((nearest @ patch)[None, None], allowed)[0, 0], sum(literal) / kept)
