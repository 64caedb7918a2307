"""The functions, commands and sources that the other suites leave out, at two sizes."""

import contextlib
import io
import json
from functools import lru_cache, partial

import dask.dataframe
import duckdb
import numpy as np
import polars as pl
import pyarrow.dataset
import pyarrow.parquet as pq
import torch
import torchmetrics.classification

import baselines
import fbeta
import fbeta.sklearn
import fbeta.torchmetrics
from baselines import generate_labels
from fbeta._cli.main import main as run_command
from files import DATA_DIRECTORY
from harness import BenchmarkCase

CLASS_COUNT = 37
SLICE_COUNT = 23


@lru_cache(1)
def generate_frame(row_count):
    rng = np.random.default_rng(29)
    truth, pred = generate_labels(row_count, CLASS_COUNT, seed=29)
    names = pl.Series([f"intent/{index}" for index in range(CLASS_COUNT)])
    positive = rng.random(row_count) < 0.03
    return pl.DataFrame(
        {
            "id": rng.permutation(row_count),
            "uuid": [rng.bytes(16).hex() for _ in range(row_count)],
            "label": names.gather(truth),
            "prediction": names.gather(pred),
            "positive": positive,
            "score": 1 / (1 + np.exp(4 - rng.normal(5 * positive, 2))),
            "weight": rng.random(row_count),
            "region": pl.Series([f"region {index}" for index in range(SLICE_COUNT)]).gather(
                rng.integers(0, SLICE_COUNT, row_count)
            ),
        }
    )


def score_cells(cells):
    truth, pred, frequency = cells
    return fbeta.score(fbeta.count(truth, pred, frequency=frequency), average="macro")


def score_with_polars(frame):
    return score_cells(frame.lazy().group_by("label", "prediction").len().collect())


def build_source_case(name, row_count, make_source, to_polars=pl.from_arrow):
    source = make_source(generate_frame(row_count).select("id", "label", "prediction", "score"))
    return BenchmarkCase(
        name,
        lambda: fbeta.score(fbeta.count_table(source), average="macro"),
        {"Polars": lambda: score_with_polars(to_polars(source))},
    )


def write_file(frame, name="table.parquet", write=pl.DataFrame.write_parquet):
    write(frame, path := DATA_DIRECTORY / name)
    return str(path)


def write_hive_dataset(frame):
    directory = DATA_DIRECTORY / f"hive{len(frame)}"
    frame.with_columns(day=pl.col("id") % 60).write_parquet(directory, partition_by="day")
    return directory


def build_join_case(name, row_count, on, from_files=False, is_shuffled=True):
    frame = generate_frame(row_count)
    truth, pred = frame.select(*on, "label"), frame.select(*on, "prediction")
    pred = pred.sample(fraction=1, shuffle=True, seed=0) if is_shuffled else pred
    scan = pl.DataFrame.lazy
    if from_files:
        truth = write_file(truth, "truth.csv", pl.DataFrame.write_csv)
        pred, scan = write_file(pred, "pred.csv", pl.DataFrame.write_csv), pl.scan_csv
    return BenchmarkCase(
        name,
        lambda: fbeta.score(fbeta.count_table(pred, truth=truth, on=on), average="macro"),
        {"Polars": lambda: score_with_polars(scan(truth).join(scan(pred), on, "full"))},
    )


def build_gate_case(name, row_count):
    frame = generate_frame(row_count // 4)
    truth, old = frame.select("uuid", "label", "region"), frame.select("uuid", "prediction")
    is_changed = pl.int_range(pl.len()) % 50 == 0
    new = old.with_columns(
        pl.when(is_changed).then(pl.col("prediction").shift(-1)).otherwise("prediction")
    ).drop_nulls()

    def run_polars():
        rows = truth.join(old, "uuid", maintain_order="left").join(
            new, "uuid", maintain_order="left"
        )
        return [
            fbeta.compare(*part.drop("uuid", "region"), average="macro", seed=0).difference
            for part in [rows, *sorted(rows.partition_by("region"), key=lambda part: part[0, 2])]
        ]

    def run_fbeta():
        return fbeta.compare_tables(
            truth, old, new, on="uuid", by="region", average="macro", min_rows=0
        )["difference"]

    return BenchmarkCase(name, run_fbeta, {"Polars, then `compare`": run_polars})


def compute_best_f1(truth, scores, weight=None):
    order = np.argsort(scores)[::-1]
    weight = np.ones(len(order)) if weight is None else weight[order]
    tp = (truth[order] * weight).cumsum()
    is_last = np.r_[np.diff(scores[order]) != 0, True]
    return (2 * tp / (weight.cumsum() + tp[-1]))[is_last].max()


def build_score_counts_case(name, row_count, transform=np.asarray, batch_count=1, weighted=False):
    truth, scores, weight = map(
        np.asarray, generate_frame(row_count)["positive", "score", "weight"]
    )
    columns = [truth, transform(scores), *[weight] * weighted]

    def run_fbeta():
        counts = fbeta.ScoreCounts()
        for batch in zip(*(np.array_split(column, batch_count) for column in columns), strict=True):
            counts.update(*batch)
        return fbeta.best_threshold(counts).score

    return BenchmarkCase(
        name, run_fbeta, {"numpy": partial(compute_best_f1, *columns)}, tolerance=1e-3
    )


def build_score_file_case(name, row_count, by=None):
    frame = generate_frame(row_count).select("score", "region", label="positive")
    path = write_file(frame, "scores.csv", partial(pl.DataFrame.write_csv, float_precision=5))

    def run_fbeta():
        best = fbeta.best_threshold(fbeta.count_table(path, y_score="score", by=by))
        return sorted(result.score for result in (best.values() if by else [best]))

    def run_polars():
        rows = pl.read_csv(path, columns=["label", "score", *[by] * bool(by)])
        parts = rows.partition_by(by) if by else [rows]
        return sorted(fbeta.best_threshold(*part["label", "score"]).score for part in parts)

    return BenchmarkCase(name, run_fbeta, {"Polars, then `best_threshold`": run_polars})


def build_threshold_case(name, row_count, weighted=False, label_count=1):
    columns = list(map(np.asarray, generate_frame(row_count)["positive", "score", "weight"]))
    truth, scores = (column.reshape(-1, label_count).squeeze() for column in columns[:2])
    weight = columns[2] if weighted else None

    def run_numpy():
        pairs = zip(np.atleast_2d(truth.T), np.atleast_2d(scores.T), strict=True)
        return [compute_best_f1(*pair, weight) for pair in pairs]

    return BenchmarkCase(
        name,
        lambda: fbeta.best_threshold(truth, scores, sample_weight=weight).score,
        {"numpy": run_numpy},
    )


def build_deploy_case(name, row_count):
    frame = generate_frame(row_count)
    best = fbeta.best_threshold(frame["positive"], frame["score"], by=frame["region"])
    thresholds = {key: result.threshold for key, result in best.items()}
    decide = (pl.col("score") >= pl.col("region").replace_strict(thresholds)).sum()
    return BenchmarkCase(
        name,
        lambda: np.asarray(fbeta.at_least(frame["score"], best, by=frame["region"])).sum(),
        {"Polars": lambda: frame.select(decide).item()},
    )


def compute_numpy_auc(truth, scores, weight=None):
    if weight is None:
        negatives, positives = np.sort(scores[~truth]), np.sort(scores[truth])
        ranks = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
        return ranks / 2 / len(negatives) / len(positives)
    order = np.argsort(scores)
    positives, negatives = (weight * truth)[order], (weight * ~truth)[order]
    return positives @ negatives.cumsum() / positives.sum() / negatives.sum()


def build_auc_case(name, row_count, transform=np.asarray, weighted=False):
    truth, scores, weight = map(
        np.asarray, generate_frame(row_count)["positive", "score", "weight"]
    )
    scores, weight = transform(scores), weight if weighted else None
    return BenchmarkCase(
        name,
        partial(fbeta.sklearn.roc_auc_score, truth, scores, sample_weight=weight),
        {"numpy": partial(compute_numpy_auc, truth, scores, weight)},
    )


def build_multiclass_auc_case(name, row_count, class_count=8):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, class_count, row_count // class_count)
    scores = rng.dirichlet(np.ones(class_count), len(truth))

    def run_numpy():
        return np.mean(
            [compute_numpy_auc(truth == label, scores[:, label]) for label in range(class_count)]
        )

    return BenchmarkCase(
        name,
        partial(fbeta.sklearn.roc_auc_score, truth, scores, multi_class="ovr"),
        {"numpy": run_numpy},
    )


def build_curve_case(name, row_count, is_roc):
    truth, scores = map(np.asarray, generate_frame(row_count)["positive", "score"])

    def run_numpy():
        order = np.argsort(scores)[::-1]
        sorted_scores = scores[order]
        last_indices = np.flatnonzero(np.r_[np.diff(sorted_scores) != 0, True])
        tp = truth[order].cumsum()[last_indices]
        fp = last_indices + 1 - tp
        curve = fp / (fp[-1] if is_roc else tp + fp), tp / tp[-1], sorted_scores[last_indices]
        return curve[1].max()

    function = fbeta.sklearn.roc_curve if is_roc else fbeta.sklearn.precision_recall_curve
    return BenchmarkCase(name, lambda: function(truth, scores)[1].max(), {"numpy": run_numpy})


def build_agreement_case(name, row_count, function_name, compute_from_matrix):
    truth, pred = generate_labels(row_count, CLASS_COUNT)
    return BenchmarkCase(
        name,
        partial(getattr(fbeta.sklearn, function_name), truth, pred),
        {
            "numpy": lambda: compute_from_matrix(
                baselines.count_matrix_numpy(truth, pred, CLASS_COUNT).astype(float)
            )
        },
    )


def compute_kappa(matrix):
    chance = matrix.sum(0) @ matrix.sum(1) / matrix.sum()
    return (matrix.trace() - chance) / (matrix.sum() - chance)


def compute_matthews(matrix):
    predicted, support, total = matrix.sum(0), matrix.sum(1), matrix.sum()
    variances = (total**2 - predicted @ predicted) * (total**2 - support @ support)
    return (matrix.trace() * total - predicted @ support) / variances**0.5


def build_update_case(name, row_count, class_count, batch_count=50):
    columns = generate_labels(row_count, class_count)
    batches = list(zip(*(np.array_split(column, batch_count) for column in columns), strict=True))

    def run_fbeta():
        matrix = fbeta.ConfusionMatrix(range(class_count))
        for batch in batches:
            matrix.update(*batch)
        return fbeta.score(matrix, beta=baselines.BETA, average="macro")

    def run_numpy():
        matrix = np.zeros(class_count**2, np.int64)
        for truth, pred in batches:
            np.add.at(matrix, truth * class_count + pred, 1)
        matrix = matrix.reshape(class_count, -1)
        return baselines.compute_fbeta(matrix.diagonal(), matrix.sum(0), matrix.sum(1)).mean()

    return BenchmarkCase(name, run_fbeta, {"numpy": run_numpy})


def build_torch_case(name, row_count, class_name, make_batch, *arguments, **options):
    batch = make_batch(row_count)

    def make_call(module, **extra_options):
        metric = getattr(module, class_name)(*arguments, **options, **extra_options)
        return lambda: metric(*batch).item()

    return BenchmarkCase(
        name,
        make_call(fbeta.torchmetrics),
        {"torchmetrics": make_call(torchmetrics.classification, validate_args=False)},
        tolerance=1e-5,
    )


def make_binary_batch(row_count, label_count=1):
    shape = (row_count // label_count, label_count)
    return torch.randn(shape).squeeze(), torch.randint(2, shape).squeeze()


def make_class_batch(row_count, has_logits=True):
    target = torch.randint(CLASS_COUNT, (row_count // 10,))
    return torch.randn(len(target), CLASS_COUNT) if has_logits else target.roll(1), target


def build_command_case(name, row_count):
    path = write_file(generate_frame(row_count).drop("uuid"))

    def run_fbeta():
        with contextlib.redirect_stdout(io.StringIO()) as output:
            run_command(["report", path, "--by", "region", "--json"])
        return len(json.loads(output.getvalue())) > 0

    def run_duckdb():
        query = f"select label, prediction, region, count(*) from '{path}' group by all"
        return len(duckdb.sql(query).pl()) > 0

    return BenchmarkCase(name, run_fbeta, {"DuckDB, counts only": run_duckdb})


def make_source_builder(make_source, to_polars=pl.from_arrow):
    return partial(build_source_case, make_source=make_source, to_polars=to_polars)


LABEL_COLUMNS = ["label", "prediction"]
CASE_BUILDERS = {
    "a Polars frame": make_source_builder(pl.DataFrame, pl.DataFrame),
    "a lazy Polars frame": make_source_builder(pl.DataFrame.lazy, pl.LazyFrame.lazy),
    "a pandas frame": make_source_builder(
        pl.DataFrame.to_pandas, lambda frame: pl.from_pandas(frame[LABEL_COLUMNS])
    ),
    "an Arrow table": make_source_builder(pl.DataFrame.to_arrow),
    "Arrow batches of 1,000": make_source_builder(lambda frame: frame.to_arrow().to_batches(1000)),
    "an Arrow dataset": make_source_builder(
        lambda frame: pyarrow.dataset.dataset(write_file(frame)), pl.scan_pyarrow_dataset
    ),
    "a `ParquetFile`": make_source_builder(
        lambda frame: pq.ParquetFile(write_file(frame)),
        lambda file: pl.from_arrow(file.read(LABEL_COLUMNS)),
    ),
    "a DuckDB relation": make_source_builder(
        lambda frame: duckdb.read_parquet(write_file(frame)),
        lambda relation: relation.select(*LABEL_COLUMNS).pl(),
    ),
    "a Dask frame": make_source_builder(
        lambda frame: dask.dataframe.from_pandas(frame.to_pandas(), npartitions=8),
        lambda frame: pl.from_pandas(frame[LABEL_COLUMNS].compute()),
    ),
    "a dict of lists": make_source_builder(
        partial(pl.DataFrame.to_dict, as_series=False),
        lambda columns: pl.DataFrame({name: columns[name] for name in LABEL_COLUMNS}),
    ),
    "row dicts": make_source_builder(
        pl.DataFrame.to_dicts, partial(pl.from_dicts, schema=LABEL_COLUMNS)
    ),
    "a hive directory": make_source_builder(write_hive_dataset, pl.scan_parquet),
    "a JSON array": make_source_builder(
        partial(write_file, name="table.json", write=pl.DataFrame.write_json), pl.read_json
    ),
    "TSV": make_source_builder(
        partial(
            write_file, name="table.tsv", write=partial(pl.DataFrame.write_csv, separator="\t")
        ),
        partial(pl.scan_csv, separator="\t"),
    ),
    "join, dense ids": partial(build_join_case, on=["id"]),
    "join, UUIDs": partial(build_join_case, on=["uuid"]),
    "join, UUIDs in the same order": partial(build_join_case, on=["uuid"], is_shuffled=False),
    "join, UUIDs in CSV": partial(build_join_case, on=["uuid"], from_files=True),
    "join, two id columns": partial(build_join_case, on=["region", "id"]),
    "`compare_tables`, 37 classes, a quarter of the rows": build_gate_case,
    "`fbeta report --by`": build_command_case,
    "`ScoreCounts`": build_score_counts_case,
    "`ScoreCounts`, 4 decimals": partial(
        build_score_counts_case, transform=partial(np.round, decimals=4)
    ),
    "`ScoreCounts`, sorted scores": partial(build_score_counts_case, transform=np.sort),
    "`ScoreCounts`, 100 updates": partial(build_score_counts_case, batch_count=100),
    "`ScoreCounts`, weights": partial(build_score_counts_case, weighted=True),
    "threshold from CSV": build_score_file_case,
    "thresholds by region from CSV": partial(build_score_file_case, by="region"),
    "`best_threshold`, weights": partial(build_threshold_case, weighted=True),
    "`best_threshold`, 20 labels": partial(build_threshold_case, label_count=20),
    "`at_least(by=)`": build_deploy_case,
    "`roc_auc_score`": build_auc_case,
    "`roc_auc_score`, float32": partial(build_auc_case, transform=np.float32),
    "`roc_auc_score`, 3 decimals": partial(build_auc_case, transform=partial(np.round, decimals=3)),
    "`roc_auc_score`, weights": partial(build_auc_case, weighted=True),
    "`roc_auc_score`, 8 classes": build_multiclass_auc_case,
    "`roc_curve`": partial(build_curve_case, is_roc=True),
    "`precision_recall_curve`": partial(build_curve_case, is_roc=False),
    "`cohen_kappa_score`": partial(
        build_agreement_case, function_name="cohen_kappa_score", compute_from_matrix=compute_kappa
    ),
    "`matthews_corrcoef`": partial(
        build_agreement_case,
        function_name="matthews_corrcoef",
        compute_from_matrix=compute_matthews,
    ),
    "`balanced_accuracy_score`": partial(
        build_agreement_case,
        function_name="balanced_accuracy_score",
        compute_from_matrix=lambda matrix: (matrix.diagonal() / matrix.sum(1)).mean(),
    ),
    "50 matrix updates, 37 classes": partial(build_update_case, class_count=CLASS_COUNT),
    "50 matrix updates, 700 classes": partial(build_update_case, class_count=700),
    "`BinaryF1Score`": lambda name, row_count: build_torch_case(
        name, row_count, "BinaryF1Score", make_binary_batch
    ),
    "`MultilabelF1Score`": lambda name, row_count: build_torch_case(
        name, row_count, "MultilabelF1Score", partial(make_binary_batch, label_count=20), 20
    ),
    "`MulticlassF1Score`, labels": lambda name, row_count: build_torch_case(
        name, row_count, "MulticlassF1Score", partial(make_class_batch, has_logits=False), 37
    ),
    "`MulticlassF1Score`, top 3": lambda name, row_count: build_torch_case(
        name, row_count, "MulticlassF1Score", make_class_batch, 37, top_k=3
    ),
}
CASES = [
    (f"{workload}, {size}", partial(build_case, row_count=row_count))
    for size, row_count in [("6k", 6_000), ("2M", 2_000_000)]
    for workload, build_case in CASE_BUILDERS.items()
]
