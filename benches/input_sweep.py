"""Less common inputs and functions, at four sizes, to find speed cliffs."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse

import baselines
import fbeta
from baselines import BETA, generate_labels
from counting import WORDS, compute_candidate_thresholds, score_factorized
from harness import BenchmarkCase


def _make_strided_column(codes):
    return np.stack([codes, codes], axis=1)[:, 0]


def build_numeric_case(
    name, row_count, make_container=np.asarray, class_count=10, order=None, **options
):
    """Baselines receive zero-based codes, in the same dtype and layout if they support it."""
    truth, pred = generate_labels(row_count, class_count)
    if order:
        truth, pred = (codes[np.argsort(truth)][::order].copy() for codes in (truth, pred))
    factories = (
        make_container if isinstance(make_container, tuple) else (make_container, make_container)
    )
    containers = [factory(codes) for factory, codes in zip(factories, (truth, pred), strict=True)]
    is_baseline_compatible = (
        isinstance(containers[0], np.ndarray)
        and containers[0].dtype.isnative
        and containers[0].dtype != "f2"
        and containers[0].dtype.kind in "iuf"
        and (containers[0] == truth).all()
    )
    baseline_inputs = containers if is_baseline_compatible else (truth, pred)
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(*baseline_inputs, class_count),
        "numba": lambda: baselines.score_macro_numba(*baseline_inputs, class_count),
    }
    return BenchmarkCase(
        name, lambda: fbeta.score(*containers, BETA, average="macro", **options), baseline_calls
    )


def build_shared_array_case(name, row_count):
    truth, pred = np.stack(generate_labels(row_count, 10), axis=1).T
    return _build_numpy_numba_case(name, truth, pred, 10)


def build_container_case(name, row_count, make_container, class_count=10):
    """Benchmark a container that the numpy baseline must first convert to an array."""
    containers = [make_container(codes) for codes in generate_labels(row_count, class_count)]
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(*map(np.asarray, containers), class_count)
    }
    return BenchmarkCase(
        name, lambda: fbeta.score(*containers, BETA, average="macro"), baseline_calls
    )


def build_outlier_case(name, row_count):
    truth, pred = generate_labels(row_count, 10)
    truth[-3] = 10
    truth_with_outlier = np.where(truth == 10, 2**60, truth)
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth_with_outlier, pred, BETA, average="macro"),
        {"numba": lambda: baselines.score_macro_numba(truth, pred, 11)},
    )


def build_ignore_case(name, row_count, ignored_value, dtype=np.int64, weighted=False, **options):
    truth, pred = generate_labels(row_count, 20, dtype)
    dropped = np.random.default_rng(1).random(row_count) < 0.1
    truth[dropped] = ignored_value
    weight = np.random.default_rng(2).random(row_count) if weighted else None

    def run_numpy():
        kept = truth != ignored_value if ignored_value == ignored_value else truth == truth
        return baselines.score_macro_numpy(
            truth[kept], pred[kept], 20, weight[kept] if weighted else None
        )

    options = options or {"ignore": ignored_value}
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth, pred, BETA, average="macro", sample_weight=weight, **options),
        {"numpy": run_numpy},
        [truth, pred] if row_count > 10**6 else [],
    )


def _build_numpy_numba_case(name, truth, pred, class_count, weight=None):
    baseline_calls = {
        library: partial(
            getattr(baselines, f"score_macro_{library}"), truth, pred, class_count, weight
        )
        for library in ("numpy", "numba")
    }
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth, pred, BETA, average="macro", sample_weight=weight),
        baseline_calls,
    )


def build_weighted_case(name, row_count, class_count, dtype=np.float64):
    weight = np.random.default_rng(1).random(row_count).astype(dtype)
    return _build_numpy_numba_case(
        name, *generate_labels(row_count, class_count), class_count, weight
    )


def build_long_tail_case(name, row_count, class_count=5000, weighted=False):
    rng = np.random.default_rng(0)
    truth = (rng.zipf(1.2, row_count) - 1) % class_count
    pred = np.where(rng.random(row_count) < 0.8, truth, rng.permutation(truth))
    return _build_numpy_numba_case(
        name, truth, pred, class_count, rng.random(row_count) if weighted else None
    )


def build_string_case(name, row_count, words, make_container):
    objects = [np.array(words, object)[codes] for codes in generate_labels(row_count, len(words))]
    containers = [make_container(column) for column in objects]
    return BenchmarkCase(
        name,
        lambda: fbeta.score(*containers, BETA, average="macro"),
        {"pandas": lambda: score_factorized(*(np.asarray(column) for column in containers))},
    )


def build_many_strings_case(name, row_count):
    words = pa.array([f"entity_number_{number}" for number in range(200_000)])
    containers = [words.take(codes) for codes in generate_labels(row_count, len(words))]

    def run_pyarrow():
        encoded = pa.concat_arrays(containers).dictionary_encode()
        return baselines.score_macro_numpy(
            *encoded.indices.to_numpy().reshape(2, -1), len(encoded.dictionary)
        )

    return BenchmarkCase(
        name, lambda: fbeta.score(*containers, BETA, average="macro"), {"pyarrow": run_pyarrow}
    )


def build_matrix_case(name, row_count, class_count, weighted=False):
    truth, pred = generate_labels(row_count, class_count)
    weight = np.random.default_rng(1).random(row_count) if weighted else None
    baseline_calls = {
        library: partial(
            getattr(baselines, f"count_matrix_{library}"), truth, pred, class_count, weight
        )
        for library in ("numpy", "numba")
    }
    return BenchmarkCase(
        name,
        lambda: fbeta.count(
            truth,
            pred,
            labels=range(class_count) if row_count < 10 * class_count else None,
            sample_weight=weight,
        ).to_numpy(),
        baseline_calls,
    )


def build_multilabel_case(name, row_count, make_container=np.asarray, axis=0, weighted=False):
    flags = [codes.reshape(-1, 50) < 1 for codes in generate_labels(row_count, 8)]
    truth, pred = map(make_container, flags)
    weight = np.random.default_rng(1).random(len(flags[0])) if weighted else None

    def run_numpy():
        true_flags, pred_flags = (truth, pred) if isinstance(truth, np.ndarray) else flags
        return baselines.compute_fbeta(
            *(
                weight @ mask if weighted else mask.sum(axis)
                for mask in (true_flags * pred_flags, pred_flags, true_flags)
            )
        ).mean()

    average = ["macro", "samples"][axis]
    return BenchmarkCase(
        name,
        lambda: fbeta.score(
            truth, pred, BETA, average=average, sample_weight=weight, multilabel=True
        ),
        {"numpy": run_numpy},
    )


def build_report_case(name, row_count):
    truth, pred = generate_labels(row_count, 10)

    def run_numpy():
        matrix = baselines.count_matrix_numpy(truth, pred, 10)
        tp, predicted, support = matrix.diagonal(), matrix.sum(0), matrix.sum(1)
        arrays = [tp / predicted, tp / support, baselines.compute_fbeta(tp, predicted, support)]
        return [(array.mean(), np.average(array, weights=support)) for array in arrays][2]

    def run_fbeta():
        report = fbeta.report(truth, pred, BETA)
        return report.macro.fbeta, report.weighted.fbeta

    return BenchmarkCase(name, run_fbeta, {"numpy": run_numpy})


def build_slices_case(name, row_count, group_count, key_count=1):
    (truth, pred), group_count = generate_labels(row_count, 2), min(group_count, row_count // 10)
    group = np.random.default_rng(1).permutation(row_count) % group_count
    by = group if key_count == 1 else np.divmod(group, 10)

    def run_numpy():
        flat_keys = by if key_count == 1 else by[0] * 10 + by[1]
        matrices = np.bincount(flat_keys * 4 + truth * 2 + pred, minlength=4 * group_count).reshape(
            -1, 2, 2
        )
        scores = baselines.compute_fbeta(
            matrices[:, 1, 1], matrices[:, :, 1].sum(1), matrices[:, 1].sum(1)
        )
        names = (
            range(group_count) if key_count == 1 else product(range(group_count // 10), range(10))
        )
        return dict(zip(names, scores.tolist(), strict=True))

    return BenchmarkCase(name, lambda: fbeta.score_by(truth, pred, by, BETA), {"numpy": run_numpy})


def build_class_slices_case(name, row_count, class_count=100):
    (truth, pred), group_count = generate_labels(row_count, class_count), min(100, row_count // 10)
    by = np.random.default_rng(1).permutation(row_count) % group_count

    def run_numpy():
        tp, predicted, support = (
            np.bincount(by * class_count + codes, weight, group_count * class_count).reshape(
                group_count, -1
            )
            for codes, weight in ((truth, truth == pred), (pred, None), (truth, None))
        )
        scores = baselines.compute_fbeta(tp, predicted, support).sum(1) / (
            predicted + support > 0
        ).sum(1)
        return dict(enumerate(scores.tolist()))

    fbeta_call = partial(fbeta.score_by, truth, pred, by, BETA, average="macro")
    return BenchmarkCase(name, fbeta_call, {"numpy": run_numpy})


def build_threshold_case(name, row_count, transform=np.asarray, curve=False):
    truth = generate_labels(row_count, 5)[0] == 0
    scores = transform(np.random.default_rng(1).normal(truth * 2.0))

    def compute_numpy_curve():
        order = np.argsort(scores)[::-1]
        sorted_scores, tp = scores[order], truth[order].cumsum()
        last_indices = np.flatnonzero(np.r_[sorted_scores[1:] != sorted_scores[:-1], True])
        tp, predicted = tp[last_indices], last_indices + 1
        arrays = (
            sorted_scores[last_indices],
            baselines.compute_fbeta(tp, predicted, tp[-1]),
            tp / predicted,
            tp / tp[-1],
        )
        return tuple(array[::-1] for array in arrays)

    if curve:
        return BenchmarkCase(
            name,
            lambda: fbeta.threshold_curve(truth, scores, BETA)[:4],
            {"numpy": compute_numpy_curve},
        )
    return BenchmarkCase(
        name,
        lambda: fbeta.best_threshold(truth, scores, BETA).score,
        {"numpy": lambda: compute_candidate_thresholds(truth, scores)[1].max()},
    )


def build_bootstrap_case(name, row_count, clustered=False, paired=False):
    (truth, pred), other_pred = (
        generate_labels(row_count, 2),
        generate_labels(row_count, 2, accuracy=0.7)[1],
    )
    cluster = np.arange(row_count) % min(1000, row_count // 2) if clustered else None

    def run_numpy():
        rng, cells = (
            np.random.default_rng(0),
            truth * 4 + pred * 2 + other_pred if paired else truth * 4 + pred * 2,
        )
        if clustered:
            table = np.bincount(cluster * 8 + cells, minlength=8 * (cluster.max() + 1)).reshape(
                -1, 8
            )
            resamples = rng.multinomial(
                len(table), np.ones(len(table)) / len(table), 999
            ) @ table.astype(float)
        else:
            resamples = rng.multinomial(row_count, np.bincount(cells, minlength=8) / row_count, 999)
        matrices = [resamples.reshape(-1, 2, 2, 2).sum(axis) for axis in (3, 2)[: 1 + paired]]
        scores_a, *scores_b = (
            baselines.compute_fbeta(matrix[:, 1, 1], matrix[:, :, 1].sum(1), matrix[:, 1].sum(1))
            for matrix in matrices
        )
        return np.quantile(scores_b[0] - scores_a if paired else scores_a, [0.025, 0.975])

    function = (
        partial(fbeta.compare, truth, pred, other_pred)
        if paired
        else partial(fbeta.interval, truth, pred)
    )
    return BenchmarkCase(
        name,
        lambda: function(BETA, resamples=999, seed=0, cluster=cluster)[1:3],
        {"numpy": run_numpy},
        tolerance=0.5 / row_count**0.5,
    )


_LONG = [f"https://example.org/taxonomy/animals/vertebrates/{word}" for word in WORDS]
CASE_BUILDERS = {
    "labels from -1": partial(build_numeric_case, make_container=lambda codes: codes - 1),
    "labels from 70,000": partial(build_numeric_case, make_container=lambda codes: codes + 70_000),
    "two classes, 3 and 7,000": partial(
        build_numeric_case, class_count=2, make_container=lambda codes: 3 + codes * 6997
    ),
    "int32 beside int64": partial(build_numeric_case, make_container=(np.int32, np.int64)),
    "int16": partial(build_numeric_case, make_container=np.int16),
    "float64 labels": partial(build_numeric_case, make_container=np.float64),
    "float32 labels": partial(build_numeric_case, make_container=np.float32),
    "float16 labels": partial(build_container_case, make_container=np.float16),
    "byte-swapped": partial(build_container_case, make_container=lambda codes: codes.astype(">i8")),
    "sorted, 1,000 classes": partial(build_numeric_case, class_count=1000, order=1),
    "falling, 100,000 classes": partial(build_numeric_case, class_count=100_000, order=-1),
    "10 labels, 1,000 apart": partial(
        build_numeric_case, make_container=lambda codes: codes * 1000
    ),
    "one late outlier": build_outlier_case,
    "columns of a 2-D array": partial(build_numeric_case, make_container=_make_strided_column),
    "two columns of one array": build_shared_array_case,
    "long tail, 5,000 classes": build_long_tail_case,
    "30 classes, uint8": partial(build_numeric_case, class_count=30, make_container=np.uint8),
    "200 classes, uint8": partial(build_numeric_case, class_count=200, make_container=np.uint8),
    "a million classes": partial(build_numeric_case, class_count=1_000_000),
    "one thread": partial(build_numeric_case, threads=1),
    "one thread, 1,000 classes": partial(build_numeric_case, class_count=1000, threads=1),
    "ignore=-100": partial(build_ignore_case, ignored_value=-100),
    "ignore=255, uint8": partial(build_ignore_case, ignored_value=255, dtype=np.uint8),
    "weights with ignore=": partial(build_ignore_case, ignored_value=-100, weighted=True),
    "NaN with missing='drop'": partial(
        build_ignore_case, ignored_value=np.nan, dtype=float, missing="drop"
    ),
    "float32 weights": partial(build_weighted_case, class_count=10, dtype=np.float32),
    "weights, 1,000 classes": partial(build_weighted_case, class_count=1000),
    "weights, 100,000 classes": partial(build_weighted_case, class_count=100_000),
    "weights, a million classes": partial(build_weighted_case, class_count=1_000_000),
    "weights, long tail": partial(build_long_tail_case, weighted=True),
    "list": partial(build_container_case, make_container=np.ndarray.tolist),
    "pandas": partial(build_container_case, make_container=pd.Series),
    "pandas Int64": partial(build_container_case, make_container=partial(pd.Series, dtype="Int64")),
    "Polars": partial(build_container_case, make_container=pl.Series),
    "Arrow booleans": partial(
        build_container_case, class_count=2, make_container=lambda codes: pa.array(codes > 0)
    ),
    "Arrow chunks of 100": partial(
        build_container_case,
        make_container=lambda codes: pa.chunked_array(
            [batch[0] for batch in pa.table({"x": codes}).to_batches(100)]
        ),
    ),
    "long strings, one prefix": partial(build_string_case, words=_LONG, make_container=pa.array),
    "200,000 strings, Arrow": build_many_strings_case,
    "list of strings": partial(build_string_case, words=WORDS.tolist(), make_container=list),
    "pandas str": partial(build_string_case, words=WORDS.tolist(), make_container=pd.Series),
    "StringDType": partial(
        build_string_case, words=WORDS.tolist(), make_container=lambda column: column.astype("T")
    ),
    "50,000 categories": partial(
        build_string_case, words=[f"id{i}" for i in range(50_000)], make_container=pd.Categorical
    ),
    "count, 10 classes": partial(build_matrix_case, class_count=10),
    "count, 1,000 classes": partial(build_matrix_case, class_count=1000),
    "count, 1,000 classes, weights": partial(build_matrix_case, class_count=1000, weighted=True),
    "report": build_report_case,
    "multilabel, by column": partial(build_multilabel_case, make_container=np.asfortranarray),
    "multilabel, int64": partial(build_multilabel_case, make_container=np.int64),
    "multilabel, samples": partial(build_multilabel_case, axis=1),
    "multilabel, weights": partial(build_multilabel_case, weighted=True),
    "multilabel, CSR": partial(build_multilabel_case, make_container=scipy.sparse.csr_array),
    "score_by, 10 groups": partial(build_slices_case, group_count=10),
    "score_by, 100 groups of 100 classes": build_class_slices_case,
    "score_by, two keys": partial(build_slices_case, group_count=1000, key_count=2),
    "score_by, a million groups": partial(build_slices_case, group_count=1_000_000),
    "best_threshold, logits": build_threshold_case,
    "best_threshold, ties": partial(build_threshold_case, transform=np.round),
    "best_threshold, piled near 0": partial(
        build_threshold_case, transform=lambda z: np.exp(20 * z - 200)
    ),
    "threshold_curve": partial(build_threshold_case, curve=True),
    "interval": build_bootstrap_case,
    "interval, clusters": partial(build_bootstrap_case, clustered=True),
    "compare": partial(build_bootstrap_case, paired=True),
}
CASES = [
    (f"{workload}, {size}", partial(build_case, row_count=row_count))
    for size, row_count in [("100", 100), ("10k", 10_000), ("100k", 100_000), ("10M", 10_000_000)]
    for workload, build_case in CASE_BUILDERS.items()
]
