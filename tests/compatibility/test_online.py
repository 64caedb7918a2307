import collections
import inspect
import math
import pickle
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import settings, stateful
from hypothesis import strategies as st

import fbeta
from fbeta import online
from support import oracles


def update_metric(metric, truth, pred):
    for t, p in zip(truth, pred, strict=True):
        assert metric.update(y_true=t, y_pred=p) is None
    return metric


def test_metric_repr_matches_river_examples():
    binary = [False, False, False, True, True, True], [False, False, True, True, False, False]
    assert [repr(update_metric(m, *binary)) for m in (online.FBeta(beta=2), online.F1())] == [
        "FBeta: 35.71%",
        "F1: 40.00%",
    ]
    multi_fbeta = online.MultiFBeta(betas={0: 0.25, 1: 1, 2: 4}, weights={0: 1, 1: 1, 2: 2})
    printed = [
        str(update_metric(m, [0, 1, 2, 2, 2], [0, 0, 2, 2, 1]))
        for m in (
            online.MacroFBeta(0.8),
            online.MicroFBeta(2),
            online.WeightedFBeta(0.8),
            multi_fbeta,
        )
    ]
    assert printed == [
        "MacroFBeta: 48.60%",
        "MicroFBeta: 60.00%",
        "WeightedFBeta: 62.63%",
        "MultiFBeta: 46.88%",
    ]


def test_metrics_are_correct_on_inputs_that_river_miscounts():
    assert update_metric(online.F1(pos_val="spam"), ["spam", "ham"], ["spam", "ham"]).get() == 1
    for zero in (0, False):
        assert update_metric(online.F1(pos_val=zero), [0, 0, 0, 1], [0, 0, 1, 1]).get() == 0.8
    assert update_metric(online.FBeta(math.inf), [1, 1], [1, 0]).get() == 0.5
    metric = online.MacroF1()
    metric.update(0, 1, np.float64(0))
    assert metric.get() == 0

    cm = online.ConfusionMatrix()
    collection = update_metric(
        online.F1(cm, pos_val=2) + online.MacroF1(cm), [0, 1, 2, 2, 2], [1, 0, 2, 2, 1]
    )
    assert cm.n_samples == 5 and collection.get() == pytest.approx([0.8, 0.8 / 3])
    assert cm.true_negatives(2) == 2


@pytest.mark.parametrize("beta", [-1, math.nan, 1e200])
def test_metrics_reject_invalid_beta(beta):
    for make_metric in (
        online.FBeta,
        online.MacroFBeta,
        lambda beta: online.MultiFBeta({0: beta}, None),
    ):
        with pytest.raises(ValueError, match="beta"):
            make_metric(beta)


@pytest.mark.parametrize(
    ("method", "sample"),
    [
        ("update", ("new", 1, math.nan)),
        ("update", ("new", 1, 1.7e308)),
        ("update", ("new", 1, "1")),
        ("update", ("new", {1: 0.5})),
        ("update", ("new", math.nan)),
        ("revert", (1, 0)),
        ("revert", (0, 0)),
        ("revert", ("new", 1)),
        ("update_many", (["new", "b"], ["new", "b"], [1, math.nan])),
        ("update_many", (["new", []], ["new", 1])),
        ("update_many", (pa.array([1, math.nan]), [1, 1])),
    ],
)
def test_metric_is_unchanged_by_rejected_sample(method, sample):
    metric = update_metric(online.MacroF1(), [0, 1], [1, 1])
    before = pickle.dumps(metric)
    with pytest.raises((TypeError, ValueError)):
        getattr(metric, method)(*sample)
    assert pickle.dumps(metric) == before


LABEL = st.sampled_from([0, 1, True, 2.0, "a", "b", b"a", (1, 2), 0.5, 10**30])
WEIGHT = st.sampled_from([1.0, 0.0, 2.0, 0.1, 0.3, 1e12, 1e-3])
SAMPLES = st.lists(st.tuples(LABEL, LABEL, WEIGHT), max_size=4)


class MetricStateMachine(stateful.RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.metric, self.samples = online.MacroFBeta(2), []

    @stateful.rule(sample=st.tuples(LABEL, LABEL, WEIGHT))
    def update(self, sample):
        self.metric.update(*sample)
        self.samples.append(sample)

    @stateful.precondition(lambda self: self.samples)
    @stateful.rule(index=st.integers(0))
    def revert(self, index):
        self.metric.revert(*self.samples.pop(index % len(self.samples)))

    @stateful.rule(samples=SAMPLES, merge=st.booleans())
    def update_many_or_merge(self, samples, merge):
        target = self.metric.clone() if merge else self.metric
        target.update_many(*([sample[i] for sample in samples] for i in range(3)))
        if merge:
            self.metric.merge(target)
        self.samples += samples

    @stateful.rule(use_pickle=st.booleans())
    def copy(self, use_pickle):
        self.metric = (
            pickle.loads(pickle.dumps(self.metric))
            if use_pickle
            else self.metric.clone(include_attributes=True)
        )

    @stateful.invariant()
    def assert_matches_oracle(self):
        cm, cell_counts = (
            self.metric.cm,
            oracles.count_cells(*([sample[i] for sample in self.samples] for i in range(3))),
        )
        labels = list({label for pair in cell_counts for label in pair})
        assert (set(cm.classes), len(cm.classes), cm.n_samples) == (
            set(labels),
            len(labels),
            len(self.samples),
        )
        for metric, average in [
            (self.metric, "macro"),
            (online.MicroFBeta(2, cm), "micro"),
            (online.WeightedFBeta(2, cm), "weighted"),
        ]:
            assert metric.get() == pytest.approx(
                oracles.compute_score(cell_counts, 2, average, labels) if labels else 0, abs=1e-14
            )
        assert online.FBeta(2, cm).get() == pytest.approx(
            oracles.score_classes(cell_counts, 2, [1])[0], abs=1e-14
        )


TestMetricStateMachine = MetricStateMachine.TestCase
TestMetricStateMachine.settings = settings(max_examples=100, stateful_step_count=30)


def test_rolling_updates_do_not_accumulate_rounding_error():
    weights = np.random.default_rng(0).random(1_000_000)
    weights[1000] = 1e12
    metric, window = online.MacroF1(), collections.deque()
    for sample in zip(
        *(column.tolist() for column in (*oracles.make_noisy_labels(len(weights), 5), weights)),
        strict=True,
    ):
        metric.update(*sample)
        window.append(sample)
        if len(window) > 100:
            metric.revert(*window.popleft())
    assert metric.get() == pytest.approx(
        oracles.compute_score(oracles.count_cells(*zip(*window, strict=True)), 1, "macro"),
        abs=1e-15,
    )


@pytest.mark.slow
def test_revert_removes_class_with_its_last_sample():
    metric = online.MacroF1()
    tracemalloc.start()
    for step in range(100_000):
        metric.update(f"class {step}", f"class {step + 1}", 0.1)
        if step >= 10:
            metric.revert(f"class {step - 10}", f"class {step - 9}", 0.1)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(metric.cm.classes) == 11 and allocated_bytes < 100_000


class PythonLabel:
    """A label whose `__hash__` and `__eq__` run Python code, which allows a thread switch."""

    def __init__(self, value):
        self.value = value

    def __hash__(self):
        return self.value % 2

    def __eq__(self, other):
        return self.value == other.value


def test_concurrent_updates_are_all_counted():
    metric = online.MacroF1()

    def run_updates(thread_index):
        for step in range(2000):
            metric.update(PythonLabel(thread_index), PythonLabel(step % 5))
            metric.update(PythonLabel(100 + step), PythonLabel(100 + step))
            metric.revert(PythonLabel(100 + step), PythonLabel(100 + step))

    interval, threads = (
        sys.getswitchinterval(),
        [threading.Thread(target=run_updates, args=[thread_index]) for thread_index in range(8)],
    )
    sys.setswitchinterval(1e-6)
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    sys.setswitchinterval(interval)
    assert len(metric.cm.classes) == 8
    assert {metric.cm[PythonLabel(t)][PythonLabel(p)] for t in range(8) for p in range(5)} == {400}


def test_batch_functions_accept_online_matrix():
    truth, pred = oracles.make_noisy_labels(300, 4)
    cm = update_metric(online.ConfusionMatrix(), truth, pred)
    assert fbeta.per_class(cm, 2).tolist() == fbeta.per_class(truth, pred, 2).tolist()
    assert str(fbeta.report(cm)) == str(fbeta.report(truth, pred))
    assert (
        fbeta.score(
            update_metric(online.ConfusionMatrix(), [(1,), None], [(1,), (1,)]), pos_label=(1,)
        )
        == 2 / 3
    )


def test_metrics_pickled_together_share_their_matrix():
    cm = online.ConfusionMatrix()
    first, second = pickle.loads(pickle.dumps([online.F1(cm), online.MultiFBeta({1: 2}, None, cm)]))
    first.update(1, 1)
    assert second.get() == 1 and cm.n_samples == 0 and first > first.clone()


def test_metric_collection_rejects_update_atomically():
    collection = online.F1() + online.F1()
    collection[1].update(1, 1, 8e307)
    for call in (
        lambda: collection.update(1, 1, 8e307),
        lambda: collection.update_many([1], [1], [8e307]),
    ):
        with pytest.raises(ValueError, match="overflows"):
            call()
        assert [metric.cm.n_samples for metric in collection] == [0, 1]


@pytest.mark.parametrize(
    "make_container", [list, pa.array, pd.Series, lambda v: pd.Series(v, dtype="category")]
)
def test_update_many_counts_null_as_label_none(make_container):
    cm = online.ConfusionMatrix()
    cm.update_many(["a", "b"], make_container(["a", None]))
    assert cm["b"][None] == 1


def test_subclass_can_override_native_methods():
    class Doubled(online.FBeta):
        def update(self, y_true, y_pred, w=1.0):
            super().update(y_true, y_pred, 2 * w)

    class Inheriting(online.F1):
        pass

    class Mixed(online.F1, Doubled):
        pass

    class IndirectlyMixed(Inheriting, Doubled):
        pass

    for metric, weight in [
        (Doubled(1), 2),
        (Inheriting(), 1),
        (Mixed(), 2),
        (IndirectlyMixed(), 2),
    ]:
        assert update_metric(metric, [True], [True]).cm.total_weight == weight
    assert str(inspect.signature(online.F1().update)) == "(y_true, y_pred, w=1.0)"
    with pytest.raises(TypeError):
        online.F1.update(object(), True, True)


@pytest.mark.parametrize(
    "corrupt_fields",
    [{"classes": "ab"}, {"classes": {"a", "b"}}, {"entries": {}}, {"entries": [(0, 1, 1, "")]}],
)
def test_setstate_rejects_fields_that_are_not_lists(corrupt_fields):
    state = update_metric(online.ConfusionMatrix(), ["a"], ["b"]).__reduce__()[2]
    with pytest.raises(ValueError, match="truncated or altered"):
        online.ConfusionMatrix().__setstate__(state | corrupt_fields)


def test_update_many_keeps_bytes_distinct_from_strings():
    cm = online.ConfusionMatrix()
    cm.update_many(["a", "a"], ["a", b"a"])
    assert set(cm.classes) == {"a", b"a"}


@pytest.mark.parametrize("make_column", [list, np.array, pl.Series, pa.array, pd.Categorical])
def test_update_many_keeps_bytes_labels(make_column):
    matrix = online.ConfusionMatrix()
    matrix.update(b"a", b"a")
    matrix.update_many(make_column([b"a"]), make_column([b"a"]))
    assert (matrix.classes, matrix.true_positives(b"a")) == ([b"a"], 2)
