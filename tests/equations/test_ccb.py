"""CCB/TSC's equations 1 to 11 and 18 to 20, against literal versions and worked examples."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oddspot.backbones.catalog import Tower
from oddspot.backbones.vit import Block
from oddspot.scoring import alignment, ccb
from oddspot.scoring.coreset import farthest_points
from oddspot.scoring.vv_attention import two_streams

TEXT = torch.tensor([[1.0, 0], [0, 1]])


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_equation_1_v_v_attention():
    block, (tokens, second) = Block(Tower(width=8, hidden=16, heads=2)), torch.randn(2, 1, 5, 8)
    values = block.qkv(block.norm1(tokens))[0, :, 16:]
    heads = [(head @ head.T / 2).softmax(dim=1) @ head for head in values.split(4, dim=1)]
    ordinary, found = two_streams(block, tokens, second)
    assert_close(found, second + block.out(torch.cat(heads, dim=1)))
    assert_close(ordinary, block(tokens))


def literal_ccb(patches, weights, iterations):
    count = weights["ccb_predict"].shape[1]

    def averages(shares, points):
        totals = [sum(shares[n, k] * point for n, point in enumerate(points)) for k in range(count)]
        return torch.stack([total / max(shares[:, k].sum(), 1e-9) for k, total in enumerate(totals)])

    centred = patches - patches.mean(dim=0)
    shares = F.one_hot((centred @ weights["ccb_predict"]).argmax(dim=1), count).float()
    for _ in range(iterations):
        shares = (F.cosine_similarity(centred[:, None], averages(shares, centred)[None], dim=2) / 0.1).softmax(dim=1)
    centroids = averages(shares, patches)
    attended = F.scaled_dot_product_attention(
        *(centroids @ weights[f"ccb_{name}"] for name in ("query", "key", "value"))
    )
    return patches + (shares @ (centroids + attended @ weights["ccb_attended"])) @ weights["ccb_rebuild"]


@pytest.mark.parametrize("iterations", [0, 1, 2])
def test_algorithm_1(iterations):
    patches = F.normalize(torch.randn(60, 8, generator=seeded(1)))
    weights = ccb.new_weights(8, 4, seeded()) | {"ccb_rebuild": torch.randn(8, 8, generator=seeded(2))}
    weights["ccb_attended"] = torch.randn(64, 8, generator=seeded(3)) / 8
    found = ccb.consult(patches[None], weights, iterations=iterations)[0]
    assert_close(found, literal_ccb(patches, weights, iterations), atol=1e-4, rtol=1e-4)


def test_patches_that_are_nearly_alike_are_still_grouped_and_each_is_given_its_own_groups_mean():
    groups = torch.arange(30) % 3
    patches = F.normalize(3 + torch.eye(16)[groups] + 0.01 * torch.randn(30, 16, generator=seeded()))
    assert (patches @ patches.T).min() > 0.99
    weights, layers = ccb.new_weights(16, 20, seeded(), gain=0.5), torch.randn(2, 30, 4, generator=seeded())

    def group_means(values):
        return torch.stack([values[..., groups == group, :].mean(dim=-2) for group in groups], dim=-2)

    assert_close(ccb.consult(patches[None], weights)[0], patches + group_means(patches) / 2, atol=1e-3, rtol=0)
    assignment = ccb.assign(patches[None], weights["ccb_predict"], 0.1, 1)
    assert_close(ccb.consult_layers(layers, assignment, 0.5), layers + group_means(layers) / 2, atol=0.02, rtol=0)


def test_empty_centroids_give_finite_values_and_gradients():
    weights = ccb.new_weights(8, 20, seeded()) | {"ccb_rebuild": torch.eye(8)}
    weights = {name: value.requires_grad_() for name, value in weights.items()}
    refined = ccb.consult(torch.ones(1, 2, 8), weights, noise=seeded())
    refined.sum().backward()
    assert all(value.isfinite().all() for value in (refined, *(weight.grad for weight in weights.values())))


def test_equation_9_is_one_hot_with_noise_in_training_only():
    logits = torch.tensor([[0.0, math.log(3)]]).repeat(4000, 1).requires_grad_()
    assert ccb.hard_assignment(logits, 0.1, None).mean(dim=0).tolist() == [0, 1]
    drawn = ccb.hard_assignment(logits, 0.1, seeded())
    assert_close(drawn, drawn.round())
    assert drawn[:, 1].mean().item() == pytest.approx(0.75, abs=0.03)
    assert torch.autograd.grad(drawn[:, 1].sum(), logits)[0].abs().sum() > 0


def test_equations_4_to_7():
    patches, image = torch.tensor([[[1.0, 0], [0, 2]]]), torch.tensor([[0.6, 0.8]])
    local = (math.log(1 + math.exp(-2)) + math.log(1 + math.exp(2))) / 2
    triplet, whole = 0.8 - 0.4 + 0.1, math.log(1 + math.exp(0.4))
    assert alignment.normality_loss(patches, TEXT, 2).item() == pytest.approx(local)
    assert alignment.triplet_loss(image, TEXT, 0.1).item() == pytest.approx(triplet)
    assert alignment.triplet_loss(image.flip(1), TEXT, 0).item() == 0
    assert alignment.total_loss(patches, image, TEXT, 2, 0.1).item() == pytest.approx(local + triplet + whole)
    weighted = alignment.total_loss(patches, image, TEXT, 2, 0.1, (2, 3, 5)).item()
    assert weighted == pytest.approx(2 * local + 3 * triplet + 5 * whole)
    # Without the global loss, the triplet keeps its anchor.
    assert alignment.total_loss(patches, image, TEXT, 2, 0.1, (1, 1, 0)).item() == pytest.approx(local + triplet)


def test_promptads_losses():
    text = torch.tensor([[1.0, 0], [0, 1], [-1, 0]])
    each = alignment.normality_loss(torch.tensor([[1.0, 0]]), text, 1).item()
    assert each == pytest.approx(math.log(1 + math.exp(-1) + math.exp(-2)))
    assert_close(alignment.anchors(text), torch.tensor([[1, 0], [-(0.5**0.5), 0.5**0.5]]))
    assert alignment.alignment_loss(text[:2], text[2:]).item() == pytest.approx(1.5**2 + 0.5**2)


def test_the_projector_starts_as_the_identity():
    assert_close(alignment.project_text(TEXT, alignment.new_projector(2, seeded())), TEXT)


def test_a_left_out_images_part_in_training_is_taken_back():
    images = F.normalize(torch.randn(4, 2, generator=seeded()) + 2)

    def trained(mean):
        return TEXT + torch.stack([0.1 * mean, -0.2 * mean])

    everything, others = images.mean(dim=0), images[1:].mean(dim=0)
    pull = alignment.pull_of(TEXT, trained(everything), everything)
    found = alignment.as_if_trained_on(trained(everything), pull, everything, others)
    assert pull.item() == pytest.approx(0.3)
    assert_close(found.diff(dim=0), trained(others).diff(dim=0))


def test_equations_19_and_20():
    cosines, allowed = torch.tensor([[[0.2, 0.6, -2]]]), torch.tensor([1.0, 1, 0])
    assert alignment.mean_distance(cosines, allowed).item() == pytest.approx(0.6)
    fused = alignment.harmonic_mean(torch.tensor([0.2, 0, 0.5]), torch.tensor([0.6, 0, 0.5]))
    assert_close(fused, torch.tensor([0.3, 0, 0.5]))


def test_the_coreset_keeps_rare_points_and_never_repeats():
    points = torch.cat([0.01 * torch.randn(3000, 16, generator=seeded()), 5 * torch.eye(16)])
    kept = farthest_points(points, 200).tolist()
    assert len(set(kept)) == 200
    assert set(range(3000, 3016)) <= set(kept)
    assert len(set(farthest_points(torch.zeros(900, 4), 300).tolist())) == 300
