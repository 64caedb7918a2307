"""Label sets against scikit-learn, spans against seqeval, and rows of any lengths."""

import inspect
import pickle
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seqeval.metrics
import seqeval.scheme
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics, preprocessing

import fbeta
import fbeta.seqeval
from fbeta import label_sets, spans


def make_arrow_lists(rows, list_type=pa.list_):
    return pa.array(
        [rows[0], *rows], list_type(pa.array([value for row in rows for value in row or ()]).type)
    )[1:]


CONTAINER_FACTORIES = [
    list,
    lambda rows: tuple(map(tuple, rows)),
    lambda rows: [np.array(row) for row in rows],
    pd.Series,
    lambda rows: pl.from_arrow(make_arrow_lists(rows)),
    make_arrow_lists,
    lambda rows: pa.chunked_array(
        [(array := make_arrow_lists(rows, pa.large_list))[:1], array[1:]]
    ),
    lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(make_arrow_lists(rows))),
]


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.sampled_from([[0, 1, 2, 3], [-7, 2**40, 5], ["a", "b", "a long tag"]]),
    st.sampled_from([*CONTAINER_FACTORIES, None]),
    st.sampled_from(["micro", "macro", "weighted", "samples"]),
    st.data(),
)
def test_label_sets_score_as_their_indicator_matrix(domain, make_container, average, data):
    row = st.lists(st.sampled_from(domain), max_size=4)
    truth, pred = map(
        list,
        zip((domain[:2], []), *data.draw(st.lists(st.tuples(row, row), max_size=9)), strict=True),
    )
    weights = data.draw(st.none() | st.just(np.arange(len(truth)) + 0.5))
    binarizer = preprocessing.MultiLabelBinarizer().fit(truth + pred)
    options = {"average": average, "sample_weight": weights, "zero_division": 0}
    expected = metrics.fbeta_score(*map(binarizer.transform, (truth, pred)), beta=2, **options)
    columns = [
        label_sets(make_container(rows)) if make_container else list(map(set, rows))
        for rows in (truth, pred)
    ]
    assert fbeta.score(*columns, 2, **options) == pytest.approx(expected, abs=1e-14)
    cm = fbeta.count(*columns)
    assert cm.labels.tolist() == binarizer.classes_.tolist()
    assert (
        cm.to_numpy().tolist()
        == metrics.multilabel_confusion_matrix(*map(binarizer.transform, (truth, pred))).tolist()
    )


@given(
    st.lists(
        st.tuples(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=6)] * 2),
        min_size=1,
        max_size=5,
    )
)
def test_bags_give_token_f1(rows):
    row_scores = [2 * (Counter(t) & Counter(p)).total() / (len(t) + len(p)) for t, p in rows]
    columns = (label_sets(column, repeats=True) for column in zip(*rows, strict=True))
    assert fbeta.score(*columns, average="samples") == pytest.approx(np.mean(row_scores))


def test_label_sets_accept_integer_ids():
    micro = {"average": "micro"}
    assert (
        fbeta.score(label_sets([[0, 1], [2], [1]]), label_sets([[0], [2], [1, 2]]), **micro) == 0.75
    )
    assert (
        fbeta.score(label_sets([[0, 1], [1, 2]]), label_sets(np.array([[1, 0], [2, 1]])), **micro)
        == 1
    )
    assert (
        fbeta.score([[1, 1, 0], [0, 0, 1]], label_sets([[1, 0], [2, -1]]), ignore=-1, **micro) == 1
    )
    with pytest.raises(ValueError, match="has the label 3, but no column is for it"):
        fbeta.count(np.eye(3), label_sets([[0], [1], [3]]))
    tags = label_sets(pa.ListArray.from_arrays(np.arange(500_001) * 2, np.arange(1_000_000) * 7919))
    assert len(fbeta.count(tags, tags).labels) == 1_000_000


@pytest.mark.parametrize("make_container", [list, make_arrow_lists, pd.Series])
def test_null_label_sets_follow_missing_option(make_container):
    truth, pred = (
        label_sets(make_container([["a"], ["a"], None])),
        label_sets(make_container([["a"], None, ["b"]])),
    )
    with pytest.raises(ValueError, match="y_true at row 2 is missing"):
        fbeta.count(truth, pred)
    for missing, row_count in ("drop", 1), ("wrong", 2):
        cm = fbeta.count(truth, pred, missing=missing)
        assert (cm.rows, cm.dropped, cm.support.tolist(), cm.predicted.tolist()) == (
            row_count,
            3 - row_count,
            [row_count],
            [1],
        )


@pytest.mark.parametrize("make_container", CONTAINER_FACTORIES)
def test_ragged_sequences_are_scored_elementwise(make_container):
    truth, pred = (
        make_container([["N", "V", "N"], ["D", "N"]]),
        make_container([["N", "V", "V"], ["D", "N"]]),
    )
    assert fbeta.score(truth, pred, average="micro", multilabel=False) == 0.8
    assert fbeta.score_by(
        truth, pred, ["x", "y"], average="micro", multilabel=False, sample_weight=[2, 5]
    ) == {"x": 2 / 3, "y": 1}
    with pytest.raises(ValueError, match=r"label_sets.*spans.*multilabel=False"):
        fbeta.score(truth, pred, average="micro")
    with pytest.raises(
        ValueError, match="y_pred at row 0 has 2 values but that row of y_true has 3"
    ):
        fbeta.count(truth, make_container([["N", "V"], ["V", "D", "N"]]), multilabel=False)


def test_count_accepts_images_of_different_sizes():
    images = [np.arange(600).reshape(20, 30) % 3, np.arange(6).reshape(2, 3) % 2]
    flat = np.concatenate([image.ravel() for image in images])
    assert fbeta.count(images, images, multilabel=False) == fbeta.count(flat, flat)
    with pytest.raises(ValueError, match=r"row 1 has shape \(3, 2\)"):
        fbeta.count(images, [images[0], images[1].T], multilabel=False)


PREFIXES_BY_SCHEME = {
    None: "BIES",
    "IOB1": "BI",
    "IOB2": "BI",
    "IOE1": "IE",
    "IOE2": "IE",
    "IOBES": "BIES",
    "BILOU": "BILU",
}


def generate_sentences(scheme, seed, sentence_count=12):
    random = np.random.default_rng(seed)
    tags = [
        "O",
        "O",
        *(
            f"{prefix}{entity_suffix}"
            for prefix in PREFIXES_BY_SCHEME[scheme]
            for entity_suffix in ["-X", "-LONG-TYPE-NAME", ""][: 1 + seed % 3]
        ),
    ]
    truth = [random.choice(tags, random.integers(0, 9)).tolist() for _ in range(sentence_count)] + [
        [tag_name for tag_name in tags[2:] for _ in "12"] + ["O"]
    ]
    return (
        tags,
        truth,
        [
            [str(random.choice(tags)) if random.random() < 0.2 else tag for tag in row]
            for row in truth
        ],
    )


@pytest.mark.slow
@settings(max_examples=700)
@given(
    st.sampled_from(list(PREFIXES_BY_SCHEME)),
    st.integers(0, 10**6),
    st.sampled_from(CONTAINER_FACTORIES),
    st.booleans(),
)
def test_spans_and_seqeval_module_match_seqeval(scheme, seed, make_container, suffix):
    _, truth, pred = generate_sentences(scheme, seed)
    options = {"zero_division": seed % 2} | (
        {"mode": "strict", "scheme": getattr(seqeval.scheme, scheme)} if scheme else {}
    )
    expected = seqeval.metrics.f1_score(truth, pred, average=None, **options)
    assert fbeta.per_class(
        spans(make_container(truth), scheme=scheme), spans(make_container(pred), scheme=scheme)
    ) == pytest.approx(expected)
    if suffix:
        truth, pred = (
            [["-".join(tag.split("-", 1)[::-1]) for tag in row] for row in column]
            for column in (truth, pred)
        )
    calls = [
        ("classification_report", {"digits": seed % 5}),
        ("classification_report", {"output_dict": True}),
    ] * (len(expected) > 0)
    calls += [
        (name, {"average": average})
        for name in ("f1_score", "precision_score", "recall_score")
        for average in ["micro", "macro", "weighted"][: 1 + 2 * (len(expected) > 0)]
    ]
    for name, call_options in calls:
        actual, reference = (
            getattr(library, name)(truth, pred, suffix=suffix, **options, **call_options)
            for library in (fbeta.seqeval, seqeval.metrics)
        )
        assert actual == reference
    assert fbeta.seqeval.accuracy_score(truth, pred) == seqeval.metrics.accuracy_score(truth, pred)


@pytest.mark.parametrize("name", fbeta.seqeval.__all__)
def test_signatures_match_seqeval(name):
    actual, expected = (
        [
            (parameter.name, parameter.kind, parameter.default)
            for parameter in inspect.signature(getattr(library, name)).parameters.values()
        ]
        for library in (fbeta.seqeval, seqeval.metrics)
    )
    assert actual == expected


def test_seqeval_module_is_correct_on_inputs_that_seqeval_miscounts():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert seqeval.metrics.f1_score([["U-X", "U-X"]], [["B-X", "L-X"]]) == 1
    assert fbeta.seqeval.f1_score([["U-X", "U-X"]], [["B-X", "L-X"]]) == 0
    assert (
        fbeta.seqeval.recall_score([["B-X"], ["B-X"]], [["B-X"], ["O"]], sample_weight=[3, 1])
        == 0.75
    )


@pytest.mark.parametrize("scheme", PREFIXES_BY_SCHEME)
def test_spans_accept_padded_ids_and_logits(scheme):
    tags, truth, pred = generate_sentences(scheme, 1, 3000)
    random, tags = np.random.default_rng(0), sorted(set(tags))
    ids, logits = np.full((len(truth), 24), -100), random.random((len(truth), 24, len(tags)), "f4")
    for row, row_tags in enumerate(truth):
        indices = np.sort(random.choice(24, len(row_tags), replace=False))
        ids[row, indices] = list(map(tags.index, row_tags))
        logits[row, indices, list(map(tags.index, pred[row]))] = 2
    logits[ids == -100] *= np.where(random.random() < 0.5, np.nan, 1)
    expected, options = (
        fbeta.count(spans(truth, scheme=scheme), spans(pred, scheme=scheme)),
        {"scheme": scheme, "classes": dict(enumerate(tags))},
    )
    for predicted in (
        spans(fbeta.argmax(logits, -1), **options),
        spans(fbeta.argmax(logits, 2, classes=tags), scheme=scheme),
    ):
        assert fbeta.count(spans(ids, **options), predicted, ignore=-100, threads=3) == expected


@pytest.mark.parametrize(
    "make_container",
    [
        list,
        lambda rows: pa.array(
            [
                [dict(zip(("start", "end", "label"), entity, strict=True)) for entity in row]
                for row in rows
            ]
        ),
    ],
)
def test_spans_accept_entity_lists(make_container):
    truth, pred = (
        [[], [(0, 5, "X"), (2, 3, "Y"), (0, 5, "X")], [(0, 1, "X")]],
        [[(0, 5, "X")], [(2, 3, "Y"), (0, 4, "X")], []],
    )
    cm = fbeta.count(spans(make_container(truth)), spans(make_container(pred)))
    assert np.array([cm.tp, cm.predicted, cm.support]).tolist() == [[0, 1], [2, 1], [2, 1]]
    assert fbeta.score(spans(make_container(truth)), spans([[], [], []]), average="micro") == 0


@pytest.mark.parametrize("wrap", [spans, label_sets])
def test_every_function_treats_sentence_as_row(wrap):
    _, truth, pred = generate_sentences(None, 1, 99)
    columns, by, micro = (wrap(truth), wrap(pred)), np.arange(100) % 3, {"average": "micro"}
    total, group_counts = (
        fbeta.count(*columns),
        [fbeta.count(wrap(truth[key::3]), wrap(pred[key::3])) for key in range(3)],
    )
    assert list(fbeta.count_by(*columns, by).values()) == group_counts and sum(
        group_counts
    ) == total == pickle.loads(pickle.dumps(total))
    assert (
        fbeta.count(*columns, frequency=by) == group_counts[1] + group_counts[2] + group_counts[2]
    )
    assert fbeta.score_by(*columns, by, average="macro") == {
        key: fbeta.score(counts, average="macro") for key, counts in enumerate(group_counts)
    }
    table = pa.table({"label": truth, "prediction": pred})
    for source in (
        table,
        table.to_reader(7),
        table.to_pandas(),
        table.to_pylist(),
        pl.from_arrow(table).lazy(),
    ):
        assert fbeta.count_table(source, wrap("label"), wrap("prediction")) == total
    cm = fbeta.MultilabelConfusionMatrix()
    cm.update(*columns), cm.update(wrap([]), wrap([]))
    assert cm == total and fbeta.report(*columns).micro.fbeta == fbeta.score(cm, **micro)
    score, low, high = fbeta.interval(*columns, **micro)
    assert (
        low < score == fbeta.score(cm, **micro) < high
        and fbeta.compare(*columns, columns[0], **micro).p_value < 0.01
    )


@pytest.mark.parametrize(
    ("pred", "message"),
    [
        (spans([["O"], ["O", "PER"]]), "y_pred at row 1, position 1 is 'PER', which is no tag"),
        (spans([["O"], ["ORG", "O"]]), "row 1, position 0 is 'ORG'"),
        (spans([["O"], ["S-X", "O"]], scheme="IOB2"), "'S-X', which is no tag.*B- I-"),
        (spans([["O"], ["O", None]]), "row 1, position 1 is missing"),
        (spans([["O"], ["O"]]), "y_pred at row 1 has 1 values but that row of y_true has 2"),
        (spans([["O"]]), "2 rows but y_pred has 1"),
        (spans([[0], [0, -100]], classes=["O"]), "position 1 is -100.*ignore=-100"),
        (spans(["O", "O"]), "one flat list of tags"),
        (spans([[], [(0, 1, "X")]]), "one form"),
        (label_sets([["O"], ["O"]]), "different kinds of input"),
        (fbeta.at_least(np.eye(2), [0.5, 0.5]), "y_pred is not sentences"),
    ],
)
def test_invalid_sentence_error_names_row_and_position(pred, message):
    with pytest.raises(ValueError, match=message):
        fbeta.count(spans([["O"], ["O", "B-X"]]), pred)


SCORES = np.array([[0.9, 0.1, 0.8], [0.2, 0.7, 0.6], [0.1, 0.9, 0.3]])


@pytest.mark.parametrize(
    ("rows", "padding", "scores"),
    [
        ([[0, 2], [2, 1], [0, 1]], 1, SCORES),
        ([[1, 0], [2, 1], [0, 0]], 0, SCORES),
        ([["c", "-"], ["b", "a"], ["-", "-"]], "-", pd.DataFrame(SCORES, columns=list("abc"))),
        ([[2, 1], [1, 1], [0, 2]], 1, pd.DataFrame(SCORES, columns=list("abc"))),
    ],
)
def test_label_set_padding_does_not_apply_to_indicator_matrix(rows, padding, scores):
    labels = "abc" if isinstance(padding, str) else range(3)
    indicators = np.array([[label in row and label != padding for label in labels] for row in rows])
    sets, thresholded = fbeta.label_sets(rows), fbeta.at_least(scores, 0.5)
    for average in ("micro", "macro", "samples"):
        options = {"average": average, "zero_division": 0}
        assert fbeta.score(sets, thresholded, 2, ignore=padding, **options) == pytest.approx(
            metrics.fbeta_score(indicators, SCORES >= 0.5, beta=2, **options)
        )
        assert fbeta.score(thresholded, sets, 2, ignore=padding, **options) == pytest.approx(
            metrics.fbeta_score(SCORES >= 0.5, indicators, beta=2, **options)
        )


def test_repeats_are_rejected_with_indicator_matrix():
    bags = fbeta.label_sets([[0, 0], [1], [2]], repeats=True)
    frame = pd.DataFrame(SCORES > 0.5, columns=list("abc"))
    for other in (SCORES > 0.5, frame, fbeta.at_least(SCORES, 0.5)):
        with pytest.raises(ValueError, match="y_true has repeats=True"):
            fbeta.score(bags, other, average="micro")
    with pytest.raises(ValueError, match="y_true has repeats=True"):
        fbeta.best_threshold(bags, SCORES)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_label_sets_pair_with_single_label_frame(make_frame):
    sets, labels = fbeta.label_sets([["a", "b"], ["c"]]), make_frame({"guess": ["a", "b"]})
    assert fbeta.score(sets, labels, average="micro") == 2 / 5
    assert fbeta.score(labels, sets, average="micro") == 2 / 5


def test_label_sets_accept_one_column_array_and_reject_ambiguous_frame():
    sets, frame = label_sets([[0], [], [0], []]), pd.DataFrame({"a": [1, 0, 1, 0]})
    for matrix in (frame.to_numpy(), frame.to_numpy(object), [[1], [0], [1], [None]]):
        assert fbeta.score(sets, matrix, average="micro", missing="drop") == 1
    for ambiguous in (frame, frame.astype(object), fbeta.at_least(frame, 0.5)):
        with pytest.raises(ValueError, match="y_pred is a frame of one column"):
            fbeta.score(sets, ambiguous, average="micro")


def test_compare_matches_both_frames_to_label_sets_by_name():
    sets = label_sets([["a"], ["b"], ["b"]] * 5)
    frame = pd.DataFrame({"a": [1, 0, 0] * 5, "b": [0, 1, 1] * 5})
    reordered = frame[["b", "a"]]
    thresholded = fbeta.at_least(frame, 0.5), fbeta.at_least(reordered, 0.5)
    for models in [(frame, reordered), thresholded, (sets, reordered), (reordered, sets)]:
        assert fbeta.compare(sets, *models, average="micro", resamples=9).difference == 0


def test_dropped_row_needs_no_column_for_its_labels():
    frame = pd.DataFrame({"a": [1, 1, 0], "b": [0, 1, 1]})
    masked = pa.ListArray.from_arrays(
        [0, 1, 2, 3], ["a", "z", "b"], mask=pa.array([False, True, False])
    )
    for rows in ([["a"], ["z", None], ["b"]], masked):
        assert fbeta.score(label_sets(rows), frame, missing="drop", average="micro") == 1


@pytest.mark.parametrize("make_container", [list, pa.array, pl.Series, pd.Series, np.array])
def test_separator_rejects_rows_that_are_lists(make_container):
    rows, predictions = make_container([["New York", "NYC"]]), fbeta.label_sets([["NYC"]])
    with pytest.raises(ValueError, match="omit separator="):
        fbeta.count(fbeta.label_sets(rows, separator=" "), predictions)
    assert fbeta.score(fbeta.label_sets(rows), predictions, average="micro") == 2 / 3


@pytest.mark.parametrize(
    ("separator", "expected"),
    [
        (" ", ["10", "a", "b", "c;d", "km"]),
        ("\t", ["10", "a b", "c;d", "km"]),
        (";", ["10\nkm\t a b\r\nc", "d"]),
    ],
)
def test_whitespace_separator_matches_other_whitespace(separator, expected):
    rows = fbeta.label_sets(["10\nkm\t a b\r\nc;d"], separator=separator)
    assert fbeta.count(rows, rows).labels.tolist() == expected
