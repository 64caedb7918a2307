import gc
import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fbeta
from support import containers, oracles

LABEL_DOMAINS = [
    [0, 1],
    [0, 1, 2, 100],
    [-1, 0, 1, -100],
    [0, 255, 256, 70_000],
    [2**53, 2**53 + 1, -(2**63), 2**63 - 1],
    [0, 2**63, 2**64 - 1],
    ["", "a", "é", "猫", "twelve bytes", "thirteen byte", "x" * 31, "x" * 32, "x" * 40 + "y"],
]


def assert_counts_match(truth, pred, truth_container, pred_container, ignore=(), missing="raise"):
    cell_counts = oracles.count_cells(truth, pred, None, ignore, missing)
    options = {"ignore": list(ignore), "missing": missing}
    cm = fbeta.count(truth_container, pred_container, **options)
    assert cm.labels.tolist() == oracles.list_classes(cell_counts)
    assert cm.to_numpy().tolist() == [
        [cell_counts.get((t, p), 0) for p in cm.labels.tolist()] for t in cm.labels.tolist()
    ]
    assert (cm.rows, cm.dropped) == (cell_counts.total(), len(truth) - cell_counts.total())
    if cell_counts:
        assert fbeta.per_class(
            truth_container, pred_container, **options
        ).tolist() == oracles.score_classes(cell_counts)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.data(), st.sampled_from(LABEL_DOMAINS), st.sampled_from(["raise", "drop", "wrong"]))
def test_count_matches_oracle_for_any_container_pair(data, domain, missing):
    label = st.sampled_from(domain if missing == "raise" else [*domain, None])
    truth, pred = map(
        list,
        zip(*data.draw(st.lists(st.tuples(label, label), min_size=1, max_size=20)), strict=True),
    )
    factories = containers.STRINGS if isinstance(domain[0], str) else containers.NUMBERS
    columns = [
        factories[data.draw(st.sampled_from(list(factories)))](values) for values in (truth, pred)
    ]
    assume(all(values is not None for values in columns))
    assert_counts_match(
        truth, pred, *columns, data.draw(st.lists(st.sampled_from(domain), max_size=2)), missing
    )


#: Numeric containers that cannot represent a missing value.
NON_NULLABLE_CONTAINERS = {"pandas", "buffer", "dlpack"}
CONTAINER_CASES = [
    pytest.param(domain, make_container, has_nulls, id=f"{label_type}-{name}-{has_nulls=}")
    for label_type, domain, factories in [
        ("numbers", [0, 1], containers.NUMBERS),
        ("strings", LABEL_DOMAINS[-1], containers.STRINGS),
    ]
    for name, make_container in factories.items()
    for has_nulls in (False, True)
    if not (has_nulls and label_type == "numbers" and name in NON_NULLABLE_CONTAINERS)
]


def test_container_cases_omit_only_nulls_in_non_nullable_containers():
    assert len(CONTAINER_CASES) == 2 * (len(containers.NUMBERS) + len(containers.STRINGS)) - 3
    assert all(containers.NUMBERS[name]([0, None]) is None for name in NON_NULLABLE_CONTAINERS)


@pytest.mark.parametrize(("domain", "make_container", "has_nulls"), CONTAINER_CASES)
def test_count_matches_oracle_for_each_container_at_simd_lengths(domain, make_container, has_nulls):
    truth, pred = (
        [[*domain, None][code] for code in codes]
        for codes in oracles.make_noisy_labels(701, len(domain) + has_nulls)
    )
    container = make_container(truth)
    assert container is not None
    assert_counts_match(truth, pred, container, pred, missing="wrong")


@pytest.mark.parametrize("class_count", [60, 300, 70_000])
@pytest.mark.parametrize(
    "make_container",
    [
        pa.array,
        pl.Series,
        pd.Categorical,
        lambda v: pa.array(v).dictionary_encode(),
        lambda v: np.array(v, object),
        np.array,
    ],
)
def test_string_labels_match_codes_across_blocks_and_threads(make_container, class_count):
    truth, pred = oracles.make_noisy_labels(150_000, class_count)
    columns = [
        make_container([f"class {code:06}" for code in codes.tolist()]) for codes in (truth, pred)
    ]
    np.testing.assert_array_equal(fbeta.per_class(*columns), fbeta.per_class(truth, pred))


def test_count_is_correct_on_inputs_that_other_libraries_miscount():
    large_labels = pd.Series([2**53, 2**53 + 1], dtype="Int64")
    assert fbeta.score(large_labels, large_labels.array[::-1], average="macro") == 0
    assert (
        fbeta.score(
            *(pd.Categorical(["a", "b"], list(order)) for order in ("ab", "ba")), average="macro"
        )
        == 1
    )
    assert fbeta.score(np.array([255, 0, 2], np.uint8).view(bool), [1, 0, True]) == 1
    assert fbeta.count(np.array([156], np.uint8), [156], ignore=-100).rows == 1
    assert fbeta.count(np.array([-1]), np.array([2**64 - 1], np.uint64)).labels.tolist() == [
        -1,
        2**64 - 1,
    ]


def test_score_accepts_broadcast_and_memory_mapped_arrays(tmp_path):
    mapped = np.memmap(tmp_path / "labels", "i2", "w+", shape=100_000)
    mapped[::4] = 1
    assert fbeta.score(mapped, np.broadcast_to(1.0, mapped.shape)) == 0.4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            pa.chunked_array(
                [pa.array(["a"]).dictionary_encode(), pa.array(["b", None]).dictionary_encode()]
            ),
            "row 2 is missing",
        ),
        (["a", "b", 1], "row 2 .*mixes strings with numbers"),
        ([0, 1, 0.5], "row 2 is 0.5.*best_threshold"),
        (np.array([0, np.nan, 0.5]), "row 1 is missing"),
        (np.array([0, 1, np.inf], "f2"), "row 2 is infinite"),
        ([0, 2**64, 1], "row 1 does not fit"),
        ([0, 1, object()], "row 2 has type object"),
        (list(np.arange(3).astype("M8[ns]")), "row 0 has type datetime64"),
        (np.array([b"a", b"\xff", b""]), "row 1 is not valid Unicode"),
        (np.arange(3).astype("M8[s]"), "dtype datetime64"),
        (pa.array([b"ab"] * 3, pa.binary(2)), "Arrow type FixedSizeBinary"),
        ([[0], [1, 2], [3]], "different lengths"),
        (containers.Tensor(np.arange(3), device=2), "GPU"),
        (pa.DictionaryArray.from_arrays([0, 5, 0], ["a"], safe=False), "row 1.*corrupt"),
    ],
)
def test_invalid_label_error_names_argument_and_row(values, message):
    with pytest.raises(ValueError, match=f"y_true.*{message}"):
        fbeta.count(values, values)


@pytest.mark.parametrize("threads", [1, 4])
def test_error_reports_first_invalid_row_for_any_thread_count(threads):
    truth, pred = np.zeros((2, 2_000_000))
    truth[[900_001, 1_000_001]], pred[900_000] = 0.5, np.nan
    with pytest.raises(ValueError, match="y_pred at row 900000 is missing"):
        fbeta.score(truth, pred, threads=threads)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a,
        np.asfortranarray,
        lambda a: a[::-1, ::2, 1:],
        lambda a: a.transpose(1, 2, 0),
        np.ndarray.tolist,
    ],
)
def test_count_accepts_masks_of_any_layout(arrange):
    truth, pred = (
        np.repeat(codes, 50).reshape(10, 40, 100).astype(np.uint8)
        for codes in oracles.make_noisy_labels(800, 21)
    )
    truth[truth == 20] = 255
    truth, pred = arrange(truth), arrange(pred)
    assert_counts_match(
        np.ravel(truth).tolist(), np.ravel(pred).tolist(), truth, pred, ignore=[255]
    )
    per_image = np.arange(len(truth))
    flat = np.repeat(per_image, np.size(truth) // len(truth))
    assert fbeta.count(truth, pred, sample_weight=per_image.tolist()) == fbeta.count(
        np.ravel(truth), np.ravel(pred), sample_weight=flat
    )


def test_invalid_pixel_error_reports_position():
    mask = np.zeros((2, 3, 4), order="F")
    mask[1, 0, 0] = mask[0, 2, 3] = 0.5
    with pytest.raises(ValueError, match=r"row 0, position \[2, 3\]"):
        fbeta.score(mask, mask)


def test_2d_input_requires_multilabel_option():
    square = np.eye(2, dtype=int)
    with pytest.raises(ValueError, match=r"multilabel=True.*multilabel=False"):
        fbeta.score(square, square)
    cm = fbeta.count(square, square, multilabel=False)
    for resumed in (pickle.loads(pickle.dumps(cm)), fbeta.ConfusionMatrix() + cm, cm):
        resumed.update(square, square)
        assert resumed.rows == 8


@pytest.mark.slow
def test_arrow_buffers_are_released_exactly_once():
    gc.collect()
    before = pa.total_allocated_bytes()
    kept = pa.chunked_array([["a", "b"], ["a"]])
    for _ in range(100_000):
        fbeta.count(kept, pa.array(["a", "b", "b"]))
    with pytest.raises(ValueError):
        fbeta.count(kept, pa.array([None, "b", "b"]))
    assert kept.to_pylist() == ["a", "b", "a"]
    del kept
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_pandas_input_works_without_pyarrow():
    assert (
        oracles.run_in_subprocess("""
        import sys
        sys.modules["pyarrow"] = None
        import fbeta, pandas as pd
        words, numbers = pd.Series(["a", None, "b"]), pd.Series([1, None, 0], dtype="Int8")
        first = fbeta.score(words, words.astype("category"), pos_label="a", missing="drop")
        print(first, fbeta.score(numbers, numbers, missing="drop"))
    """)
        == "1.0 1.0"
    )


def test_row_weights_broadcast_over_column_major_mask():
    truth, pred = (
        np.asfortranarray([[1, 1, 1], [0, 0, 1]]),
        np.asfortranarray([[1, 1, 1], [1, 1, 0]]),
    )
    cm = fbeta.count(truth, pred, sample_weight=np.array([[1], [10]]), multilabel=False)
    assert cm.to_numpy().tolist() == [[0, 20], [10, 3]]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_integers_stay_exact_in_frame_with_floats(make_frame):
    truth, pred = (
        make_frame({"a": large_labels, "b": [1.0, 0.0]})
        for large_labels in ([2**53 + 1, 2**53], [2**53, 2**53 + 1])
    )
    assert fbeta.per_class(truth, pred, multilabel=False).tolist() == [1, 1, 0, 0]


def test_count_accepts_masked_extension_decimal_and_bytes_input():
    images = [np.ones((2, 2), int), np.ma.array(np.zeros((2, 2), int), mask=np.eye(2))]
    assert fbeta.count(images, images, missing="drop").dropped == 2
    assert (
        fbeta.score(
            pa.ExtensionArray.from_storage(pa.bool8(), pa.array([-1, 0], pa.int8())), [1, 0]
        )
        == 1
    )
    assert (
        fbeta.count([0, 0], [0, 0], sample_weight=pa.array([Decimal("0.5"), Decimal("1.25")])).tp
        == 1.75
    )
    assert fbeta.per_class([b"a", b"b"], [b"a", b"a"], {b"a": 0, b"b": 2}).tolist() == [0.5, 0]


@pytest.mark.parametrize("dtypes", [(bool, bool), (bool, "u1"), ("i1", "u1")])
def test_binary_columns_accept_late_third_value(dtypes):
    truth, pred = oracles.make_noisy_labels(100_000, 2)
    pred[70_000] = 2
    truth, pred = truth.astype(dtypes[0]), pred.astype("u1").view(dtypes[1])
    assert_counts_match(truth.tolist(), pred.tolist(), truth, pred)


@pytest.mark.parametrize("class_count", [30, 6000])
@pytest.mark.parametrize("make_container", [pa.array, pl.Series, np.array, list, pd.Categorical])
def test_equal_strings_are_one_label_across_containers(class_count, make_container):
    # A common prefix, and lengths below and above the limit for packed-string comparison.
    words = np.array([f"shared_{'x' * (i % 32)}{i}" for i in range(class_count)])
    truth, pred = (
        words[codes].tolist() for codes in oracles.make_noisy_labels(40_000, class_count)
    )
    cm = fbeta.count(pa.array(truth), make_container(pred), ignore=[words[0], words[29]])
    kept = [pair for pair in zip(truth, pred, strict=True) if pair[0] not in words[[0, 29]]]
    labels = sorted({label for pair in kept for label in pair} - {words[0], words[29]})
    tp = Counter(t for t, p in kept if t == p)
    assert (cm.labels.tolist(), cm.tp.tolist()) == (labels, [tp[label] for label in labels])
