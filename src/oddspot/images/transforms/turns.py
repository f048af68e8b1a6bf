"""The eight ways to turn a picture by right angles and mirror it."""

import numpy as np

# Those that keep a tall picture tall come first, for when there is room for only a few.
TURNS = (0, 4, 2, 6, 1, 3, 5, 7)


def turned(picture: np.ndarray, turn: int) -> np.ndarray:
    return np.rot90(picture[:, ::-1] if turn >= 4 else picture, turn % 4)
