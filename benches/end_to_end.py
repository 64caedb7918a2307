"""End-to-end benchmarks, from raw input to final score, each with a target speedup."""

import atexit
import collections
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import duckdb
import numba
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import seqeval.metrics
import sklearn.metrics
import torch
from sklearn.preprocessing import MultiLabelBinarizer

import baselines
import fbeta
import fbeta.seqeval
import fbeta.sklearn
from baselines import BETA, generate_labels, sum_over_shards
from counting import WORDS, score_grouped_counts
from harness import BenchmarkCase

MACRO = {"beta": BETA, "average": "macro"}


def generate_logits(row_count, class_count, seed=0):
    truth, pred = generate_labels(row_count, class_count, seed=seed)
    logits = np.random.default_rng(seed).standard_normal((row_count, class_count), np.float32)
    logits[np.arange(row_count), pred] += 3
    return truth, logits


@numba.njit(nogil=True)
def _count_argmax_sums(truth, logits, class_count):
    sums = np.zeros((3, class_count), np.int64)
    for row in range(len(truth)):
        best_class, max_logit = 0, logits[row, 0]
        for class_index in range(1, class_count):
            if logits[row, class_index] > max_logit:
                best_class, max_logit = class_index, logits[row, class_index]
        sums[0, best_class] += best_class == truth[row]
        sums[1, best_class] += 1
        sums[2, truth[row]] += 1
    return sums


def build_logits_case(name, row_count, class_count, target_speedup):
    truth, scores = generate_logits(row_count, class_count)
    tensor = torch.from_numpy(scores)
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(truth, scores.argmax(1), class_count),
        "threaded numba": lambda: baselines.compute_macro_fbeta(
            *sum_over_shards(_count_argmax_sums, [truth, scores], class_count)
        ),
        "torch": lambda: baselines.score_macro_numpy(truth, tensor.argmax(1).numpy(), class_count),
    }
    fbeta_call = partial(fbeta.score, truth, fbeta.argmax(scores), **MACRO)
    return BenchmarkCase(name, fbeta_call, baseline_calls, [truth, scores], target_speedup)


def build_half_precision_case(name, dtype):
    truth, scores = generate_logits(5_000_000, 10)
    tensor = torch.from_numpy(scores).to(dtype)
    return BenchmarkCase(
        name,
        lambda: fbeta.score(truth, fbeta.argmax(tensor), **MACRO),
        {"torch": lambda: baselines.score_macro_numpy(truth, tensor.argmax(1).numpy(), 10)},
        [truth, tensor.view(torch.int16).numpy()],
        10,
    )


@numba.njit(nogil=True)
def _count_segmentation_matrix(masks, logits):
    matrix = np.zeros((logits.shape[1], logits.shape[1]), np.int64)
    for image in range(len(masks)):
        for image_row in range(masks.shape[1]):
            max_logit, best_class = (
                logits[image, 0, image_row].copy(),
                np.zeros(masks.shape[2], np.int32),
            )
            for plane in range(1, logits.shape[1]):
                values = logits[image, plane, image_row]
                for pixel in range(len(best_class)):
                    best_class[pixel] = (
                        plane if values[pixel] > max_logit[pixel] else best_class[pixel]
                    )
                    max_logit[pixel] = max(max_logit[pixel], values[pixel])
            for pixel in range(len(best_class)):
                matrix[masks[image, image_row, pixel], best_class[pixel]] += 1
    return matrix


def build_segmentation_case(name):
    truth, scores = generate_logits(8 * 512 * 512, 19)
    masks = truth.astype(np.uint8).reshape(8, 512, 512)
    scores = np.ascontiguousarray(scores.reshape(8, 512, 512, 19).transpose(0, 3, 1, 2))
    tensor = torch.from_numpy(scores)
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(truth, scores.argmax(1).ravel(), 19),
        "threaded numba": lambda: baselines.score_confusion_matrix(
            sum_over_shards(_count_segmentation_matrix, [masks, scores])
        ),
        "torch": lambda: baselines.score_macro_numpy(
            truth, tensor.max(1).indices.numpy().ravel(), 19
        ),
    }
    fbeta_call = partial(fbeta.score, masks, fbeta.argmax(scores, axis=1), **MACRO)
    return BenchmarkCase(name, fbeta_call, baseline_calls, [masks, scores], 2)


def build_threshold_case(name):
    scores = np.random.default_rng(0).random(21_000_000, np.float32)
    truth = scores + np.random.default_rng(1).random(len(scores), np.float32) > 1
    baseline_calls = {
        "numpy": lambda: baselines.score_macro_numpy(truth, scores >= 0.5, 2),
        "numpy, then fbeta": lambda: fbeta.score(truth, scores >= 0.5, **MACRO),
    }
    fbeta_call = partial(fbeta.score, truth, fbeta.at_least(scores, 0.5), **MACRO)
    return BenchmarkCase(name, fbeta_call, baseline_calls, [truth, scores], 2)


def generate_multilabel_scores():
    rng = np.random.default_rng(0)
    scores = rng.random((400_000, 100), np.float32)
    return scores + rng.random(scores.shape, np.float32) > 1.7, scores


def score_indicators(truth, pred):
    return baselines.compute_macro_fbeta((truth & pred).sum(0), pred.sum(0), truth.sum(0))


def build_label_thresholds_case(name):
    (truth, scores), thresholds = (
        generate_multilabel_scores(),
        np.linspace(0.7, 0.95, 100, dtype=np.float32),
    )
    baseline_calls = {
        "numpy": lambda: score_indicators(truth, scores >= thresholds),
        "numpy, then fbeta": lambda: fbeta.score(
            truth, scores >= thresholds, multilabel=True, **MACRO
        ),
    }
    fbeta_call = partial(fbeta.score, truth, fbeta.at_least(scores, thresholds), **MACRO)
    return BenchmarkCase(name, fbeta_call, baseline_calls, [truth, scores], 4)


def build_top_five_case(name):
    truth, scores = generate_multilabel_scores()

    def score_top_indices(indices):
        pred = np.zeros_like(truth)
        np.put_along_axis(pred, indices, True, 1)
        return fbeta.score(truth, pred, multilabel=True, **MACRO)

    baseline_calls = {
        "numpy, then fbeta": lambda: score_top_indices(np.argpartition(scores, -5, 1)[:, -5:]),
        "torch, then fbeta": lambda: score_top_indices(
            torch.from_numpy(scores).topk(5).indices.numpy()
        ),
    }
    fbeta_call = partial(fbeta.score, truth, fbeta.top_k(scores, 5), **MACRO)
    return BenchmarkCase(name, fbeta_call, baseline_calls, [truth, scores], 6, tolerance=1e-5)


def generate_tag_rows(row_count=300_000, tag_count=3000):
    rng = np.random.default_rng(0)
    names = np.array([f"topic/{index}" for index in range(tag_count)], object)
    ends = np.cumsum(rng.integers(1, 9, row_count))
    return [
        [list(dict.fromkeys(row)) for row in np.split(names[codes], ends[:-1])]
        for codes in generate_labels(ends[-1], tag_count)
    ]


def build_arrow_tags_case(name):
    truth, pred = map(pa.array, generate_tag_rows())
    frame = pl.DataFrame({"t": truth, "p": pred})

    def run_polars():
        columns = pl.col("t").list.set_intersection("p"), pl.col("p"), pl.col("t")
        counts = [frame.select(column.explode().alias("tag")).drop_nulls() for column in columns]
        counts = [dict(tags.group_by("tag").len().iter_rows()) for tags in counts]
        return score_counters(*counts)

    def run_fbeta():
        return fbeta.score(fbeta.label_sets(truth), fbeta.label_sets(pred), **MACRO)

    return BenchmarkCase(name, run_fbeta, {"Polars": run_polars}, [], 4)


def score_counters(tp, predicted, support):
    tags = predicted.keys() | support.keys()
    return baselines.compute_macro_fbeta(
        *(np.array([counter.get(tag, 0) for tag in tags]) for counter in (tp, predicted, support))
    )


def build_list_tags_case(name):
    truth, pred = generate_tag_rows()

    def run_binarizer():
        fitted = MultiLabelBinarizer(sparse_output=True).fit(truth + pred)
        return fbeta.score(fitted.transform(truth), fitted.transform(pred), **MACRO)

    def run_sets():
        true_positives = map(set.intersection, map(set, truth), pred, strict=True)
        return score_counters(
            *(
                collections.Counter(tag for row in column for tag in row)
                for column in (true_positives, pred, truth)
            )
        )

    def run_fbeta():
        return fbeta.score(fbeta.label_sets(truth), fbeta.label_sets(pred), **MACRO)

    return BenchmarkCase(
        name, run_fbeta, {"MultiLabelBinarizer, then fbeta": run_binarizer, "sets": run_sets}, [], 4
    )


TAGS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "ORG", "LOC", "MISC") for prefix in "BI")]


def generate_tag_ids(sentence_count, length):
    """Return true and predicted tag ids, with a one- or two-token entity about every 8 tokens."""
    rng, size = np.random.default_rng(0), (sentence_count, length)
    truth = np.where(rng.random(size) < 0.12, 1 + 2 * rng.integers(0, 4, size), 0)
    is_continued = (truth[:, :-1] > 0) & (rng.random(size)[:, 1:] < 0.5)
    truth[:, 1:] = np.where(is_continued, truth[:, :-1] + 1, truth[:, 1:])
    return truth, np.where(rng.random(size) < 0.97, truth, rng.integers(0, 9, size))


def build_entities_case(name):
    truth, pred = (np.array(TAGS, object)[ids].tolist() for ids in generate_tag_ids(40_000, 25))
    baseline_calls = {"seqeval": lambda: seqeval.metrics.f1_score(truth, pred)}
    return BenchmarkCase(name, lambda: fbeta.seqeval.f1_score(truth, pred), baseline_calls, [], 100)


@numba.njit(nogil=True)
def _count_entity_sums(truth, pred):
    sums = np.zeros(3, np.int64)
    for row in range(len(truth)):
        open_true_type, open_pred_type, matching = -1, -1, False
        for token_index in range(truth.shape[1]):
            true_tag, pred_tag = truth[row, token_index], pred[row, token_index]
            if true_tag == -100:
                continue
            true_type, pred_type = (true_tag - 1) // 2, (pred_tag - 1) // 2
            true_continues = true_tag > 0 and true_tag % 2 == 0 and true_type == open_true_type
            pred_continues = pred_tag > 0 and pred_tag % 2 == 0 and pred_type == open_pred_type
            sums[0] += matching and not true_continues and not pred_continues
            true_starts, pred_starts = (
                true_tag > 0 and not true_continues,
                pred_tag > 0 and not pred_continues,
            )
            matching = (matching and true_continues and pred_continues) or (
                true_starts and pred_starts and true_type == pred_type
            )
            sums[1] += pred_starts
            sums[2] += true_starts
            open_true_type, open_pred_type = true_type, pred_type
        sums[0] += matching
    return sums


def build_padded_entities_case(name):
    truth, pred = generate_tag_ids(80_000, 128)
    truth[np.arange(128) >= np.random.default_rng(1).integers(20, 128, (len(truth), 1))] = -100

    def run_fbeta():
        columns = (fbeta.spans(ids, classes=TAGS) for ids in (truth, pred))
        return fbeta.score(*columns, BETA, average="micro", ignore=-100)

    baseline_calls = {"numba": lambda: baselines.compute_fbeta(*_count_entity_sums(truth, pred))}
    return BenchmarkCase(name, run_fbeta, baseline_calls, [truth, pred], 2)


@cache
def write_parquet_dataset(row_count=50_000_000):
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    for file_index in range(10):
        truth, pred = generate_labels(row_count // 10, len(WORDS), seed=file_index)
        rng = np.random.default_rng(file_index)
        columns = {
            "label": pa.array(WORDS).take(truth),
            "prediction": pa.array(WORDS).take(pred),
            "t": truth,
            "p": pred,
            "day": np.datetime64("2027-01-01")
            + np.sort(rng.integers(0, 3, len(pred)))
            + 3 * file_index,
            "country": pa.array([f"C{n}" for n in range(40)]).take(rng.integers(0, 40, len(pred))),
        }
        pq.write_table(pa.table(columns), directory / f"{file_index}.parquet")
    return str(directory / "*.parquet")


def make_engine_baselines(truth, pred):
    def run_duckdb():
        cells = duckdb.read_parquet(write_parquet_dataset()).aggregate(f"{truth}, {pred}, count(*)")
        return score_grouped_counts(*cells.fetchnumpy().values())

    def run_polars():
        cells = pl.scan_parquet(write_parquet_dataset()).group_by(truth, pred).len().collect()
        return score_grouped_counts(*(column.to_numpy() for column in cells))

    return {"DuckDB": run_duckdb, "Polars": run_polars}


def build_parquet_case(name, columns, target_speedup):
    def run_fbeta():
        return fbeta.score(fbeta.count_table(write_parquet_dataset(), *columns), **MACRO)

    return BenchmarkCase(name, run_fbeta, make_engine_baselines(*columns), [], target_speedup)


def build_query_case(name, engine, scan):
    def run_fbeta():
        return fbeta.score(fbeta.count_table(scan(write_parquet_dataset())), **MACRO)

    return BenchmarkCase(
        name, run_fbeta, {engine: make_engine_baselines("label", "prediction")[engine]}, [], 0.9
    )


def compute_slice_scores(cells, keys, truth, pred):
    """Return each slice's macro F-beta in key order, from the Polars frame ``cells``."""
    true_positives = pl.col("len").filter(pl.col(truth) == pl.col(pred)).sum().alias("tp")
    support = cells.group_by(*keys, c=truth).agg(true_positives, support=pl.col("len").sum())
    predicted = cells.group_by(*keys, c=pred).agg(predicted=pl.col("len").sum())
    sums = support.join(predicted, [*keys, "c"], "full", coalesce=True).fill_null(0)
    score = (1 + BETA**2) * pl.col("tp") / (BETA**2 * pl.col("support") + pl.col("predicted"))
    return sums.group_by(keys).agg(score.mean()).sort(keys).to_pandas().iloc[:, -1]


def build_parquet_slices_case(name):
    keys, columns = ["day", "country"], ["label", "prediction"]

    def run_duckdb():
        cells = duckdb.read_parquet(write_parquet_dataset()).aggregate(
            f"{', '.join(keys + columns)}, count(*) len"
        )
        return compute_slice_scores(cells.pl(), keys, *columns)

    def run_polars():
        cells = pl.scan_parquet(write_parquet_dataset()).group_by(keys + columns).len().collect()
        return compute_slice_scores(cells, keys, *columns)

    def run_fbeta():
        return fbeta.count_table(write_parquet_dataset(), by=keys).report(**MACRO).to_pandas().fbeta

    return BenchmarkCase(name, run_fbeta, {"DuckDB": run_duckdb, "Polars": run_polars}, [], 1.5)


def build_many_slices_case(name):
    truth, pred = generate_labels(5_000_000, 10)
    by = np.random.default_rng(1).integers(0, 100_000, len(truth))
    frame = pl.DataFrame({"by": by, "t": truth, "p": pred})
    return BenchmarkCase(
        name,
        lambda: fbeta.count_by(truth, pred, by).report(**MACRO).to_pandas().fbeta,
        {
            "Polars": lambda: compute_slice_scores(
                frame.group_by("by", "t", "p").len(), ["by"], "t", "p"
            )
        },
        [],
        4,
    )


def build_date_slices_case(name):
    truth, pred = generate_labels(20_000_000, 10)
    days = np.datetime64("2027-01-01") + np.random.default_rng(1).integers(0, 365, len(truth))

    def score_slices(keys):
        return fbeta.count_by(truth, pred, keys).per_class(BETA)

    return BenchmarkCase(
        name,
        partial(score_slices, days),
        {"as integers": partial(score_slices, days.view("i8"))},
        [],
        0.8,
    )


def build_weighted_interval_case(name):
    (truth, pred), rng = generate_labels(200_000, 2), np.random.default_rng(0)
    cells, weight = 2 * truth + pred, rng.random(len(truth))

    def run_numpy():
        resamples = (rng.integers(0, len(cells), len(cells)) for _ in range(9999))
        _, fp, fn, tp = np.array(
            [np.bincount(cells[indices], weight[indices], 4) for indices in resamples]
        ).T
        return np.quantile(baselines.compute_fbeta(tp, tp + fp, tp + fn), [0.025, 0.975])

    def run_fbeta():
        return fbeta.interval(truth, pred, BETA, sample_weight=weight, seed=0)[1:]

    return BenchmarkCase(name, run_fbeta, {"numpy": run_numpy}, [], 200, tolerance=1e-3)


def build_sklearn_metrics_case(name):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 1_000_000)
    scores = 1 / (1 + np.exp(-rng.normal(2.0 * truth - 1)))
    pred = (scores >= 0.5).astype(int)

    def run_metrics(metrics):
        names = "accuracy_score", "precision_score", "recall_score", "f1_score"
        label_metrics = [getattr(metrics, name)(truth, pred) for name in names]
        return [*label_metrics, metrics.roc_auc_score(truth, scores)]

    baseline_calls = {"scikit-learn": partial(run_metrics, sklearn.metrics)}
    return BenchmarkCase(name, partial(run_metrics, fbeta.sklearn), baseline_calls, [], 20)


CASES = [
    (
        "logits, 10M x 2",
        partial(build_logits_case, row_count=10_000_000, class_count=2, target_speedup=2),
    ),
    (
        "logits, 5M x 10",
        partial(build_logits_case, row_count=5_000_000, class_count=10, target_speedup=2),
    ),
    (
        "logits, 500k x 100",
        partial(build_logits_case, row_count=500_000, class_count=100, target_speedup=3),
    ),
    (
        "logits, 60k x 1,000",
        partial(build_logits_case, row_count=60_000, class_count=1000, target_speedup=3),
    ),
    ("float16 logits, 5M x 10", partial(build_half_precision_case, dtype=torch.float16)),
    ("bfloat16 logits, 5M x 10", partial(build_half_precision_case, dtype=torch.bfloat16)),
    ("segmentation logits, 8 x 19 x 512 x 512", build_segmentation_case),
    ("probabilities at a threshold, 21M", build_threshold_case),
    ("a threshold for each label, 400k x 100", build_label_thresholds_case),
    ("top 5 of 400k x 100", build_top_five_case),
    ("tag sets, 300k rows, Arrow", build_arrow_tags_case),
    ("tag sets, 300k rows, lists", build_list_tags_case),
    ("entities, 1M tokens, lists", build_entities_case),
    ("entities, 10M padded ids", build_padded_entities_case),
    (
        "Parquet, 50M, text labels",
        partial(build_parquet_case, columns=["label", "prediction"], target_speedup=2),
    ),
    (
        "Parquet, 50M, integer labels",
        partial(build_parquet_case, columns=["t", "p"], target_speedup=1.5),
    ),
    ("Parquet, 50M, by day and country", build_parquet_slices_case),
    ("a DuckDB query, 50M", partial(build_query_case, engine="DuckDB", scan=duckdb.read_parquet)),
    ("a lazy Polars query, 50M", partial(build_query_case, engine="Polars", scan=pl.scan_parquet)),
    ("100,000 slices of 5M, to a frame", build_many_slices_case),
    ("slices by date, 20M", build_date_slices_case),
    ("weighted interval, 200k", build_weighted_interval_case),
    ("accuracy, precision, recall, F1 and AUC, 1M", build_sklearn_metrics_case),
]
