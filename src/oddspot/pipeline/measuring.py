"""From a frame's areas to the cues of each tile. Fitting and predicting both take this step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oddspot.calibration.join import Join
from oddspot.cues.base import AreaCue, maps_and_scores, spec_of
from oddspot.cues.known_defects.examples import Compared
from oddspot.cues.known_defects.learning import KnownDefects
from oddspot.errors import ImageError
from oddspot.images.transforms.pose import Pose
from oddspot.images.transforms.resize import enlarge
from oddspot.images.transforms.tiles import Tile
from oddspot.methods.base import Method, State
from oddspot.model.model import AREA, TILE, Normal
from oddspot.pipeline.areas import OVERLAP, Area
from oddspot.pipeline.scored import TileScores
from oddspot.runtime import Arrays
from oddspot.support.spec import ModuleSpec

# From a tile's number within its frame, and its pixels, to its features.
Encode = Callable[[int, np.ndarray], Arrays]
PRODUCT = ModuleSpec.named("oddspot.scoring.product", "Product")


def area_cues(method: Method, pose: Pose) -> dict[str, AreaCue]:
    """Those of the method's area cues that can work on parts that lie this way."""
    return {name: cue for name, cue in method.cues.items() if isinstance(cue, AreaCue) and cue.suits(pose)}


def describers(cues: Mapping[str, AreaCue]) -> list[ModuleSpec]:
    """Each once, however many cues share it."""
    return list({cue.describer.key: cue.describer for cue in cues.values() if cue.describer}.values())


def describe(method: Method, cues: Mapping[str, AreaCue], seen: Arrays) -> Arrays:
    """What these cues keep of one area."""
    return {name: values for spec in describers(cues) for name, values in method.run(spec, seen).items()}


def compared(tile: TileScores, join: Join) -> Compared:
    """A tile as the known defects are learned from it and looked for in it."""
    assert tile.patches is not None
    return Compared(*tile.patches, map=join(tile.maps).ravel(), score=float(join(tile.scores)))


def _product(method: Method, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` without NumPy's threads, which would go on spinning and slow the next picture's encoding."""
    if right.ndim == 1 or left.ndim == 1:
        return np.einsum("...i,i->..." if right.ndim == 1 else "i,ij->j", left, right)
    return method.run(PRODUCT, {"left": left, "right": right})["product"]


def with_known_defects(method: Method, tile: TileScores, join: Join, defects: KnownDefects) -> TileScores:
    """With the cues that bad examples taught, which build on the others."""
    picture = replace(compared(tile, join), product=partial(_product, method))
    found = defects.measure(picture)
    return replace(
        tile,
        maps=tile.maps | {name: values.reshape(tile.view.shape) for name, (values, _) in found.items()},
        scores=tile.scores | {name: float(score) for name, (_, score) in found.items()},
        likeness=defects.namer.likeness(picture),
    )


class Measurer:
    """Runs a method's cues against what was learned from the references."""

    def __init__(self, method: Method, normal: Normal, area_cues: Mapping[str, AreaCue]) -> None:
        self.method, self._normal, self._area_cues = method, normal, area_cues
        self.tile_cues = {name: cue for name, cue in method.cues.items() if not isinstance(cue, AreaCue)}
        self._tile_spec, self._area_spec = spec_of(self.tile_cues), spec_of(area_cues)
        self._starts_a_frame = (normal.origins[:, TILE] == 0) & (normal.origins[:, AREA] == 0)

    def in_area(self, allowed: np.ndarray, area: int) -> np.ndarray:
        """A zone is matched only with itself, or two things that had changed places would both look right."""
        return (allowed * (self._normal.origins[:, AREA] == area)).astype(np.float32)

    def tile(self, features: Arrays, state: State, allowed: np.ndarray, area: int, place: Tile) -> TileScores:
        """The cues that read tokens. `allowed` is 1 for each of the state's pictures that may be matched."""
        seen = self.method.match(features, state, allowed)
        maps, scores = maps_and_scores(self.method.run(self._tile_spec, seen))
        return TileScores(
            area=area,
            place=place,
            maps=maps,
            scores={name: score.item() for name, score in scores.items()},
            embedding=features["embedding"],
            view=seen["view"].reshape(features["grid"].shape),
            cell=seen["cell"].reshape(features["grid"].shape),
            patches=(seen["nearest"] + seen["residuals"], seen["residuals"]) if self.method.gives_residuals else None,
            features=features,
        )

    def _area(self, area: Area, number: int, allowed: np.ndarray) -> tuple[Arrays, dict[str, float]]:
        """The area cues' maps, on the grid of the area's working picture, and their scores."""
        if not self._area_cues:
            return {}, {}
        seen = area.seen(self.method.patch)
        seen |= describe(self.method, self._area_cues, seen) | self._normal.descriptions[number]
        seen["allowed"] = allowed[self._starts_a_frame].astype(np.float32)
        grid = area.picture.shape[0] // self.method.patch, area.picture.shape[1] // self.method.patch
        maps, scores = maps_and_scores(self.method.run(self._area_spec, seen))
        return {name: enlarge(maps[name], grid) for name in maps}, {name: scores[name].item() for name in scores}

    def _overlap(self, area: Area) -> Arrays:
        """Which of the area's patches the references' frame shows too, and the reverse."""
        grid = np.ones([side // self.method.patch for side in area.picture.shape[:2]], np.float32)
        if self._normal.pose.is_fixed_and_rigid:
            return self.method.run(OVERLAP, {"grid": grid, "motion": area.registration["motion"]})
        return {"in_template": grid, "in_picture": grid}

    def frame(
        self,
        areas: Sequence[Area],
        allowed: np.ndarray,
        finish: Callable[[TileScores], TileScores],
        encode: Encode | None = None,
    ) -> list[TileScores]:
        """Every tile of every area, each with its area's cues too. `finish` drops what need not stay in memory."""
        # These cues are many small steps that cannot use every core, so they run beside the encoder.
        of_areas = self.method.runtime.beside(lambda: [self._area(area, at, allowed) for at, area in enumerate(areas)])
        overlaps = list(map(self._overlap, areas))
        places = [(number, place) for number, area in enumerate(areas) for place in area.tiles]

        def measure(index: int) -> TileScores:
            number, place = places[index]
            pixels = place.of(areas[number].picture)
            features = encode(index, pixels) if encode else self.method.encode(pixels)
            features = features | {name: place.of(mask, self.method.patch) for name, mask in overlaps[number].items()}
            tile = self.tile(features, self._normal.state, self.in_area(allowed, number), number, place)
            area_maps, area_scores = of_areas()[number]
            maps = tile.maps | {name: place.of(values, self.method.patch) for name, values in area_maps.items()}
            scores = tile.scores | area_scores
            if not all(np.isfinite(values).all() for values in (*maps.values(), np.array([*scores.values()]))):
                raise ImageError("its values are too large to score; check its scaling")
            return finish(replace(tile, maps=maps, scores=scores))

        return list(self.method.runtime.map(measure, range(len(places))))
