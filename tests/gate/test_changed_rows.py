"""``get_changed_rows``, with pandas as the oracle."""

import datetime as dt
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest

import fbeta
from fbeta._gate import changed_rows, inputs

MODELS = ("old", "new")


def make_frame(classes, row_count=300):
    generator = np.random.default_rng(0)
    columns = {name: generator.choice(classes, row_count) for name in ("label", *MODELS)}
    return pd.DataFrame(columns).assign(
        id=[f"r{index}" for index in range(row_count)],
        part=np.arange(row_count) % 7,
        country=generator.choice(["DE", "FR"], row_count),
        text=[f"text {index}" for index in range(row_count)],
    )


def compute_expected(frame, leading_names, included_names=()):
    rows = frame[frame.old != frame.new].rename(columns={"old": "baseline", "new": "candidate"})
    codes = np.select([rows.baseline == rows.label, rows.candidate == rows.label], [0, 1], 2)
    rows = rows.assign(code=codes, change=np.array(["regressed", "improved", "changed"])[codes])
    names = [*leading_names, "label", "baseline", "candidate", "change", *included_names]
    return rows.sort_values("code", kind="stable").reset_index(names="row")[names].to_dict("list")


def assert_columns_equal(actual, expected):
    assert list(actual.items()) == list(expected.items())


@pytest.mark.parametrize("max_eager_ids", [0, 1000])
@pytest.mark.parametrize("classes", [["a", "b", "c"], [-1, 0, 7]])
def test_joined_rows_match_pandas(classes, max_eager_ids, monkeypatch):
    monkeypatch.setattr(changed_rows, "_MAX_EAGER_IDS", max_eager_ids)
    frame = make_frame(classes)
    result = fbeta.compare_tables(
        frame[["id", "part", "label", "country"]],
        frame[["id", "part", "old", "text"]][::-1],
        frame[["id", "part", "new"]].assign(text="other").sample(frac=1, random_state=0),
        on=["id", "part"],
        y_pred=MODELS,
        by="country",
        include=["text", "country", "id"],
        average="macro",
    )
    expected = compute_expected(frame, ["id", "part", "country"], ["text"])
    for report in (result, pickle.loads(pickle.dumps(result)), result):
        assert_columns_equal(report.get_changed_rows(), expected)
        start = expected["change"].index("improved")
        assert report._changed_rows.get_columns("improved", 20) == {
            name: values[start : start + 20] for name, values in expected.items()
        }


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_row_is_the_index_in_a_file_of_many_blocks(extension, tmp_path, monkeypatch):
    monkeypatch.setattr("fbeta._tables.files.BLOCK_BYTES", 1 << 14)
    frame, path = make_frame(["a", "b", "c"], 20_000), tmp_path / f"rows.{extension}"
    if extension == "csv":
        frame.to_csv(path, index=False)
    elif extension == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path, row_group_size=1000, compression=None)
    result = fbeta.compare_tables(
        path, y_pred=MODELS, by_each="part", include="text", average="macro", threads=4
    )
    expected = compute_expected(frame, ["row", "part"], ["text"])
    assert_columns_equal(result.get_changed_rows(), expected)


def wrap_all(wrapper, **options):
    truth, *predictions = (wrapper(name, **options) for name in ("label", *MODELS))
    return {"y_true": truth, "y_pred": tuple(predictions)}


def wrap_models(wrapper, *arguments, **options):
    return {"y_pred": tuple(wrapper(name, *arguments, **options) for name in MODELS)}


#: The label, baseline and candidate of a regressed row, the options, and the decoded values.
LABEL_KINDS = {
    "missing": (["a", "a", None], {"missing": "wrong"}, None),
    "dropped": ([1, 1, None], {"missing": "drop"}, None),
    "empty string": (["a", "a", ""], {"missing": "wrong"}, ["a", "a", None]),
    "boolean": ([True, True, False], {}, None),
    "label sets": ([["b", "a"], ["a", "b"], ["c"]], wrap_all(fbeta.label_sets), None),
    "empty set": ([[3], [3], []], wrap_all(fbeta.label_sets), None),
    "missing set": ([["a"], ["a"], None], wrap_all(fbeta.label_sets) | {"missing": "wrong"}, None),
    "separator": (
        ["a|b", "a|b", "a"],
        wrap_all(fbeta.label_sets, separator="|"),
        [["a", "b"], ["a", "b"], ["a"]],
    ),
    "indicators": ([[1, 0, 1], [1, 0, 1], [0, 0, 1]], {"multilabel": True}, None),
    "at_least": ([1, 0.9, 0.1], wrap_models(fbeta.at_least, 0.5), [1, 1, 0]),
    "at_least missing": (
        [1, 0.9, None],
        wrap_models(fbeta.at_least, 0.5) | {"missing": "wrong"},
        [1, 1, None],
    ),
    "at_least classes": (
        ["spam", 0.9, 0.1],
        wrap_models(fbeta.at_least, 0.5, classes=["ham", "spam"]),
        ["spam", "spam", "ham"],
    ),
    "at_least by": ([1, 0.9, 0.6], wrap_models(fbeta.at_least, {"x": 0.7}, by="key"), [1, 1, 0]),
    "at_least indicators": (
        [[1, 0], [0.9, 0.1], [0.9, 0.8]],
        wrap_models(fbeta.at_least, [0.5, 0.5]) | {"multilabel": True},
        [[1, 0], [1, 0], [1, 1]],
    ),
    "at_least label sets": (
        [["a"], [0.9, 0.1], [0.9, 0.8]],
        wrap_models(fbeta.at_least, [0.5, 0.5], classes=["a", "b"])
        | {"y_true": fbeta.label_sets("label")},
        [["a"], ["a"], ["a", "b"]],
    ),
    "argmax": (
        ["a", [0.9, 0.1], [0.2, 0.8]],
        wrap_models(fbeta.argmax, classes=["a", "b"]),
        ["a", "a", "b"],
    ),
    "top_k": (
        [["a"], [0.9, 0.1], [0.2, 0.8]],
        wrap_models(fbeta.top_k, 1, classes=["a", "b"]) | {"y_true": fbeta.label_sets("label")},
        [["a"], ["a"], ["b"]],
    ),
    "tags": (
        [["B-X", "O", "O"], ["B-X", "O", "O"], ["O", "O", "B-X"]],
        wrap_all(fbeta.spans),
        None,
    ),
    "tag ids": (
        [[1, 0], [1, 0], [0, 0]],
        wrap_all(fbeta.spans, classes=["O", "B-X"]),
        [["B-X", "O"], ["B-X", "O"], ["O", "O"]],
    ),
    "entities": (
        [[(0, 2, "X")], [(0, 2, "X")], [(0, 1, "X"), (4, 5, "Y")]],
        wrap_all(fbeta.spans),
        None,
    ),
    "no entities": ([[(0, 2, "X")], [(0, 2, "X")], []], wrap_all(fbeta.spans), None),
}


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize(("row", "options", "decoded"), LABEL_KINDS.values(), ids=LABEL_KINDS)
def test_every_kind_of_label(row, options, decoded, on):
    label, right, wrong = row
    table = {
        "id": range(3),
        "key": ["x"] * 3,
        "label": [label] * 3,
        "old": [right, wrong, right],
        "new": [right, right, wrong],
    }
    result = fbeta.compare_tables(table, on=on, average="micro", **{"y_pred": MODELS} | options)
    label, right, wrong = decoded or row
    expected = {
        on or "row": [2, 1],
        "label": [label, label],
        "baseline": [right, wrong],
        "candidate": [wrong, right],
        "change": ["regressed", "improved"],
    }
    assert result.get_changed_rows() == expected
    assert pickle.loads(pickle.dumps(result)).get_changed_rows() == expected
    regressed = {name: values[:1] for name, values in expected.items()}
    assert result._changed_rows.get_columns("regressed", 20) == regressed
    table = {name: values[::2] for name, values in table.items()}
    result = fbeta.compare_tables(table, on="id", average="micro", **{"y_pred": MODELS} | options)
    assert result.get_changed_rows()["candidate"] == [wrong]


@pytest.mark.parametrize(("row", "options", "decoded"), LABEL_KINDS.values(), ids=LABEL_KINDS)
def test_an_absent_prediction_is_none_for_every_kind_of_label(row, options, decoded):
    label, right, _ = row
    truth = {"id": [0, 1], "key": ["x"] * 2, "label": [label] * 2, "old": [right] * 2}
    options = {"y_pred": MODELS} | options | {"missing": "wrong", "average": "micro"}
    result = fbeta.compare_tables(truth, truth, {"id": [0], "new": [right]}, on="id", **options)
    rows = result.get_changed_rows()
    assert (rows["id"], rows["baseline"], rows["candidate"]) == ([1], [(decoded or row)[1]], [None])


def test_absent_ids_and_ignored_rows():
    truth = {"id": [1, 2, 3], "label": ["a", "skip", "b"]}
    old = {"id": [1, 2, 3, 4], "prediction": ["a", "a", "b", "a"]}
    new = {"id": [2, 3, 4], "prediction": ["b", "b", "b"]}
    result = fbeta.compare_tables(
        truth, old, new, on="id", average="macro", missing="drop", ignore=["skip"]
    )
    assert pd.DataFrame(result.get_changed_rows()).values.tolist() == [
        [1, "a", "a", None, "regressed"]
    ]


def test_equal_models_have_empty_columns():
    table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1], "text": ["a", "b"]}
    result = fbeta.compare_tables(table, table, table, on="id", include="text")
    names = ["id", "label", "baseline", "candidate", "change", "text"]
    assert pickle.loads(pickle.dumps(result)).get_changed_rows() == {name: [] for name in names}


def test_included_columns_keep_their_types_and_do_not_replace_others():
    table = {"label": [0, 1], "old": [0, 1], "new": [1, 1], "row": [0.5, 1.0], "none": [None, "a"]}
    table["change"] = [dt.date(2024, 1, 2), None]
    result = fbeta.compare_tables(
        table, y_pred=MODELS, by="label", include=["row", "change", "none"]
    )
    assert result.get_changed_rows() == {
        "row": [0],
        "label_key": [0],
        "label": [0],
        "baseline": [0],
        "candidate": [1],
        "change": ["regressed"],
        "row_key": [0.5],
        "change_key": [dt.date(2024, 1, 2)],
        "none": [None],
    }


def test_include_is_an_argument_of_compare_tables():
    result = fbeta.compare_tables(make_frame([0, 1]), y_pred=MODELS, include="part")
    assert "part" in result.get_changed_rows(include=["part"])
    with pytest.raises(ValueError, match=r"pass include=\['text'\] to compare_tables"):
        result.get_changed_rows(include=["text"])


def test_report_releases_the_joined_rows(monkeypatch):
    references = []

    class ObservedRows(inputs.JoinedRows):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            references.extend(map(weakref.ref, [self, *self.columns]))

    monkeypatch.setattr(inputs, "JoinedRows", ObservedRows)
    result = fbeta.compare_tables(make_frame([0, 1]), y_pred=MODELS, on="id", include="text")
    gc.collect()
    assert references
    assert not any(reference() for reference in references)
    assert result.get_changed_rows()["id"]
