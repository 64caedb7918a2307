import os

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from dask.delayed import Delayed
from scipy import sparse

import fbeta
from support import oracles

# Sorted, so that each partition lacks some classes.
TRUTH, PRED = (np.sort(column) for column in oracles.make_noisy_labels(1200, 6))
WEIGHTS = np.arange(1200) / 4


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def make_series(values, partition_count):
    return dd.from_pandas(pd.Series(values), npartitions=partition_count)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_inputs",
    [
        lambda: (da.from_array(TRUTH, ((0, 500, 0, 700),)), da.from_array(PRED, 70), WEIGHTS),
        lambda: (make_series(TRUTH, 3), make_series(PRED, 7), da.from_array(WEIGHTS, 100)),
        lambda: (TRUTH.tolist(), make_series(PRED, 2), pd.Series(WEIGHTS)),
        lambda: [
            (array := da.from_array(values, 100))[array >= 0] for values in (TRUTH, PRED, WEIGHTS)
        ],
        lambda: map(
            dd.from_pandas(pd.DataFrame({"t": TRUTH, "p": PRED, "w": WEIGHTS}), npartitions=5)
            .shuffle("t")
            .__getitem__,
            "tpw",
        ),
    ],
)
def test_dask_count_matches_in_memory_count(make_inputs):
    truth, pred, weights = make_inputs()
    expected = fbeta.count(TRUTH, PRED, sample_weight=WEIGHTS, ignore=5)
    delayed = fbeta.dask.count(truth, pred, sample_weight=weights, ignore=5)
    assert isinstance(delayed, Delayed) and delayed.compute().to_dict() == expected.to_dict()
    assert fbeta.score(
        truth, pred, 2, average="macro", sample_weight=weights, ignore=5
    ) == fbeta.score(expected, 2, average="macro")


def test_dask_count_accepts_masks_and_multilabel():
    truth, pred = TRUTH.reshape(12, 10, 10), PRED.reshape(12, 10, 10)
    blocks = da.from_array(truth, (5, 4, 10)), da.from_array(pred, (3, 10, 1))
    assert fbeta.count(*blocks, sample_weight=da.arange(12, chunks=4)) == fbeta.count(
        truth, pred, sample_weight=np.arange(12)
    )
    truth, pred = truth.reshape(-1, 4) % 2, pred.reshape(-1, 4) % 2
    blocks = da.from_array(truth, (100, 1)), da.from_array(pred, (70, 3))
    for multilabel in (True, False):
        assert fbeta.count(*blocks, multilabel=multilabel) == fbeta.count(
            truth, pred, multilabel=multilabel
        )
    assert fbeta.count(blocks[0], sparse.csr_array(pred)) == fbeta.count(
        truth, pred, multilabel=True
    )
    with pytest.raises(ValueError, match="ambiguous"):
        fbeta.dask.count(*blocks)


def test_dask_count_is_lazy():
    def fail_on_compute(*_, **__):
        raise AssertionError("computed")

    frame = (
        dd.from_pandas(pd.DataFrame({"t": TRUTH, "p": PRED}), npartitions=4)
        .query("t > 3")
        .clear_divisions()
    )
    with dask.config.set(scheduler=fail_on_compute):
        delayed = (
            fbeta.dask.count(frame.t, frame.p),
            fbeta.dask.count(da.from_array(TRUTH, 99), PRED),
        )
    assert [cm.rows for cm in dask.compute(*delayed)] == [(TRUTH > 3).sum(), 1200]


def test_dask_errors_report_lengths_and_locations():
    with pytest.raises(ValueError, match="1200 rows but y_pred has 5"):
        fbeta.count(da.from_array(TRUTH), da.arange(5))
    with pytest.raises(ValueError, match="row 1100"):
        fbeta.count(da.from_array(TRUTH, 500), np.where(np.arange(1200) == 1100, 0.5, 0))
    frame = dd.from_pandas(
        pd.DataFrame({"t": np.where(np.arange(1200) == 905, 0.5, 0)}), npartitions=4
    )
    with pytest.raises(ValueError, match="partition 3, y_true at row 5"):
        fbeta.count(frame.t, frame.t)
    with pytest.raises(TypeError, match="Dask"):
        fbeta.interval(da.from_array(TRUTH), PRED)


def make_frame(**extra_columns):
    return dd.from_pandas(
        pd.DataFrame({"id": range(1200), "t": TRUTH, "p": PRED, **extra_columns}), npartitions=4
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["p2p", "disk", "tasks"])
def test_shuffled_frames_are_counted_correctly_or_rejected(method):
    frame = make_frame()
    with dask.config.set(
        {"dataframe.shuffle.method": method, **({"scheduler": "sync"} if method == "disk" else {})}
    ):
        for shuffled in (
            frame.shuffle("id"),
            frame[["id", "t"]].merge(frame[["id", "p"]].repartition(npartitions=3), on="id"),
        ):
            assert (
                fbeta.count(shuffled.t, shuffled.p)
                == fbeta.count(TRUTH, PRED)
                == fbeta.count_table(shuffled, "t", "p")
            )
            for columns in (
                (shuffled.t.values, shuffled.p.values),
                (shuffled.t, shuffled.p.repartition(npartitions=2)),
            ):
                with pytest.raises(ValueError, match="merge or shuffle"):
                    fbeta.count(*columns)


def test_count_rejects_columns_of_different_lengths():
    frame = make_frame()
    for subset in frame.t.loc[0:9], frame.t.loc[600:], frame.t.partitions[1]:
        with pytest.raises(ValueError, match="rows but y_pred has 1200"):
            fbeta.count(subset, frame.p)


@pytest.mark.slow
def test_count_aligns_parquet_column_with_mapped_predictions(tmp_path):
    make_frame(wide=np.where(np.arange(1200) == 902, np.nan, 1), other="text").repartition(
        npartitions=20
    ).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    predicted = frame.map_partitions(lambda partition: partition.p, meta=("p", int))
    assert fbeta.count(frame.t, predicted) == fbeta.count(TRUTH, PRED)
    location = next(
        (index, np.argmax(is_missing))
        for index in range(20)
        if (is_missing := frame.partitions[index].wide.isna().compute()).any()
    )
    with pytest.raises(ValueError, match="partition {}, y_pred at row {} ".format(*location)):
        fbeta.count(frame.t, frame.wide)


def test_dask_supports_wrappers_slices_and_scores():
    logits, by = np.eye(6)[PRED], np.arange(1200) % 7 / 2
    truth = da.from_array(TRUTH, 500)
    assert fbeta.count(truth, fbeta.argmax(da.from_array(logits, (300, 2)))) == fbeta.count(
        TRUTH, PRED
    )
    assert fbeta.count(truth, fbeta.top_k(da.from_array(logits, 300), 2)) == fbeta.count(
        TRUTH, fbeta.top_k(logits, 2)
    )
    assert (
        fbeta.count_by(truth, PRED, make_series(by, 3))
        == fbeta.count_by(TRUTH, PRED, by)
        == fbeta.count_table(make_frame(by=by), "t", "p", by="by")
    )
    assert fbeta.count_scores(truth > 2, make_series(WEIGHTS, 2)) == fbeta.count_scores(
        TRUTH > 2, WEIGHTS
    )
    tags = [["B-X", "I-X", "O"][: row % 4] for row in range(40)]
    with dask.config.set({"dataframe.convert-string": False}):
        for wrap in fbeta.spans, fbeta.label_sets:
            assert fbeta.count(
                wrap(make_series(tags, 3)), wrap(make_series(tags, 2))
            ) == fbeta.count(wrap(tags), wrap(tags))
    one_hot = da.from_array(logits.reshape(3, 20, 20, 6), (1, 10, 10, 2))
    with pytest.raises(ValueError, match="one-hot"):
        fbeta.count(one_hot, one_hot)


def test_count_survives_killed_worker(tmp_path):
    marker = tmp_path / "killed"

    def kill_once(block, block_id=None):
        if block_id == (12,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    truth = da.from_array(TRUTH, 50).map_blocks(kill_once, dtype=TRUTH.dtype)
    assert fbeta.count(truth, da.from_array(PRED, 50)) == fbeta.count(TRUTH, PRED)
    assert marker.exists()
