"""Loops of batches and many groups, against ``np.add.at``, numpy and Polars."""

from collections import Counter
from functools import partial
from operator import itemgetter

import numpy as np
import polars as pl

import fbeta
from baselines import BETA, compute_fbeta, compute_macro_fbeta, generate_labels
from files import DATA_DIRECTORY, POLARS_SCANS, WRITERS, generate_table
from harness import BenchmarkCase


def split_batches(batch_size, *columns):
    starts = range(0, len(columns[0]), batch_size)
    return [[column[start : start + batch_size] for column in columns] for start in starts]


def build_update_case(name, class_count, batch_size, batch_count=400):
    batches = split_batches(batch_size, *generate_labels(batch_size * batch_count, class_count))

    def run_numpy():
        true_positives, predicted, support = np.zeros((3, class_count), np.int64)
        for truth, pred in batches:
            np.add.at(true_positives, truth[truth == pred], 1)
            np.add.at(predicted, pred, 1)
            np.add.at(support, truth, 1)
        return compute_macro_fbeta(true_positives, predicted, support)

    def run_fbeta():
        matrix = fbeta.ConfusionMatrix()
        for truth, pred in batches:
            matrix.update(truth, pred)
        return fbeta.score(matrix, beta=BETA, average="macro")

    return BenchmarkCase(name, run_fbeta, {"`np.add.at`": run_numpy}, [], 2)


def build_slices_update_case(name, class_count=12, slice_count=300, batch_size=2048):
    truth, pred = generate_labels(400 * batch_size, class_count)
    keys = np.random.default_rng(1).integers(0, slice_count, len(truth))
    batches = split_batches(batch_size, truth, pred, keys)

    def run_numpy():
        table = np.zeros((slice_count, class_count, class_count), np.int64)
        for truth, pred, keys in batches:
            np.add.at(table, (keys, truth, pred), 1)
        return compute_fbeta(table.diagonal(0, 1, 2), table.sum(1), table.sum(2)).mean(1)

    def run_fbeta():
        slices = fbeta.Slices()
        for batch in batches:
            slices.update(*batch)
        return slices.report(beta=BETA, average="macro")["fbeta"]

    return BenchmarkCase(name, run_fbeta, {"`np.add.at`": run_numpy}, [], 1)


def build_score_update_case(name, batch_size=2048, batch_count=500):
    table = generate_table(batch_size * batch_count)
    batches = split_batches(batch_size, table["positive"].to_numpy(), table["score"].to_numpy())

    def run_numpy():
        truth, scores = map(np.concatenate, zip(*batches, strict=True))
        positives, negatives = np.sort(scores[truth == 1]), np.sort(scores[truth == 0])
        ranks = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
        return ranks.sum() / (2 * len(positives) * len(negatives))

    def run_fbeta():
        counts = fbeta.ScoreCounts()
        for truth, scores in batches:
            counts.update(truth, scores)
        return counts.compute_roc_auc()

    return BenchmarkCase(name, run_fbeta, {"numpy, all rows": run_numpy}, [], 1, tolerance=1e-4)


def write_grouped_table(suffix, row_count, group_count):
    """Write a table with ``group_count`` distinct values of ``user``, and return its path."""
    users = pl.Series([f"user{index}" for index in range(group_count)])
    indices = np.random.default_rng(2).integers(0, group_count, row_count)
    table = generate_table(row_count).with_columns(user=users.gather(indices))
    WRITERS[suffix](table, path := DATA_DIRECTORY / f"grouped.{suffix}")
    return path


def build_cells_case(name, path, keys, target_speedup):
    def score_counts(counts):
        if keys:
            return counts.report(average="macro")["fbeta"]
        return fbeta.score(counts, average="macro")

    def run_polars():
        scan = POLARS_SCANS[path.suffix[1:]](path)
        *cells, frequency = (
            scan.group_by("label", "prediction", *keys).len().collect(engine="streaming")
        )
        return score_counts((fbeta.count_by if keys else fbeta.count)(*cells, frequency=frequency))

    def run_fbeta():
        return score_counts(fbeta.count_table(path, by=keys[0] if keys else None))

    return BenchmarkCase(name, run_fbeta, {"Polars": run_polars}, [], target_speedup)


def build_users_case(name):
    return build_cells_case(name, write_grouped_table("csv", 5_000_000, 50_000), ["user"], 2)


def build_small_row_groups_case(name):
    path = DATA_DIRECTORY / "row_groups.parquet"
    generate_table(5_000_000).write_parquet(path, row_group_size=1000, use_pyarrow=True)
    return build_cells_case(name, path, [], 3)


def build_threshold_case(name, suffix, by, target_speedup):
    path = write_grouped_table(suffix, 5_000_000, 1)

    def get_scores(best):
        return [threshold.score for threshold in best.values()] if by else best.score

    def run_polars():
        rows = POLARS_SCANS[suffix](path).select("positive", "score", *[by] * bool(by)).collect()
        return get_scores(fbeta.best_threshold(*rows[:, :2], by=rows[by] if by else None))

    def run_fbeta():
        counts = fbeta.count_table(path, "positive", y_score="score", by=by)
        return get_scores(fbeta.best_threshold(counts))

    baselines = {"Polars, then `best_threshold`": run_polars}
    return BenchmarkCase(name, run_fbeta, baselines, [], target_speedup, tolerance=1e-3)


def build_group_scores_case(name):
    path = write_grouped_table("parquet", 5_000_000, 20_000)

    def run_polars():
        positive = pl.col("positive")
        f1 = 2 * positive.cum_sum() / (pl.int_range(1, pl.len() + 1) + positive.sum())
        rows = pl.scan_parquet(path).select("user", "positive", "score")
        best = rows.sort("score", descending=True).group_by("user").agg(f1=f1.max())
        return best.sort("user").collect()["f1"]

    def run_fbeta():
        counts = fbeta.count_table(path, "positive", y_score="score", by="user")
        return fbeta.best_threshold(counts).to_pandas()["score"]

    return BenchmarkCase(name, run_fbeta, {"Polars": run_polars}, [], 2)


def build_row_dicts_case(name):
    rows = generate_table(1_000_000).to_dicts()

    def run_counter():
        cells = Counter(map(itemgetter("label", "prediction"), rows))
        counts = fbeta.count(*zip(*cells, strict=True), frequency=list(cells.values()))
        return fbeta.score(counts, average="macro")

    def run_fbeta():
        return fbeta.score(fbeta.count_table(rows), average="macro")

    return BenchmarkCase(name, run_fbeta, {"`Counter`": run_counter}, [], 1)


CASES = [
    *(
        (
            f"400 updates of {batch_size:,} rows, {class_count:,} classes",
            partial(build_update_case, class_count=class_count, batch_size=batch_size),
        )
        for class_count in (12, 1_000, 20_000)
        for batch_size in (256, 8192)
    ),
    ("400 updates of 2,048 rows, 300 slices", build_slices_update_case),
    ("500 updates of 2,048 scores, then the AUC", build_score_update_case),
    ("CSV by 50,000 users, 5M rows", build_users_case),
    ("Parquet with row groups of 1,000 rows, 5M rows", build_small_row_groups_case),
    (
        "best threshold from CSV, 5M rows",
        partial(build_threshold_case, suffix="csv", by=None, target_speedup=1.5),
    ),
    (
        "best threshold by country from Parquet, 5M rows",
        partial(build_threshold_case, suffix="parquet", by="country", target_speedup=1),
    ),
    ("best threshold of 20,000 groups from Parquet, 5M rows", build_group_scores_case),
    ("row dicts, 1M", build_row_dicts_case),
]
