"""Decoding scores on the device of a PyTorch tensor, so that only labels are copied to the host.

The rules are those of the core: a tie goes to the first class, and a NaN makes its row missing.
"""

import sys
from typing import Any

import numpy as np

from ... import _core
from ..._libraries import is_instance_of
from ..._types import Array
from ..adapters import adapt_column

#: Tests empty this, to run the device code on CPU tensors.
HOST_DEVICE_TYPES = {"cpu"}


def is_device_tensor(values: Any) -> bool:
    return is_instance_of(values, "torch", "Tensor") and values.device.type not in HOST_DEVICE_TYPES


def to_comparable(scores: Any) -> Any:
    """Return ``scores`` in a dtype with the same values that torch can compare and sort."""
    torch, scores = sys.modules["torch"], scores.detach()
    if scores.is_floating_point():
        return scores.to(torch.bfloat16) if scores.element_size() == 1 else scores
    return scores.to(torch.int64)


def get_dtype_code(scores: Any) -> str:
    """Return the core's code for the dtype of a tensor."""
    return _core.get_dtype_code(adapt_column(scores.new_empty(1, device="cpu"), "scores"))


def _copy_to_host(labels: Any, is_missing: Any, class_count: int, argument: str) -> _core.Column:
    """Copy ``labels`` in the narrowest type that also has a value for a missing label."""
    torch = sys.modules["torch"]
    dtype = next(
        dtype
        for dtype in (torch.uint8, torch.int16, torch.int32, torch.int64)
        if class_count <= torch.iinfo(dtype).max
    )
    array = adapt_column(labels.to(dtype).masked_fill_(is_missing, class_count), argument)
    if array.size and array.max() == class_count:
        return _core.Column.from_masked(array, array == class_count, argument)
    return _core.Column.from_dense(array, argument)


def decode_argmax(scores: Any, axis: int, argument: str) -> _core.Column:
    maxima, indices = to_comparable(scores).max(axis)
    return _copy_to_host(indices, maxima.isnan(), scores.shape[axis], argument)


def decode_at_least(scores: Any, thresholds: Array, argument: str) -> _core.Column:
    """Return 1 where ``scores`` reach the float64 ``thresholds``, compared exactly, else 0."""
    torch, scores = sys.modules["torch"], to_comparable(scores)
    exact = torch.tensor(thresholds)
    if scores.is_floating_point():
        rounded = exact.to(scores.dtype)
        rounded = torch.where(
            rounded < exact, rounded.nextafter(rounded.new_tensor(np.inf)), rounded
        )
    else:
        rounded = exact.ceil().clamp(-(2.0**63), np.nextafter(2.0**63, 0)).to(torch.int64)
    return _copy_to_host(scores >= rounded.to(scores.device), scores.isnan(), 2, argument)


def decode_top_k(scores: Any, k: int, argument: str) -> _core.Column:
    torch, scores = sys.modules["torch"], to_comparable(scores)
    # torch breaks ties arbitrarily, so the classes that tie for rank k are chosen here.
    top_scores = scores.topk(k).values
    last_score = top_scores[:, -1:]
    is_tied, tied_count = scores == last_score, (top_scores == last_score).sum(1, keepdim=True)
    is_chosen = (scores > last_score) | (
        is_tied & (is_tied.cumsum(1, dtype=torch.int32) <= tied_count)
    )
    indices = is_chosen.to(torch.uint8).topk(k).indices.sort().values
    ranked = indices.gather(
        1, scores.gather(1, indices).argsort(dim=1, descending=True, stable=True)
    )
    return _copy_to_host(ranked, top_scores.isnan().any(1, keepdim=True), scores.shape[1], argument)
