"""The views of a reference that go into a bank: turned by right angles, mirrored, or tilted a little."""

import cv2
import numpy as np

# Those that keep a tall picture tall come first, for when there is room for only a few.
TURNS = (0, 4, 2, 6, 1, 3, 5, 7)
# By their numbers, in degrees. With these, any turn up to 12 degrees is within 4 of a view.
TILTS = {8: -8, 9: 8}


def turned(picture: np.ndarray, turn: int) -> np.ndarray:
    """`turn` is one of TURNS or TILTS."""
    if turn not in TILTS:
        return np.rot90(picture[:, ::-1] if turn >= 4 else picture, turn % 4)
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), TILTS[turn], 1)
    # The corners are mirrored in: a view in the bank can only ever clear a patch.
    return cv2.warpAffine(picture, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
