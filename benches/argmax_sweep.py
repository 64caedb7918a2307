"""``argmax`` by class count, type, layout and batch size, to find speed cliffs."""

from functools import partial

import numpy as np

import baselines
import fbeta
from baselines import BETA
from harness import BenchmarkCase


def build_case(name, row_count, class_count, dtype="f4", order="C"):
    rng = np.random.default_rng(0)
    scores = np.asarray(100 * rng.random((row_count, class_count), np.float32), dtype, order)
    truth = rng.integers(0, class_count, row_count)
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth, fbeta.argmax(scores), BETA, average="macro"),
        {"numpy": lambda: baselines.score_macro_numpy(truth, scores.argmax(1), class_count)},
        [truth, scores] if scores.size > 10**6 else [],
    )


_SHAPES = [
    *(
        (20_000_000 // class_count, class_count, dtype, order)
        for dtype in ("f4", "f2", "f8", "i1")
        for order in "CF"
        for class_count in (2, 3, 5, 8, 16, 17, 33, 100, 1000, 50_000)
    ),
    *(
        (row_count, class_count, "f4", "C")
        for row_count in (32, 1024)
        for class_count in (2, 10, 1000, 50_000)
    ),
]
CASES = [
    (
        f"{row_count:,} x {class_count:,}, {dtype}, {order}",
        partial(build_case, row_count=row_count, class_count=class_count, dtype=dtype, order=order),
    )
    for row_count, class_count, dtype, order in _SHAPES
]
