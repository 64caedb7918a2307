"""`count_table` on Spark, in local mode on loopback."""

import datetime as dt
import os
import sys

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

import fbeta

RANDOM, ROW_COUNT = np.random.default_rng(0), 5000
LOGITS = RANDOM.random((ROW_COUNT, 4))
ROWS = pd.DataFrame(
    {
        "label": (LOGITS + RANDOM.random((ROW_COUNT, 4))).argmax(1) * 1.0,
        "prediction": LOGITS.argmax(1) * 1.0,
        "logits": list(LOGITS),
        "score": LOGITS[:, 1],
        "weight": RANDOM.random(ROW_COUNT),
        "n": RANDOM.integers(0, 4, ROW_COUNT),
        "day": [dt.date(2027, 1, 1 + row % 3) for row in range(ROW_COUNT)],
        "a `country`.code": RANDOM.choice(["BR", "DE", None], ROW_COUNT),
    }
)


@pytest.fixture(scope="module")
def spark():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "4",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    ROWS.to_parquet(path := tmp_path_factory.mktemp("rows") / "rows.parquet")
    return spark.read.parquet(str(path)).repartition(7, "day")  # some partitions are empty


@pytest.mark.parametrize("weight", [None, "weight"])
def test_count_table_matches_mllib(frame, weight):
    options = {"weightCol": weight} if weight else {}
    evaluator = MulticlassClassificationEvaluator(
        metricName="weightedFMeasure", beta=2.0, **options
    )
    cm = fbeta.count_table(frame, sample_weight=weight)
    assert cm.rows == ROW_COUNT
    assert fbeta.score(cm, 2, average="weighted") == pytest.approx(
        evaluator.evaluate(frame), rel=1e-12
    )


@pytest.mark.parametrize(
    "options",
    [
        {"by": ["day", "a `country`.code"]},
        {"by": "day", "frequency": "n"},
        {"y_pred": fbeta.at_least("score", 0.5)},
        {"y_pred": fbeta.argmax("logits"), "by": "day"},
        {"y_pred": fbeta.top_k("logits", 2)},
        {"y_score": "score", "ignore": [2, 3]},
    ],
)
def test_count_table_matches_pandas_source(frame, options):
    assert fbeta.count_table(frame, **options) == fbeta.count_table(ROWS, **options)


def test_grouping_runs_no_python_on_the_executors(frame, monkeypatch):
    monkeypatch.setattr(type(frame), "mapInArrow", None)
    assert (
        fbeta.count_table(frame, y_pred=fbeta.at_least("score", 0.5), by="day").total().rows
        == ROW_COUNT
    )


def test_count_table_accepts_empty_frame_and_rejects_nulls(frame):
    assert fbeta.count_table(frame.limit(0)).rows == 0
    assert fbeta.count_table(frame.limit(0), y_pred=fbeta.argmax("logits")).rows == 0
    with_nulls = frame.withColumn("prediction", sql.when(frame.n > 0, frame.prediction))
    with pytest.raises(ValueError, match=f"y_pred in {(ROWS.n == 0).sum():,} rows is missing"):
        fbeta.count_table(with_nulls)
    with_nulls = frame.withColumn("logits", sql.when(frame.n > 0, frame.logits))
    with pytest.raises(ValueError, match=r"y_pred.* is missing"):
        fbeta.count_table(with_nulls, y_pred=fbeta.argmax("logits"))


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_count_table_reads_the_files_that_spark_writes(spark, format, tmp_path):
    rows = ROWS[["label", "prediction", "day"]]
    spark.createDataFrame(rows).write.partitionBy("day").save(
        str(tmp_path / "out"), format, header=True
    )
    assert fbeta.count_table(tmp_path / "out") == fbeta.count_table(rows)


def test_case_insensitive_collation_keeps_spellings_apart(spark):
    rows = pd.DataFrame({"label": ["a", "A", "a"], "prediction": ["A", "A", "a"]})
    frame = spark.createDataFrame(rows).select(
        *(sql.collate(sql.col(name), "UTF8_LCASE").alias(name) for name in rows)
    )
    assert fbeta.count_table(frame) == fbeta.count_table(rows)
