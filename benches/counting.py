"""Benchmarks of label counting, each with a target speedup."""

from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import rapidstats
import river.metrics
import scipy.sparse
from sklearn.metrics import fbeta_score, precision_recall_curve

import baselines
import fbeta
import fbeta.online
from baselines import BETA, generate_labels
from harness import BenchmarkCase

ROW_COUNT = 20_000_000
MEMORY_BOUND = float("inf")  # a target that only a memory-bound call meets
WORDS = np.array(
    [
        "cat",
        "dog",
        "horse",
        "sheep",
        "airplane",
        "automobile",
        "bird",
        "deer",
        "frog",
        "ship",
        "truck",
        "bicycle",
        "motorcycle",
        "traffic_light",
        "fire_hydrant",
        "stop_sign",
        "parking_meter",
        "bench",
        "elephant",
        "bear",
    ]
)


def build_macro_case(name, truth, pred, baseline_calls, target_speedup, buffers=(), weight=None):
    def run_sklearn():
        return fbeta_score(truth, pred, beta=BETA, average="macro", sample_weight=weight)

    def run_fbeta():
        return fbeta.score(truth, pred, BETA, average="macro", sample_weight=weight)

    sklearn_baseline = (
        {"scikit-learn": run_sklearn} if isinstance(truth, (np.ndarray, pd.Series)) else {}
    )
    return BenchmarkCase(
        name, run_fbeta, sklearn_baseline | baseline_calls, list(buffers), target_speedup
    )


def build_integer_case(
    name,
    class_count,
    target_speedup,
    generate=None,
    dtype=np.int64,
    row_count=ROW_COUNT,
    weighted=False,
):
    truth, pred = generate() if generate else generate_labels(row_count, class_count, dtype)
    weight = np.random.default_rng(1).random(row_count) if weighted else None
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(truth, pred, class_count, weight),
        "numba": lambda: baselines.score_macro_numba(truth, pred, class_count, weight),
    }
    buffers = [truth, pred, weight][: 2 + weighted] if row_count > 100_000 else []
    case = build_macro_case(name, truth, pred, baseline_calls, target_speedup, buffers, weight)
    if buffers:
        case.extra_baselines["threaded numba"] = lambda: baselines.score_macro_threaded(
            truth, pred, class_count, weight
        )
    return case


def generate_skewed_labels():
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(ROW_COUNT) < 0.97, 0, rng.integers(1, 10, ROW_COUNT))
    return truth, np.where(rng.random(ROW_COUNT) < 0.99, truth, rng.integers(0, 10, ROW_COUNT))


def generate_masks():
    truth, pred = (np.repeat(runs, 100) for runs in generate_labels(ROW_COUNT // 100, 20, np.uint8))
    return truth, np.roll(pred, 3)


def score_grouped_counts(truth, pred, row_counts):
    unique_labels, codes = np.unique(np.concatenate([truth, pred]), return_inverse=True)
    return baselines.score_macro_numpy(
        *codes.reshape(2, -1), len(unique_labels), np.asarray(row_counts, float)
    )


def make_group_by_baselines(truth, pred):
    frame, table = pl.DataFrame({"t": truth, "p": pred}), pa.table({"t": truth, "p": pred})
    relation = duckdb.from_arrow(table)

    def run_polars():
        return score_grouped_counts(
            *(column.to_numpy() for column in frame.group_by("t", "p").len())
        )

    def run_duckdb():
        return score_grouped_counts(*relation.aggregate("t, p, count(*)").fetchnumpy().values())

    return {"Polars": run_polars, "DuckDB": run_duckdb}


def build_scattered_ids_case(name):
    ids = np.random.default_rng(2).integers(-(2**63), 2**63, 1000)
    truth, pred = (ids[codes] for codes in generate_labels(5_000_000, 1000))

    def run_duckdb():
        query = "select t, p, count(*) from table_ group by all"
        return score_grouped_counts(*duckdb.sql(query).fetchnumpy().values())

    duckdb.register("table_", pa.table({"t": truth, "p": pred}))
    return build_macro_case(
        name,
        truth,
        pred,
        {"DuckDB": run_duckdb, "pandas": partial(score_factorized, truth, pred)},
        5,
        [truth, pred],
    )


def score_factorized(truth, pred):
    codes, unique_labels = pd.factorize(np.concatenate([truth, pred]))
    return baselines.score_macro_numpy(*codes.reshape(2, -1), len(unique_labels))


def build_string_case(name, make_container, target_speedup):
    truth, pred = (WORDS[codes] for codes in generate_labels(2_000_000, len(WORDS)))
    if make_container in (pa.array, pl.Series):
        return build_macro_case(
            name,
            make_container(truth.tolist()),
            make_container(pred.tolist()),
            make_group_by_baselines(truth.tolist(), pred.tolist()),
            target_speedup,
        )
    truth, pred = truth.astype(make_container), pred.astype(make_container)
    return build_macro_case(
        name,
        truth,
        pred,
        {"pandas": partial(score_factorized, truth, pred)},
        target_speedup,
        [truth, pred] if make_container is str else [],
    )


def build_categorical_case(name):
    codes = generate_labels(2_000_000, len(WORDS), np.int8)
    truth, pred = (pd.Series(pd.Categorical.from_codes(column, WORDS)) for column in codes)
    return build_macro_case(
        name,
        truth,
        pred,
        {
            "numpy": lambda: baselines.score_macro_numpy(
                truth.array.codes, pred.array.codes, len(WORDS)
            )
        },
        8,
    )


def build_multilabel_case(name, truth, pred, baseline_calls, target_speedup, buffers=()):
    baseline_calls["scikit-learn"] = lambda: fbeta_score(truth, pred, beta=BETA, average="macro")
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth, pred, BETA, average="macro", multilabel=True),
        baseline_calls,
        list(buffers),
        target_speedup,
    )


def build_dense_case(name):
    rng = np.random.default_rng(0)
    truth = rng.random((400_000, 100)) < 0.1
    pred = truth ^ (rng.random(truth.shape) < 0.03)
    return build_multilabel_case(
        name,
        truth,
        pred,
        {
            "numpy": lambda: baselines.compute_macro_fbeta(
                (truth & pred).sum(0), pred.sum(0), truth.sum(0)
            )
        },
        18,
        [truth, pred],
    )


def build_sparse_case(name):
    row_indices = np.random.default_rng(1).integers(0, 1_000_000, 5_000_000)
    ones = np.ones(len(row_indices), bool)
    truth, pred = (
        scipy.sparse.csr_array((ones, (row_indices, columns)))
        for columns in generate_labels(len(row_indices), 40_000, np.int32)
    )

    def run_scipy():
        return baselines.compute_macro_fbeta(
            *(
                np.bincount(matrix.indices, minlength=40_000)
                for matrix in (truth.multiply(pred), pred, truth)
            )
        )

    return build_multilabel_case(name, truth, pred, {"scipy": run_scipy}, 3.5)


def build_online_case(
    name, metric, class_count, target_speedup, get_after_update=False, use_strings=False
):
    columns = generate_labels(20_000, class_count, bool if class_count == 2 else np.int64)
    samples = list(
        zip(
            *(
                (WORDS.astype(object)[codes] if use_strings else codes).tolist()
                for codes in columns
            ),
            strict=True,
        )
    )

    def run_stream(library):
        scorer = getattr(library, metric)(BETA)
        if get_after_update:
            for truth, pred in samples:
                scorer.update(truth, pred)
                scorer.get()
        else:
            for truth, pred in samples:
                scorer.update(truth, pred)
        return scorer.get()

    return BenchmarkCase(
        name,
        partial(run_stream, fbeta.online),
        {"River": partial(run_stream, river.metrics)},
        [],
        target_speedup,
        operation_count=len(samples),
    )


def build_update_many_case(name):
    truth, pred = generate_labels(ROW_COUNT, 10)

    def run_fbeta():
        metric = fbeta.online.MacroFBeta(BETA)
        metric.update_many(truth, pred)
        return metric.get()

    return BenchmarkCase(
        name,
        run_fbeta,
        {"fbeta.count": lambda: fbeta.score(fbeta.count(truth, pred), BETA, average="macro")},
        [truth, pred],
    )


def build_slices_case(name):
    truth, pred = generate_labels(5_000_000, 10)
    by = np.random.default_rng(1).integers(0, 1000, len(truth))

    def run_numpy():
        matrices = np.bincount((by * 10 + truth) * 10 + pred, minlength=100_000).reshape(
            1000, 10, 10
        )
        return baselines.compute_fbeta(
            matrices.diagonal(0, 1, 2), matrices.sum(1), matrices.sum(2)
        ).mean(1)

    return BenchmarkCase(
        name,
        lambda: list(fbeta.score_by(truth, pred, by, BETA, average="macro").values()),
        {"numpy": run_numpy},
        [truth, pred, by],
        3,
    )


def compute_candidate_thresholds(truth, scores):
    """Return the distinct scores of positive rows, which include the optimum, and their F-beta."""
    all_scores, positive_scores = np.sort(scores), np.sort(scores[truth == 1])
    first_indices = np.flatnonzero(np.r_[True, positive_scores[1:] != positive_scores[:-1]])
    predicted = len(all_scores) - np.searchsorted(all_scores, positive_scores[first_indices])
    return positive_scores[first_indices], baselines.compute_fbeta(
        len(positive_scores) - first_indices, predicted, len(positive_scores)
    )


def build_threshold_case(name):
    rng = np.random.default_rng(0)
    truth = (rng.random(5_000_000) < 0.2).astype(np.int64)
    scores = (1 / (1 + np.exp(-rng.normal(2.0 * truth - 1.5)))).astype(np.float32)

    def run_sklearn():
        precision, recall, _ = precision_recall_curve(truth, scores)
        return baselines.compute_fbeta(precision * recall, recall, precision).max()

    baseline_calls = {
        "scikit-learn": run_sklearn,
        "numpy": lambda: compute_candidate_thresholds(truth, scores)[1].max(),
    }
    return BenchmarkCase(
        name,
        lambda: fbeta.best_threshold(truth, scores, BETA).score,
        baseline_calls,
        [truth, scores],
        10,
    )


def build_interval_case(name):
    truth, pred = generate_labels(200_000, 2, bool)

    def run_rapidstats():
        low, _, high = (
            rapidstats.Bootstrap(1000, seed=0).confusion_matrix(truth, pred, beta=BETA).fbeta
        )
        return low, high

    return BenchmarkCase(
        name,
        lambda: fbeta.interval(truth, pred, BETA, resamples=1000, seed=0)[1:],
        {"rapidstats": run_rapidstats},
        [],
        500,
        tolerance=1e-3,
    )


CASES = [
    ("binary, int64", partial(build_integer_case, class_count=2, target_speedup=MEMORY_BOUND)),
    ("binary, bool", partial(build_integer_case, class_count=2, dtype=bool, target_speedup=5)),
    ("10 classes, int64", partial(build_integer_case, class_count=10, target_speedup=MEMORY_BOUND)),
    (
        "10 classes, 97% one class",
        partial(
            build_integer_case,
            class_count=10,
            generate=generate_skewed_labels,
            target_speedup=MEMORY_BOUND,
        ),
    ),
    (
        "10 classes, uint8",
        partial(build_integer_case, class_count=10, dtype=np.uint8, target_speedup=3.5),
    ),
    ("1,000 classes", partial(build_integer_case, class_count=1000, target_speedup=MEMORY_BOUND)),
    ("100,000 classes", partial(build_integer_case, class_count=100_000, target_speedup=4)),
    (
        "uint8 masks, 20 classes, runs of 100",
        partial(build_integer_case, class_count=20, generate=generate_masks, target_speedup=8),
    ),
    (
        "10 classes, float64 weights",
        partial(build_integer_case, class_count=10, weighted=True, target_speedup=MEMORY_BOUND),
    ),
    ("1,000 scattered 64-bit ids, 5M", build_scattered_ids_case),
    ("100 rows", partial(build_integer_case, class_count=10, row_count=100, target_speedup=4)),
    ("4,000 rows", partial(build_integer_case, class_count=10, row_count=4000, target_speedup=3)),
    (
        "20 strings, Arrow, 2M",
        partial(build_string_case, make_container=pa.array, target_speedup=3),
    ),
    (
        "20 strings, Polars, 2M",
        partial(build_string_case, make_container=pl.Series, target_speedup=3),
    ),
    ("20 strings, numpy U, 2M", partial(build_string_case, make_container=str, target_speedup=18)),
    (
        "20 strings, object array, 2M",
        partial(build_string_case, make_container=object, target_speedup=4),
    ),
    ("20 strings, pandas categorical, 2M", build_categorical_case),
    ("multilabel, dense bool, 400k x 100", build_dense_case),
    ("multilabel, CSR, 1M x 40k, 5 a row", build_sparse_case),
    (
        "online, binary update",
        partial(build_online_case, metric="FBeta", class_count=2, target_speedup=6),
    ),
    (
        "online, 10 classes, update",
        partial(build_online_case, metric="MacroFBeta", class_count=10, target_speedup=4),
    ),
    (
        "online, 10 strings, update",
        partial(
            build_online_case,
            metric="MacroFBeta",
            class_count=10,
            target_speedup=4,
            use_strings=True,
        ),
    ),
    (
        "online, 10 classes, update and get",
        partial(
            build_online_case,
            metric="MacroFBeta",
            class_count=10,
            target_speedup=35,
            get_after_update=True,
        ),
    ),
    ("online, update_many", build_update_many_case),
    ("1,000 slices, 10 classes, 5M", build_slices_case),
    ("best threshold, float32, 5M", build_threshold_case),
    ("interval, 1,000 resamples, 200k", build_interval_case),
]
