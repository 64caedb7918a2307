"""One object of every kind that users can store, and a JSON-safe description of each.

`tests/saved/release_0_2.*` were written by release 0.2.0 from `build_stored_objects`, and
`release_0_3.*` by release 0.3.0 from that and `build_deployment_objects`.
"""

import datetime as dt
import decimal
import uuid
import zoneinfo

import numpy as np
import pandas as pd

import fbeta
from fbeta import online

TRUTH, PREDICTION = [1, 1, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0]
SCORES = [0.9, 0.3, 0.2, 0.6, 0.8, 0.1]
KEY_COLUMNS = {
    "bool": [True, False],
    "int": [7, None],
    "large int": [2**63, 1],
    "str": ["de", "fr"],
    "float": [0.5, -1.5],
    "none": [None, None],
    "date": [dt.date(2027, 1, 1), dt.date(2027, 1, 2)],
    "timestamp": [dt.datetime(2027, 1, 1, 2), dt.datetime(2027, 1, 1, 3)],
    "zoned": [dt.datetime(2027, 1, day, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")) for day in (1, 2)],
    "time": [dt.time(1), dt.time(2)],
    "timedelta": [dt.timedelta(1), dt.timedelta(2)],
    "decimal": [decimal.Decimal("1.10"), decimal.Decimal("2.25")],
    "uuid": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "period": [pd.Period("2027-01"), pd.Period("2027-02")],
    "interval": [pd.Interval(0, 1), pd.Interval(1, 2)],
}


def build_counts():
    truth_frame = pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1]})
    sets = fbeta.label_sets([["a"], ["a", "b"], []]), fbeta.label_sets([["a"], ["c"], ["b"]])
    bags = [fbeta.label_sets(rows, repeats=True) for rows in ([["a", "a"]], [["a", "b"]])]
    tags = fbeta.spans([["B-X", "I-X", "B-Y"]]), fbeta.spans([["B-X", "O", "B-Y"]])
    ordered = pd.Categorical(["low", "high"] * 3, ["low", "high"], ordered=True)
    return {
        "labels": fbeta.count(TRUTH, PREDICTION),
        "labels with options": fbeta.count(
            ["a", "b", "?", None],
            ["a", "?", "a", "b"],
            labels=["b", "a"],
            ignore="?",
            missing="drop",
        ),
        "weights": fbeta.count(TRUTH, PREDICTION, sample_weight=[0.1, 2, 3, -1, 0, 1e-30]),
        "masks": fbeta.count([[0, 1], [2, 2]], [[0, 1], [2, 0]], multilabel=False),
        "empty": fbeta.ConfusionMatrix(),
        "indicators": fbeta.count([[1, 0], [1, 1]], [[1, 1], [0, 1]], multilabel=True),
        "named indicators": fbeta.count(truth_frame, truth_frame[::-1].to_numpy(), multilabel=True),
        "skipped indicators": fbeta.count(
            [[1, 9], [1, 1]], [[1, 1], [0, 1]], multilabel=True, ignore=9
        ),
        "sets": fbeta.count(*sets),
        "bags": fbeta.count(*bags),
        "spans": fbeta.count(*tags),
        **{
            f"slices by {name}": fbeta.count_by(TRUTH, PREDICTION, keys * 3)
            for name, keys in KEY_COLUMNS.items()
        },
        "slices by ordered": fbeta.count_by(TRUTH, PREDICTION, ordered),
        "slices by two keys": fbeta.count_by(
            TRUTH, PREDICTION, {"country": list("aabbcc"), "day": [1, 2] * 3}, sample_weight=SCORES
        ),
        "multilabel slices": fbeta.count_by(*sets, ["x", "y", "x"]),
        "scores": fbeta.count_scores(TRUTH, SCORES),
        "weighted scores": fbeta.count_scores(
            list("sshhs?"), SCORES, pos_label="s", sample_weight=SCORES, ignore="?"
        ),
    }


def build_results():
    truth_frame = pd.DataFrame({"a": TRUTH, "b": PREDICTION})
    score_frame = pd.DataFrame({"a": SCORES, "b": SCORES[::-1]})
    slices = {name: counts for name, counts in build_counts().items() if "slices by" in name}
    return {
        "report": fbeta.report(TRUTH, PREDICTION, 2, target_names=["ham", "spam"]),
        "multilabel report": fbeta.report(truth_frame, truth_frame, {0: 1, 1: 2}, multilabel=True),
        **{f"report of {name}": counts.report() for name, counts in slices.items()},
        "interval": fbeta.Interval(0.5, 0.25, 0.75),
        "comparison": fbeta.Comparison(0.1, -0.1, 0.3, 0.4),
        "threshold": fbeta.best_threshold(TRUTH, SCORES),
        "thresholds by label": fbeta.best_threshold(truth_frame, score_frame),
        "curve": fbeta.threshold_curve(TRUTH, SCORES, 2),
    }


def build_online_metrics():
    shared = online.ConfusionMatrix()
    metrics = {
        "F1": online.F1(pos_val=0),
        "FBeta": online.FBeta(2),
        "MacroF1": online.MacroF1(),
        "MacroFBeta": online.MacroFBeta(0.5),
        "MicroF1": online.MicroF1(),
        "MicroFBeta": online.MicroFBeta(2),
        "WeightedF1": online.WeightedF1(),
        "WeightedFBeta": online.WeightedFBeta(2),
        "MultiFBeta": online.MultiFBeta({0: 1, 1: 2}, {0: 1, 1: 3}),
        "Metrics": online.MacroF1(shared) + online.MicroF1(shared),
        "online matrix": online.ConfusionMatrix(),
    }
    for metric in metrics.values():
        metric.update_many(TRUTH, PREDICTION, SCORES)
    for name in ("FBeta", "MicroFBeta"):
        metrics[f"{name} precision"] = metrics[name].precision
        metrics[f"{name} recall"] = metrics[name].recall
    return metrics


def build_stored_objects():
    return build_counts() | build_results() | build_online_metrics()


def build_deployment_objects():
    """Return the kinds of object that can be stored since release 0.3.0."""
    keys = {"country": list("ababab"), "day": KEY_COLUMNS["date"][:1] * 6}
    truth = {"id": range(6), "label": TRUTH, **keys}
    old, new = ({"id": range(6), "prediction": values} for values in (TRUTH, PREDICTION))
    return {
        "scores by slice": fbeta.count_scores(TRUTH, SCORES, by=keys),
        "thresholds by slice": fbeta.best_threshold(TRUTH, SCORES, by=keys),
        "gate": fbeta.compare_tables(truth, old, new, on="id", by="country", min_rows=3),
    }


def describe_object(stored):
    """Return the public attributes of `stored` as nested lists and strings."""
    match stored:
        case fbeta.ComparisonReport():
            return [repr(stored), stored.to_dict()]
        case fbeta.Slices() | fbeta.SliceScoreCounts() | fbeta.SliceThresholds():
            return [[repr(key), describe_object(matrix)] for key, matrix in stored.items()]
        case fbeta.ConfusionMatrix() | fbeta.MultilabelConfusionMatrix():
            arrays = stored.labels, stored.tp, stored.predicted, stored.support, stored.to_numpy()
            return [stored.rows, stored.dropped, *(array.tolist() for array in arrays)]
        case fbeta.ScoreCounts():
            curve = describe_object(fbeta.threshold_curve(stored))
            return [stored.rows, stored.dropped, stored.pos_label, stored.exact, curve]
        case fbeta.Report():
            return [stored.to_dict(), stored.jaccard.tolist(), stored.names, repr(stored)]
        case fbeta.SliceReport():
            return [repr(stored), *(repr(stored[name].tolist()) for name in stored.columns)]
        case fbeta.Threshold():
            return [np.asarray(field).tolist() for field in (*stored, stored.bound, stored.labels)]
        case tuple():
            return [np.asarray(field).tolist() for field in stored]
    return repr(stored)
