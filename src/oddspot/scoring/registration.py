"""Finds how a picture lies against a template: an exhaustive coarse search, then Gauss-Newton steps.

A motion is a (2, 3) matrix from a point of the template to the same point of the picture. Points are (x, y), from -1
at the frame's left or top edge to 1 at the other, so one motion serves a picture at every resolution.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddspot.images.transforms.template import COARSE, FINE, LEAST_MISFIT, POSES, WAYS
from oddspot.scoring.filters import resampled, smoothed

# The search tries every shift up to this many coarse cells, which is nearly a fifth of the frame.
REACH = 6
COARSE_STEPS, FINE_STEPS = 4, 5
# Of two matches that are about as good, the one that moves the picture less wins.
SHIFT_COST = 0.1
# The cosine of 20 degrees.
SLIGHT_TURN = 0.94


def _points(side: int) -> Tensor:
    """(side * side, 3): x, y and 1 for each cell's centre."""
    along = (torch.arange(side) + 0.5) * 2 / side - 1
    return torch.stack([along.repeat(side), along.repeat_interleave(side), torch.ones(side * side)], dim=1)


def _around(values: Tensor, sigma: int) -> Tensor:
    """Smoothed as if the background went on past the frame, or a part near the edge would seem to change shape."""
    reach = 2 * sigma
    return smoothed(F.pad(values[None], (reach,) * 4, mode="replicate")[0], sigma)[reach:-reach, reach:-reach]


def _edges(grey: Tensor, sigma: int) -> Tensor:
    """Detail with its contrast partly evened out, so that neither the light nor one bright edge decides a match."""
    detail = grey - _around(grey, sigma)
    energy = _around(detail.square(), 2 * sigma)
    return detail / (0.3 * energy + 1.7 * energy.mean() + 1e-4).sqrt()


class Sketch(nn.Module):
    """`picture`, (height, width, 3), to the two small drawings of its edges that registration works on."""

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        picture = inputs["picture"]
        fine, coarse = (torch.arange(side, device=picture.device).float() for side in (FINE, COARSE))
        grey = (resampled(picture.mean(dim=2), fine, fine, 0.7).reshape(FINE, FINE).clamp(min=0) + 4).sqrt()
        return {"coarse": _edges(resampled(grey, coarse, coarse, 0.7), 3), "fine": _edges(grey, 3)}


class Registration(nn.Module):
    """A sketch and a template to the `motion`, and to how well the two match.

    The best pose of each way to lie is refined before one is chosen: a part whose outline is symmetric shows which way
    up it is only once it is registered exactly. `match` is the chosen way's correlation with the template.
    `overturned` is the log of how many times better the best way fits than the chosen one, and `resized` is the size of
    the log of the part's size over the template's. `turned` is 1 if it is mirrored, or turned more than slightly.
    """

    windows: Tensor
    shifts: Tensor
    coarse_points: Tensor
    fine_points: Tensor

    def __init__(self) -> None:
        super().__init__()
        padded = COARSE + 2 * REACH
        cells = torch.arange(padded * padded).reshape(padded, padded)
        self.register_buffer("windows", cells.unfold(0, COARSE, 1).unfold(1, COARSE, 1).flatten())
        steps = torch.arange(-REACH, REACH + 1) * 2 / COARSE
        self.register_buffer("shifts", torch.cartesian_prod(steps, steps).flip(1))
        self.register_buffer("coarse_points", _points(COARSE))
        self.register_buffer("fine_points", _points(FINE))

    def _search(self, sketch: Tensor, inputs: Mapping[str, Tensor]) -> Tensor:
        """(WAYS, 2, 3): for each way, the pose and shift with the highest correlation."""
        padded = F.pad(sketch / (sketch.square().sum() + 1e-6).sqrt(), (REACH,) * 4).flatten()
        shifted = padded.index_select(0, self.windows).reshape(-1, COARSE * COARSE)
        matches = inputs["posed"].reshape(WAYS * POSES, COARSE * COARSE) @ shifted.transpose(0, 1)
        matches = matches - SHIFT_COST * self.shifts.square().sum(dim=1)
        by_pose, shift_of_pose = matches.max(dim=1)
        pose = (by_pose.reshape(WAYS, POSES) - inputs["pose_costs"].reshape(POSES)).argmax(dim=1, keepdim=True)
        shifts = self.shifts.index_select(0, shift_of_pose.reshape(WAYS, POSES).gather(1, pose).flatten())
        turns = inputs["poses"].reshape(WAYS, POSES, 4).gather(1, pose[..., None].expand(WAYS, 1, 4))
        return torch.cat([turns.reshape(WAYS, 2, 2), shifts.reshape(WAYS, 2, 1)], dim=2)

    @staticmethod
    def _sampled(sketch: Tensor, points: Tensor, motions: Tensor) -> Tensor:
        """(WAYS, cells): the sketch in the template's frame."""
        places = (points @ motions.transpose(1, 2))[None]
        return F.grid_sample(sketch[None, None], places, align_corners=False)[0, 0]

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        # Every size here is fixed. Saying so lets OpenVINO plan once; without it, it fails to compile the search.
        coarse, fine = inputs["coarse"].reshape(COARSE, COARSE), inputs["fine"].reshape(FINE, FINE)
        motions = self._search(coarse, inputs)
        for name, side, sketch, points, steps in (
            ("coarse", COARSE, coarse, self.coarse_points, COARSE_STEPS),
            ("fine", FINE, fine, self.fine_points, FINE_STEPS),
        ):
            template, solver = inputs[f"{name}_template"].reshape(side**2), inputs[f"{name}_solver"].reshape(6, side**2)
            for _ in range(steps):
                # The limit keeps a defect from pulling the whole picture towards itself.
                residual = (self._sampled(sketch, points, motions) - template).clamp(-0.7, 0.7)
                # What lies beyond the picture's frame says nothing.
                residual = residual * ((motions @ points.transpose(0, 1)).abs().amax(dim=1) < 1 - 1 / side)
                motions = motions - motions[..., :2] @ (residual @ solver.transpose(0, 1)).reshape(WAYS, 2, 3)

        weights = inputs["fine_weights"].reshape(FINE**2)
        found, template = self._sampled(fine, self.fine_points, motions) * weights, template * weights
        matches = (found * template).sum(dim=1) / (found.square().sum(dim=1) * template.square().sum() + 1e-6).sqrt()
        misfits = (1 + LEAST_MISFIT - matches).log()
        way = (misfits + inputs["way_costs"]).argmin(dim=0, keepdim=True)
        motion = motions.index_select(0, way).reshape(2, 3)
        area = (motion[0, 0] * motion[1, 1] - motion[0, 1] * motion[1, 0]).abs().clamp(min=1e-6)
        return {
            "motion": motion,
            "match": matches.index_select(0, way),
            "overturned": misfits.index_select(0, way) - misfits.min(),
            "turned": ((motion[0, 0] + motion[1, 1]) / 2 < SLIGHT_TURN * area.sqrt()).float()[None],
            "resized": area.log().abs()[None] / 2,
        }
