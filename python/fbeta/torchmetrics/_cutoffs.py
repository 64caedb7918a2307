"""The score values at which a binary or multilabel decision changes."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

#: A power of two, so that 1 plus the tolerance is exact in float32.
_MIN_PROBABILITY_TOLERANCE = 2.0**-16


@functools.cache
def get_probability_bounds(dtype: torch.dtype) -> tuple[float, float]:
    """Return [0, 1] widened by rounding error. A score outside these bounds is a logit."""
    tolerance = max(_MIN_PROBABILITY_TOLERANCE, torch.finfo(dtype).eps)
    return -tolerance, 1 + tolerance


@functools.cache
def find_cutoffs(threshold: float, dtype: torch.dtype) -> tuple[float, float]:
    """Return the least positive score of ``dtype``, as a probability and as a logit.

    It bisects the expressions of torchmetrics, so that rounding gives the same decisions.
    """
    integer_dtype = {2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize]

    def to_float(rank: int) -> Tensor:
        # Long enough for torch to use its vectorized kernel, as it does for a batch.
        magnitude = torch.full((64,), abs(rank), dtype=integer_dtype, device="cpu").view(dtype)
        return -magnitude if rank < 0 else magnitude

    def bisect(transform: Any) -> float:
        high = int(torch.tensor(math.inf, dtype=dtype, device="cpu").view(integer_dtype))
        low = -high
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle)
                if (transform(to_float(middle)) > threshold)[0]
                else (middle + 1, high)
            )
        return float(to_float(high)[0])

    return bisect(torch.clone), bisect(torch.sigmoid)
