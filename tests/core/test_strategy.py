"""Each counting strategy, forced on small input and compared with the oracle."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

import fbeta
from fbeta import _core
from fbeta.sklearn import average_precision_score, roc_auc_score
from support import oracles

CODE_PATHS = [name for name, _ in _core.take_recorded_paths()]
LAYOUTS = ["DenseLayout", "ClassSumsLayout", "DiagonalSparseLayout", "SparseLayout"]
LABEL_DOMAINS = [
    [0, 1],
    [0, 1, 2],
    list(range(7)),
    [-100, 0, 1, 2],
    [5, 2**40, -(2**50)],
    list(range(0, 900, 3)),
]


@pytest.fixture(autouse=True)
def reset_forced_paths():
    yield
    _core.force_paths(None)


@st.composite
def draw_code_paths(draw):
    return [
        draw(st.sampled_from(LAYOUTS)),
        *draw(st.sets(st.sampled_from([path for path in CODE_PATHS if path not in LAYOUTS]))),
    ]


def take_used_paths():
    return {name for name, was_used in _core.take_recorded_paths() if was_used}


def compute_expected_sums(truth, pred, weights, ignore):
    """Return [tp, predicted, support] by label."""
    cell_counts = oracles.count_cells(truth.tolist(), pred.tolist(), weights, ignore)
    return {
        label: oracles.compute_sums(cell_counts, label)
        for label in oracles.list_classes(cell_counts)
    }


def get_class_sums(cm):
    return dict(
        zip(
            cm.labels.tolist(),
            np.transpose([cm.tp, cm.predicted, cm.support]).tolist(),
            strict=True,
        )
    )


@pytest.mark.slow
@settings(max_examples=600)
@given(
    draw_code_paths(),
    st.sampled_from(LABEL_DOMAINS),
    st.sampled_from(["i8", "i4", "u1", "?", "f4", "U"]),
    st.integers(1, 400),
    st.data(),
)
def test_label_counts_match_oracle_on_forced_paths(forced_paths, domain, dtype, row_count, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    run_length = data.draw(st.sampled_from([1, 1, 90]))
    truth, pred = (
        np.repeat(random.choice(domain, row_count), run_length)[:row_count].astype(dtype)
        for _ in range(2)
    )
    weights = data.draw(st.none() | st.just((random.integers(1, 9, row_count) / 4).tolist()))
    ignore, by = (
        data.draw(st.sampled_from([[], [], [truth[0].item()]])),
        random.integers(0, 5, row_count) ** 9,
    )
    options = {"sample_weight": weights, "ignore": ignore, "threads": 3}
    expected = compute_expected_sums(truth, pred, weights, ignore)
    _core.force_paths(forced_paths)
    assert get_class_sums(fbeta.count(truth, pred, **options)) == expected
    if expected:
        assert fbeta.per_class(truth, pred, 0, **options).tolist() == [
            float(tp / (predicted or 1)) for tp, predicted, _ in expected.values()
        ]
        scores = fbeta.score_by(truth, pred, by, math.inf, average="macro", **options)
        for key, cm in fbeta.count_by(truth, pred, by, **options).items():
            expected_group = compute_expected_sums(
                truth[by == key], pred[by == key], weights and np.array(weights)[by == key], ignore
            )
            recalls = [
                float(tp / (support or 1)) for tp, _, support in expected_group.values()
            ] or [math.nan]
            assert get_class_sums(cm) == expected_group and scores[key] == pytest.approx(
                np.mean(recalls), nan_ok=True
            )


@given(
    draw_code_paths(),
    st.integers(1, 300),
    st.integers(1, 70),
    st.sampled_from([np.array, np.asfortranarray, sparse.csr_array]),
    st.booleans(),
)
def test_indicator_counts_match_oracle_on_forced_paths(
    forced_paths, row_count, width, make_container, weighted
):
    random = np.random.default_rng(row_count)
    truth, pred = random.random((2, row_count, width)) < 0.3
    weights, by = (
        random.integers(1, 9, row_count) / 4 if weighted else np.ones(row_count),
        random.integers(0, 3, row_count),
    )
    options = {"sample_weight": weights if weighted else None, "multilabel": True, "threads": 3}
    _core.force_paths(forced_paths)
    slices = fbeta.count_by(make_container(truth), make_container(pred), by, **options)
    for row_weights, cm in [
        (weights, fbeta.count(make_container(truth), make_container(pred), **options)),
        *((weights * (by == key), cm) for key, cm in slices.items()),
    ]:
        expected = [
            row_weights @ (t & p) for t, p in itertools.product([~truth, truth], [~pred, pred])
        ]
        assert cm.to_numpy().reshape(-1, 4).tolist() == np.transpose(expected).tolist()


@given(
    draw_code_paths(),
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 30) | st.floats(-1e9, 1e9)),
        min_size=1,
        max_size=200,
    ),
)
def test_thresholds_match_oracle_on_forced_paths(forced_paths, rows):
    truth, scores = map(np.array, zip((True, 1.0), *rows, strict=True))
    cells_by_threshold = {
        threshold: Counter(zip(truth, scores >= threshold, strict=True)) for threshold in scores
    }
    best = max(
        2 * cells[1, 1] / (2 * cells[1, 1] + cells[1, 0] + cells[0, 1])
        for cells in cells_by_threshold.values()
    )
    _core.force_paths(forced_paths)
    assert fbeta.best_threshold(truth, scores, threads=3).score == pytest.approx(best, rel=1e-15)
    assert fbeta.threshold_curve(truth, scores, threads=3).thresholds.tolist() == sorted(
        cells_by_threshold
    )
    counts = fbeta.count_scores(truth, scores, threads=3)
    assert fbeta.best_threshold(counts).score == pytest.approx(best, rel=1e-15)
    assert fbeta.threshold_curve(counts).thresholds.tolist() == sorted(cells_by_threshold)


@pytest.mark.slow
@given(
    draw_code_paths(),
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 9) | st.floats(-1e300, 1e300), st.integers(0, 4)),
        max_size=200,
    ),
    st.booleans(),
)
def test_areas_match_sklearn_on_forced_paths(forced_paths, rows, weighted):
    truth, scores, weights = map(np.array, zip((True, 1.0, 1), (False, 0, 1), *rows, strict=True))
    options = {"sample_weight": weights / 4 if weighted else None}
    _core.force_paths(forced_paths)
    for function in (roc_auc_score, average_precision_score):
        expected = getattr(metrics, function.__name__)(truth, scores, **options)
        assert function(truth, scores, **options) == pytest.approx(expected, abs=1e-14)
        for infinity, row in itertools.product([-np.inf, np.inf], [0, 1]):
            with pytest.raises(ValueError, match="infinity"):
                function(truth, np.where(np.arange(len(truth)) == row, infinity, scores))


@pytest.mark.parametrize("path", CODE_PATHS)
def test_force_paths_enables_and_disables_each_path(path):
    labels, flags = np.arange(20_000) // 100 % 6, np.arange(20_000) % 3 == 0

    def record_used_paths(forced_paths):
        _core.force_paths(forced_paths), take_used_paths()
        fbeta.score(labels, labels[::-1].copy(), average="macro"), fbeta.score(flags, flags)
        fbeta.score(np.eye(3).T, np.eye(3), average="micro", multilabel=True)
        fbeta.best_threshold(flags, labels), fbeta.count(labels, labels, threads=2)
        fbeta.count_scores(flags, labels), roc_auc_score(flags, labels)
        return take_used_paths()

    prerequisites = {"LinearSearch": [], "IndicatorColumns": ["IndicatorRows"]}.get(
        path, ["DenseRange"]
    )
    assert path in record_used_paths(
        [path, *["DenseLayout"] * (path not in LAYOUTS), *prerequisites]
    )
    assert path in [*LAYOUTS, "Threads"] or path not in record_used_paths([])


@pytest.mark.parametrize("label_count", [150, 250, 300])
def test_count_is_exact_when_late_labels_exceed_byte_codes(label_count):
    names = np.array([f"{label:03}" for label in range(label_count)])
    truth = names[np.concatenate([np.arange(50_000) % 140, np.arange(50_000) % label_count])]
    pred = truth.reshape(-1, 4)[:, [0, 1, 3, 2]].ravel()
    assert get_class_sums(fbeta.count(truth, pred, threads=1)) == compute_expected_sums(
        truth, pred, None, []
    )


def test_common_inputs_use_fast_paths():
    truth, pred = oracles.make_noisy_labels(1 << 22, 10)
    masks = np.repeat(truth[:9000], 300).astype("u1")
    for columns, expected in [
        ((truth, pred), {"DenseRange", "FusedEncode"}),
        ((truth > 4, pred > 4), {"BinaryBytes"}),
        ((masks, masks), {"RunLength"}),
    ]:
        take_used_paths(), fbeta.score(*columns, average="macro")
        assert take_used_paths() >= expected
