"""Joins, the release gate, ranking, thresholds by slice and the command, against their peers."""

import subprocess
import sys
from functools import partial

import duckdb
import numpy as np
import polars as pl
from scipy.sparse import csr_array

import fbeta
import fbeta.sklearn
from baselines import BETA, compute_fbeta, generate_labels
from files import DATA_DIRECTORY, generate_table
from harness import BenchmarkCase

PANDAS_SCRIPT = """
import sys, pandas, sklearn.metrics
rows = pandas.read_csv(sys.argv[1])
print(sklearn.metrics.classification_report(rows.label, rows.prediction))
"""


def write_table(frame, name):
    frame.write_parquet(path := DATA_DIRECTORY / f"{name}.parquet")
    return path


def build_join_case(name):
    table = generate_table(10_000_000).with_columns(pl.col("id") * 7919)
    truth, pred = (
        write_table(table.select("id", column).sample(fraction=1, shuffle=True), column)
        for column in ("label", "prediction")
    )

    def run_duckdb():
        cells = duckdb.sql(
            f"select label, prediction, count(*) n from '{truth}' full join '{pred}' using (id) "
            "group by all"
        ).pl()
        return fbeta.score(
            fbeta.count(cells["label"], cells["prediction"], frequency=cells["n"]), average="macro"
        )

    def run_fbeta():
        return fbeta.score(fbeta.count_table(pred, truth=truth, on="id"), average="macro")

    return BenchmarkCase(name, run_fbeta, {"DuckDB": run_duckdb}, [], 2)


def build_gate_case(name, row_count, class_count, slice_count, target_speedup):
    """The peer draws 1,000 multinomial resamples of the cells of each slice."""
    rng, ids = np.random.default_rng(0), np.arange(row_count)
    labels, old = generate_labels(row_count, class_count)
    new = np.where(
        rng.random(row_count) < 0.2, generate_labels(row_count, class_count, seed=1)[0], old
    )
    truth = pl.DataFrame(
        {"id": ids, "label": labels, "slice": rng.integers(0, slice_count, row_count)}
    )
    old, new = (
        pl.DataFrame({"id": ids, "prediction": model}).sample(fraction=1, shuffle=True, seed=seed)
        for seed, model in enumerate([old, new])
    )

    def resample_difference(cells):
        label, *predictions, counts = (column.to_numpy() for column in cells[:, -4:])
        draws = np.vstack([counts, rng.multinomial(counts.sum(), counts / counts.sum(), 1000)])

        def sum_by_class(classes, mask=True):
            indices = (np.arange(len(classes)), classes)
            weights = np.broadcast_to(mask, len(classes)).astype(float)
            return draws @ csr_array((weights, indices), (len(classes), class_count))

        support = sum_by_class(label)
        old_scores, new_scores = (
            compute_fbeta(sum_by_class(label, label == pred), sum_by_class(pred), support)
            for pred in predictions
        )
        differences = (new_scores - old_scores)[:, support[0] > 0].mean(1)
        return differences[0], np.quantile(differences[1:], [0.05, 0.95])

    def run_polars():
        rows = truth.join(old, "id").join(new, "id")
        columns = ["label", "prediction", "prediction_right"]
        slices = rows.group_by("slice", *columns).len().sort("slice").partition_by("slice")
        parts = [rows.group_by(columns).len(), *slices * (slice_count > 1)]
        return [resample_difference(cells)[0] for cells in parts]

    def run_fbeta():
        by = "slice" if slice_count > 1 else None
        result = fbeta.compare_tables(truth, old, new, on="id", by=by, beta=BETA, average="macro")
        return result["difference"]

    return BenchmarkCase(name, run_fbeta, {"Polars, then numpy": run_polars}, [], target_speedup)


def generate_scores(row_count, positive_rate=0.1, dtype=np.float32):
    random = np.random.default_rng(0)
    truth = random.random(row_count) < positive_rate
    return truth, (1 / (1 + np.exp(1 - random.normal(2 * truth)))).astype(dtype)


def build_auc_case(name, *arguments):
    truth, scores = generate_scores(*arguments)

    def run_numpy():
        negatives, positives = np.sort(scores[~truth]), np.sort(scores[truth])
        ranks = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
        return ranks / 2 / len(negatives) / len(positives)

    return BenchmarkCase(
        name, partial(fbeta.sklearn.roc_auc_score, truth, scores), {"numpy": run_numpy}, [], 2
    )


def build_curve_case(name):
    truth, scores = generate_scores(5_000_000, dtype=np.float64)

    def run_numpy():
        order = np.argsort(scores)[::-1]
        tp = truth[order].cumsum()
        return scores[order][0], (tp / np.arange(1, len(tp) + 1))[-1], (tp / tp[-1])[-1]

    def run_fbeta():
        curve = fbeta.threshold_curve(truth, scores)
        return curve.thresholds[-1], curve.precision[0], curve.recall[0]

    return BenchmarkCase(name, run_fbeta, {"numpy": run_numpy}, [], 3)


def build_count_scores_case(name, from_file):
    truth, scores = generate_scores(10_000_000)
    path = write_table(pl.DataFrame({"label": truth, "score": scores}), "scores")

    def run_fbeta():
        counts = (
            fbeta.count_table(path, y_score="score")
            if from_file
            else fbeta.count_scores(truth, scores)
        )
        return fbeta.best_threshold(counts).score

    def run_in_memory():
        return fbeta.best_threshold(
            *(pl.read_parquet(path) if from_file else (truth, scores))
        ).score

    baselines = {"Polars, then " * from_file + "`best_threshold`": run_in_memory}
    return BenchmarkCase(name, run_fbeta, baselines, [], 1 if from_file else 0.33, tolerance=1e-4)


def build_slice_thresholds_case(name):
    truth, scores = generate_scores(10_000_000)
    frame = pl.DataFrame([truth, scores, np.random.default_rng(1).integers(0, 200, len(truth))])

    def run_polars():
        return sorted(
            fbeta.best_threshold(*part[:, :2]).score for part in frame.partition_by("column_2")
        )

    def run_fbeta():
        return sorted(
            best.score for best in fbeta.best_threshold(*frame[:, :2], by=frame[:, 2]).values()
        )

    return BenchmarkCase(name, run_fbeta, {"Polars, then `best_threshold`": run_polars}, [], 2)


def build_command_case(name):
    generate_table(1000).write_csv(path := DATA_DIRECTORY / "small.csv")

    def run_python(*arguments):
        return subprocess.run(
            [sys.executable, *arguments, path], capture_output=True, check=True
        ).returncode

    baselines = {"pandas and scikit-learn": partial(run_python, "-c", PANDAS_SCRIPT)}
    return BenchmarkCase(name, partial(run_python, "-m", "fbeta", "report"), baselines, [], 5)


CASES = [
    ("join of two shuffled Parquet files, 10M rows", build_join_case),
    (
        "`compare_tables`, 1M rows, 17 classes, 30 slices",
        lambda name: build_gate_case(name, 1_000_000, 17, 30, 3),
    ),
    (
        "`compare_tables`, 200,000 rows, 20,000 classes",
        lambda name: build_gate_case(name, 200_000, 20_000, 1, 3),
    ),
    ("`fbeta report`, 1,000 rows, whole process", build_command_case),
    ("`roc_auc_score`, 1M float32, 10% positive", lambda name: build_auc_case(name, 1_000_000)),
    ("`roc_auc_score`, 10M float32, 10% positive", lambda name: build_auc_case(name, 10_000_000)),
    (
        "`roc_auc_score`, 10M float64, 50% positive",
        lambda name: build_auc_case(name, 10_000_000, 0.5, np.float64),
    ),
    ("`threshold_curve`, 5M float64", build_curve_case),
    ("`count_scores`, 10M", partial(build_count_scores_case, from_file=False)),
    ("best threshold from Parquet, 10M", partial(build_count_scores_case, from_file=True)),
    ("best threshold of 200 slices, 10M", build_slice_thresholds_case),
]
