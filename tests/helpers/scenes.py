"""Drawn scenes with wrong assemblies: a blister pack, a connector on a belt, a plate at any angle, a strewn kit."""

from collections.abc import Callable

import cv2
import numpy as np

SIDE = 448
POSE_FAULTS = ("upside_down", "mirrored", "smaller", "larger")
BLISTER_FAULTS = ("pill_missing", "pill_wrong_colour", "pill_broken", "capsule_reversed", "print_missing", *POSE_FAULTS)
CONNECTOR_FAULTS = (
    "pin_missing", "pin_bent", "wires_swapped", "label_missing", "label_reversed", "seal_wrong_colour", "latch_missing",
    *POSE_FAULTS,
)  # fmt: skip
PLATE_FAULTS = ("bolt_missing", "plug_missing", "plug_wrong_colour", "plate_wrong_colour")
KIT_FAULTS = ("washer_missing", "cap_missing", "cap_for_plug", "plug_wrong_colour")
HARMLESS = {
    "shifted": {"shift": (0.1, 0)},
    "shifted_up": {"shift": (-0.05, -0.08)},
    "turned": {"turn": 10},
    "turned_back": {"turn": -7},
    "darker": {"light": 0.75},
    "brighter": {"light": 1.25},
    "warmer": {"light": (1.08, 1, 0.92)},
    "softer": {"blur": 1.0},
}


def _box(part, left, top, right, bottom, colour):
    cv2.rectangle(part, (left, top), (right, bottom), (*colour, 255), -1)


def _disc(part, x, y, radius, colour):
    cv2.circle(part, (round(x), round(y)), radius, (*colour, 255), -1, cv2.LINE_AA)


def _line(part, start, end, colour, width):
    start, end = (tuple(round(value) for value in point) for point in (start, end))
    cv2.line(part, start, end, (*colour, 255), width, cv2.LINE_AA)


def _text(part, text, x, y, size, colour):
    ink = cv2.putText(np.zeros(part.shape[:2], np.uint8), text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 2)
    part[ink > 127] = (*colour, 255)


def _grain(random, cells):
    return cv2.resize(random.normal(size=(cells, cells)).astype("f4"), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _photo(part, background, random, fault, turn=0.0, shift=(0, 0), light=1.0, blur=0.5):
    """Lays an RGBA part on the background, a little differently each time, with a shadow and uneven light."""
    part = np.ascontiguousarray(part[:, ::-1]) if fault == "mirrored" else part
    angle = random.normal(turn, 1.2) + 180 * (fault == "upside_down")
    size = {"smaller": 0.95, "larger": 1.05}.get(fault, 1) * random.normal(1, 0.002)
    motion = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, size)
    motion[:, 2] += SIDE * random.normal(shift, 0.008)
    part = cv2.warpAffine(part, motion, (SIDE, SIDE)).astype("f4")
    cover = part[..., 3] / 255
    shadow = cv2.blur(np.roll(cover, random.integers(5, 12, 2), axis=(0, 1)), (13, 13))
    scene = part[..., :3] + background * ((1 - cover) * (1 - 0.5 * shadow))[..., None]
    scene *= (1 + 0.025 * _grain(random, 3))[..., None] * np.float32(light) * random.normal(1, 0.03)
    scene = cv2.GaussianBlur(scene.astype("f4"), (0, 0), blur)
    return (scene + 2.5 * random.standard_normal(scene.shape, "f4")).clip(0, 255).astype(np.uint8)


def blister(seed, fault=None, **changes):
    """Pills rattle in their pockets and lie at any angle, the foil glints, and the lot number changes."""
    random, part = np.random.default_rng(seed), np.zeros((SIDE, SIDE, 4), np.uint8)
    _box(part, 64, 90, 384, 358, (165, 168, 175))
    part[..., :3] = (part[..., :3] * (1 + 0.03 * _grain(random, 40))[..., None]).clip(0, 255)
    chosen = random.integers(8)
    for index in range(8):
        x, y, here = 110 + 76 * (index % 4), 135 + 72 * (index // 4), fault if index == chosen else None
        _disc(part, x, y, 30, (120, 123, 130))
        _disc(part, x, y, 27, (150, 153, 160))
        if here != "pill_missing":
            centre, angle = np.array([x, y]) + random.uniform(-2.5, 2.5, 2), random.uniform(0, np.pi)
            _disc(part, *centre, 21, (225, 215, 150) if here == "pill_wrong_colour" else (230, 170, 175))
            reach = 18 * np.array([np.cos(angle), np.sin(angle)])
            _line(part, centre - reach, centre + reach, (185, 130, 135), 2)
            if here == "pill_broken":
                cv2.ellipse(part, (x, y), (26, 26), np.degrees(angle), 0, 140, (150, 153, 160, 255), -1)
        glint = random.normal(225, 12)
        cv2.ellipse(part, (x, y), (25, 25), 0, glint - 15, glint + 15, (250, 250, 250, 255), 2, cv2.LINE_AA)
    for index in range(3):
        x, ends = 115 + 100 * index + random.uniform(-2, 2), [(40, 90, 190), (235, 235, 230)]
        for side, colour in zip(
            (-1, 1), ends[:: -1 if fault == "capsule_reversed" and index == chosen % 3 else 1], strict=True
        ):
            _line(part, (x + 8 * side, 275), (x + 22 * side, 275), colour, 22)
    if fault != "print_missing":
        _text(part, "DAY 20 mg", 80, 335, 0.7, (30, 30, 110))
    _text(part, f"L{random.integers(1000, 9999)}", 290, 335, 0.6, (60, 60, 60))
    return _photo(part, np.full((SIDE, SIDE, 3), (35, 38, 42), "f4"), random, fault, **changes)


def connector(seed, fault=None, **changes):
    """The belt's pattern is never the same, the wires bend, and the label is stuck on by hand."""
    random, part = np.random.default_rng(seed), np.zeros((SIDE, SIDE, 4), np.uint8)
    colours = [(200, 40, 35), (30, 30, 30), (40, 150, 70), (45, 80, 200), (225, 200, 50)]
    if fault == "wires_swapped":
        first = random.integers(4)
        colours[first : first + 2] = colours[first + 1], colours[first]
    for index, colour in enumerate(colours):
        x, bend = 150 + 36 * index, random.normal(0, 9)
        for step in range(8):
            _line(part, *((x + bend * (at / 8) ** 2, 290 + 11 * at) for at in (step, step + 1)), colour, 13)
    chosen = random.integers(6)
    for index in range(6):
        x, here = 139 + 34 * index, fault if index == chosen else None
        if here != "pin_missing":
            _line(part, (x, 150), (x + random.normal(0, 0.6) + 13 * (here == "pin_bent"), 95), (215, 185, 95), 7)
    _box(part, 105, 145, 343, 295, [round(value * random.normal(1, 0.008)) for value in (205, 200, 185)])
    _box(part, 105, 155, 343, 168, (60, 120, 190) if fault == "seal_wrong_colour" else (200, 95, 40))
    if fault != "latch_missing":
        _box(part, 343, 195, 368, 250, (190, 185, 170))
    _disc(part, 128, 270, 11, (50, 50, 50))
    if fault != "label_missing":
        label = np.full((64, 140, 4), (240, 240, 240, 255), np.uint8)
        _box(label, 0, 0, 24, 64, (30, 60, 140))
        _text(label, "XT-60", 32, 28, 0.8, (20, 20, 20))
        for x in range(34, 130, 4):
            _box(label, x, 40, x + random.integers(3), 57, (20, 20, 20))
        left, top = np.array([165, 195]) + random.integers(-3, 4, 2)
        part[top : top + 64, left : left + 140] = label[::-1, ::-1] if fault == "label_reversed" else label
    ribs = np.sin(np.arange(SIDE) / 4.5 + random.uniform(0, 7))
    belt = (1 + 0.16 * ribs + 0.1 * _grain(random, 90) + 0.08 * _grain(random, 9))[..., None] * (70, 95, 85)
    return _photo(part, belt.astype("f4"), random, fault, **changes)


def plate(seed, fault=None, turn=0.0, **changes):
    """Lies at any angle. A missing bolt or plug leaves only bare plate, which is nothing unfamiliar."""
    random, part = np.random.default_rng(seed), np.zeros((SIDE, SIDE, 4), np.uint8)
    _box(part, 94, 124, 354, 324, (150, 110, 70) if fault == "plate_wrong_colour" else (70, 110, 150))
    bolt, plug = random.integers(6), random.integers(3)
    for index in range(6):
        x, y = 128 + 96 * (index % 3), 154 + 140 * (index // 3)
        if fault != "bolt_missing" or index != bolt:
            _disc(part, x, y, 18, (195, 195, 200))
            _disc(part, x, y, 7, (45, 45, 50))
    for index in range(3):
        if fault != "plug_missing" or index != plug:
            colour = (70, 190, 80) if fault == "plug_wrong_colour" and index == plug else (220, 130, 40)
            _box(part, 135 + 62 * index, 206, 171 + 62 * index, 242, colour)
    table = (1 + 0.05 * _grain(random, 120))[..., None] * np.float32((60, 58, 55))
    return _photo(part, table, random, fault, turn + random.uniform(0, 360), **changes)


def kit(seed, fault=None, **changes):
    """Five washers, three red caps and two blue plugs, strewn anew each time, so that nothing can be registered."""
    random, part = np.random.default_rng(seed), np.zeros((SIDE, SIDE, 4), np.uint8)
    items = ["washer"] * (5 - (fault == "washer_missing")) + ["cap"] * (3 - (fault == "cap_missing")) + ["plug"] * 2
    items[-1] = {"cap_for_plug": "cap", "plug_wrong_colour": "green plug"}.get(fault, "plug")
    for item, spot in zip(items, random.permutation(16), strict=False):
        centre = 110 + 76 * np.array(divmod(spot, 4)) + random.uniform(-13, 13, 2)
        if item == "washer":
            _disc(part, *centre, 23, (200, 200, 205))
            cv2.circle(part, centre.round().astype(int).tolist(), 9, (0, 0, 0, 0), -1)
        elif item == "cap":
            _disc(part, *centre, 19, (200, 50, 45))
        else:
            angle = random.uniform(0, np.pi)
            reach = 15 * np.array([np.cos(angle), np.sin(angle)])
            _line(part, centre - reach, centre + reach, (50, 90, 200) if item == "plug" else (60, 170, 80), 18)
    mat = (1 + 0.05 * _grain(random, 120))[..., None] * np.float32((75, 72, 66))
    return _photo(part, mat, random, fault, **changes)


SCENES: dict[str, tuple[Callable[..., np.ndarray], tuple[str, ...]]] = {
    "blister": (blister, BLISTER_FAULTS),
    "connector": (connector, CONNECTOR_FAULTS),
    "plate": (plate, PLATE_FAULTS),
    "kit": (kit, KIT_FAULTS),
}
