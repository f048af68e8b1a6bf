"""Registers a frame, and divides it into the areas that are inspected: the whole of it, or its zones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from oddspot.cues.base import AreaCue
from oddspot.images.transforms.intensity import Intensity
from oddspot.images.transforms.motion import STILL, cut_out, inverse, pulled, small_shift, then
from oddspot.images.transforms.pose import Pose, learn_pose
from oddspot.images.transforms.resize import Size, as_rgb, resize
from oddspot.images.transforms.template import Template
from oddspot.images.transforms.tiles import Tile
from oddspot.images.transforms.zones import Zones
from oddspot.pipeline.preprocessor import Preprocessor, zone_size
from oddspot.runtime import Arrays
from oddspot.support.spec import ModuleSpec

SKETCH = ModuleSpec.named("oddspot.scoring.registration", "Sketch")
REGISTRATION = ModuleSpec.named("oddspot.scoring.registration", "Registration")
OVERLAP = ModuleSpec.named("oddspot.scoring.warping", "Overlap")
# A zone is aligned once more at this size, by at most this share of the frame. More would excuse a misplaced thing.
ANCHOR_SIZE, MOST_SLIP = (64, 64), 0.01


@dataclass(frozen=True)
class Area:
    """The whole frame, or one zone."""

    # At working size, and the parts of it that are encoded one by one.
    picture: np.ndarray
    tiles: list[Tile]
    # The motion from a zone to the frame.
    placement: np.ndarray | None
    # The picture at the size that needs no tiles, and where it is not ignored. Area cues look at these.
    overview: np.ndarray
    visible: np.ndarray | None
    # How the overview lies against the template, and the size of the template's frame.
    registration: Arrays
    frame: Size

    def seen(self, patch: int) -> Arrays:
        """What an area cue starts from. Sizes go into a traced graph as arrays of zeros."""
        size = self.overview.shape[:2]
        return self.registration | {
            "picture": as_rgb(self.overview).astype(np.float32),
            "visible": np.ones(size, np.float32) if self.visible is None else self.visible,
            "grid": np.zeros([side // patch for side in size], np.float32),
            "frame": np.zeros(self.frame, np.float32),
            "frame_grid": np.zeros([side // patch for side in self.frame], np.float32),
        }


def _overview(preprocessor: Preprocessor, picture: np.ndarray, size: Size) -> np.ndarray:
    return resize(picture, preprocessor.method.size_for(size))


def _sketch(preprocessor: Preprocessor, overview: np.ndarray) -> Arrays:
    return preprocessor.method.run(SKETCH, {"picture": as_rgb(overview).astype(np.float32)})


def _grey_cut(picture: np.ndarray, placement: np.ndarray) -> np.ndarray:
    return as_rgb(cut_out(picture, placement, ANCHOR_SIZE)).mean(axis=2, dtype=np.float32)


def find_pose(preprocessor: Preprocessor, pictures: Sequence[tuple[np.ndarray, Size]]) -> tuple[Pose, Template | None]:
    """From the references' pictures, each with the size that it came in."""
    method, given = preprocessor.method, preprocessor.given
    if any(len(reference.frames) > 1 for reference in given.references):
        return Pose(kind="free", reason="the slices of a volume differ from each other"), None
    if not given.zones and not any(isinstance(cue, AreaCue) for cue in method.cues.values()):
        return Pose(kind="free", reason="none of this model's cues looks at how parts lie"), None
    sketches = list(method.runtime.map(lambda one: _sketch(preprocessor, _overview(preprocessor, *one)), pictures))
    usual = sorted((size for _, size in pictures), key=lambda size: size[1] / size[0])[len(pictures) // 2]
    return learn_pose(
        sketches, method.size_for(usual), lambda inputs: method.run(REGISTRATION, inputs), given.settings.pose
    )


@dataclass(frozen=True)
class Divider:
    """Finds a frame's areas, for parts that lie as the references do."""

    preprocessor: Preprocessor
    pose: Pose
    template: Template | None

    def _register(self, overview: np.ndarray) -> Arrays:
        if self.template is None:
            return {}
        sketch = _sketch(self.preprocessor, overview)
        return self.preprocessor.method.run(REGISTRATION, sketch | self.template.arrays()) | self.pose.arrays()

    @cached_property
    def _anchors(self) -> list[np.ndarray]:
        """Each zone of the first reference, over which the zones were drawn."""
        given = self.preprocessor.given
        first, shapes = given.references[0], given.zones.shapes if given.zones else []
        picture = self.preprocessor.picture(first.frames[0], Intensity.fit([first.levels]).for_levels(first.levels))
        return [_grey_cut(picture, zone.placement) for zone in shapes]

    def _zone(self, zones: Zones, number: int, picture: np.ndarray, size: Size, registration: Arrays) -> Area:
        preprocessor, ignore = self.preprocessor, self.preprocessor.given.ignore
        zone = zones.shapes[number]
        placement = then(zone.placement, self._from_mask(registration))
        if registration:
            # A zone magnifies whatever the registration of the whole frame is off by.
            most = 2 * MOST_SLIP / np.array(zone.shares[::-1])
            placement = then(small_shift(self._anchors[number], _grey_cut(picture, placement), most), placement)
        cut = cut_out(picture, placement, preprocessor.working_size(zone_size(zone, size)))
        cut = zone.outside.blanked(cut) if zone.outside else cut
        # By the mask's size, so that it is the same for every frame.
        overview = _overview(preprocessor, cut, zone_size(zone, zones.labels.shape))
        frame: Size = overview.shape[:2]
        visible = zone.outside.visible(frame) if zone.outside else np.ones(frame, np.float32)
        if ignore:
            visible = visible * pulled(
                ignore.visible(picture.shape[:2]), placement, frame, outside=cv2.BORDER_REPLICATE
            )
        # Cutting it out has already undone the motion.
        still = registration | {"motion": STILL}
        return Area(cut, preprocessor.tiles(cut.shape[:2]), placement, overview, visible, still, frame)

    def _from_mask(self, registration: Arrays) -> np.ndarray:
        """The motion from the zones mask to a frame."""
        return then(np.array(self.pose.from_first), registration["motion"]) if registration else STILL

    def areas(self, picture: np.ndarray, size: Size) -> list[Area]:
        """`size` is that of the frame as it came."""
        preprocessor, given = self.preprocessor, self.preprocessor.given
        overview = _overview(preprocessor, picture, size)
        registration = self._register(overview)
        if zones := given.zones:
            return [self._zone(zones, number, picture, size, registration) for number in range(len(zones.shapes))]
        working, small = resize(picture, preprocessor.working_size(size)), overview.shape[:2]
        visible = given.ignore.visible(small) if given.ignore else None
        tiles = preprocessor.tiles(working.shape[:2])
        return [Area(working, tiles, None, overview, visible, registration, self.pose.size or small)]

    def zones_over(self, picture: np.ndarray, size: Size, zones: Zones) -> Zones:
        """The zones as they lie on another frame."""
        motion = self._from_mask(self._register(_overview(self.preprocessor, picture, size)))
        return Zones(pulled(zones.labels, inverse(motion), zones.labels.shape, how=cv2.INTER_NEAREST))
