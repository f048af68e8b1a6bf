"""Miniature labelled sets."""

import numpy as np

from helpers.parts import part, saved, small

MVTEC = ("train/good", "test/good", "test/stain", "ground_truth/stain/{}_mask.png")


def write_set(root, folders=MVTEC, first_seed=0, white=255):
    train, good, bad, mask = folders
    for number in range(2):
        seed = first_seed + number
        saved(small(part(seed)), root / train / f"{number}.png")
        saved(small(part(seed + 2)), root / good / f"{number}.png")
        saved(stained := small(part(seed + 4, "stain")), root / bad / f"{number}.png")
        if mask:
            changed = np.abs(stained - small(part(seed + 4)).astype(int)).max(axis=2) > 30
            saved(changed * np.uint8(white), root / mask.format(number))
    return root
