"""Remembers an encoder's latest answers, for work that meets the same picture many times."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Mapping

import numpy as np

from oddspot.runtime.graph import Arrays, Graph


class Memo:
    """One budget of bytes, shared by every encoder that it wraps. The oldest answers go first."""

    def __init__(self, budget: int) -> None:
        self._free = budget
        self._answers: OrderedDict[object, Arrays] = OrderedDict()
        self._lock = threading.Lock()

    def _keep(self, key: object, answer: Arrays) -> None:
        with self._lock:
            if self._answers.setdefault(key, answer) is answer:
                self._free -= sum(values.nbytes for values in answer.values())
            while self._free < 0:
                self._free += sum(values.nbytes for values in self._answers.popitem(last=False)[1].values())

    def wrap(self, encoder: Graph) -> Graph:
        """The encoder, run only for pixels whose answer is not held. Answers are shared: do not change them."""

        def remembered(arrays: Mapping[str, np.ndarray]) -> Arrays:
            pixels = np.ascontiguousarray(arrays["pixels"])
            key = (encoder, pixels.shape, hashlib.sha256(pixels.data).digest())
            if (answer := self._answers.get(key)) is None:
                self._keep(key, answer := encoder(arrays))
            return answer

        return remembered
