"""Text as an array of code points, and back."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]


def to_codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def from_codes(codes: NDArray[np.integer]) -> str:
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le", "replace")
