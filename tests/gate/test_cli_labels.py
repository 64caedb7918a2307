"""How the command reads labels, which rows it reports on, and the remedies of its errors."""

import json
from pathlib import Path

import pandas as pd
import pytest

from fbeta._cli.main import main

#: Each way to score the predictions of the file FILE, which also has the truth.
COMMANDS = [
    "report FILE",
    "report FILE --by group",
    "report FILE --truth FILE --on id",
    "compare FILE FILE FILE --on id --resamples 9",
    "compare FILE FILE FILE --on id --by group --resamples 9",
]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, truth, predictions):
    frame = pd.DataFrame(
        {"id": range(len(truth)), "group": "a", "label": truth, "prediction": predictions}
    )
    if name.endswith(".parquet"):
        frame.to_parquet(name)
    elif name.endswith(".csv"):
        frame.to_csv(name, index=False)
    else:
        frame.to_json(name, orient="records", lines=True)
    return name


@pytest.fixture
def run(capsys):
    def run_command(command, *arguments, expected_status=0):
        """Return stderr if the ``expected_status`` is 2, and otherwise stdout."""
        status, (output, error) = main([*command.split(), *arguments]), capsys.readouterr()
        assert status == expected_status, error
        return error if status == 2 else output

    return run_command


def get_score(output):
    result = json.loads(output)
    return result["overall"]["candidate"] if "overall" in result else result["score"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["lists.jsonl", "lists.parquet", "text.csv", "text.parquet"])
@pytest.mark.parametrize(
    ("truth", "predictions", "remedy", "expected_score"),
    [
        ([[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 1, 1]], "--multilabel", 0.4),
        ([["B-X", "O"], ["O", "B-X"]], [["O", "B-X"], ["O", "B-X"]], "--spans", 0.5),
    ],
    ids=["vectors", "tags"],
)
def test_label_sets_of_positional_rows_name_the_right_option(
    command, name, truth, predictions, remedy, expected_score, run
):
    arguments, columns = ["--json", "--average", "micro"], [truth, predictions]
    if name.startswith("text"):
        arguments += ["--separator", " "]
        columns = [[" ".join(map(str, row)) for row in column] for column in columns]
    command = command.replace("FILE", write_table(name, *columns))
    assert f"pass {remedy} in" in run(command, *arguments, "--label-sets", expected_status=2)
    assert get_score(run(command, *arguments, remedy)) == expected_score


def test_listed_labels_confirm_sets_of_0_and_1(run):
    command = f"report {write_table('a.jsonl', [[0], [0, 1]], [[0], [1]])} --label-sets --json"
    assert "list each label with --labels" in run(command, expected_status=2)
    assert get_score(run(f"{command} --labels 0 --labels 1 --average micro")) == 0.8


@pytest.mark.parametrize(
    ("rows", "options"), [([[1, 0], [0, 1]], ""), (["1|0", "0|1"], "--separator |")]
)
def test_slice_of_vectors_may_have_no_prediction(rows, options, run):
    write_table("a.jsonl", rows, [rows[0], None])
    output = run(
        f"compare a.jsonl a.jsonl a.jsonl --on id --by id --multilabel --missing wrong {options}",
        *("--average", "micro", "--json"),
    )
    result = json.loads(output)
    assert result["overall"]["candidate"] == 2 / 3
    assert [row["measure"] for row in result["slices"]] == ["F1", "rows without a false positive"]


def test_sizes_are_not_tags(run):
    write_table("a.jsonl", [["S", "M"], ["L"]], [["M", "S"], ["L"]])
    assert get_score(run("report a.jsonl --label-sets --json")) == 1


def test_scheme_decodes_strictly(run):
    command = f"report {write_table('a.jsonl', [['O', 'B-X']], [['O', 'I-X']])} --json"
    assert get_score(run(f"{command} --spans")) == 1
    assert get_score(run(f"{command} --spans --scheme IOB2")) == 0
    assert "pass --spans too" in run(f"{command} --scheme IOB2", expected_status=2)
    assert "mutually exclusive" in run(f"{command} --spans --multilabel", expected_status=2)


@pytest.mark.parametrize(
    ("rows", "wrong_options", "message", "remedy"),
    [
        ([[1, 0], [0, 1]], "", "--multilabel if", "--multilabel"),
        ([["a"], ["a", "b"]], "", "--label-sets if", "--label-sets"),
        ([0, 1], "--multilabel", "omit --multilabel", ""),
        (["B-X O", "O"], "--spans", "pass --separator", "--spans --separator SPACE"),
        (["a b", "a"], "--label-sets", "pass --separator", "--separator SPACE"),
        (["a|b", "a|c"], "--multilabel --separator |", "pass --label-sets", "--separator |"),
        (["2|3", "2"], "--multilabel --separator |", "pass --label-sets", "--separator |"),
        ([[1, 0], [0, 1]], "--multilabel --separator |", "omit --separator", "--multilabel"),
    ],
)
def test_wrong_label_format_names_a_remedy(rows, wrong_options, message, remedy, run):
    command = f"report {write_table('a.jsonl', rows, rows)} --json"
    assert message in run(f"{command} {wrong_options}", expected_status=2)
    arguments = [argument.replace("SPACE", " ") for argument in remedy.split()]
    assert get_score(run(command, *arguments)) == 1


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("true_label", "predicted_label"), [("pos", "POSITIVE"), ("1", "1.0")])
def test_disjoint_text_labels_are_an_error_unless_listed(command, true_label, predicted_label, run):
    command = command.replace("FILE", write_table("a.parquet", [true_label], [predicted_label]))
    for options in ("", f"--labels {true_label}"):
        error = run(f"{command} {options}", expected_status=2)
        assert "share no label" in error and "list the labels of both with --labels" in error
    assert get_score(run(f"{command} --labels {true_label} --labels {predicted_label} --json")) == 0


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("classes", [["cat", "dog"], [2, 3]])
def test_labels_that_no_row_has_are_an_error(command, classes, run):
    command = command.replace("FILE", write_table("a.csv", classes, classes))
    assert "list at least one of them" in run(f"{command} --labels 7", expected_status=2)
    assert get_score(run(f"{command} --labels {classes[0]} --json")) == 1


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        ([0, 1, -1], ""),
        ([0, 1, -1], "--average binary"),
        ([0, 1, -1], "--labels 0 --labels 1"),
        (["0", "1", "unsure"], "--labels 0 --labels 1"),
        (["ham", "spam", "unsure"], "--pos-label spam"),
    ],
)
def test_invalid_prediction_keeps_the_binary_average(command, classes, options, run):
    negative, positive, invalid = classes
    truth = [positive] * 3 + [negative] * 6
    write_table("a.csv", truth, [positive, negative, invalid] + [negative] * 6)
    command = f"{command.replace('FILE', 'a.csv')} {options}"
    output = run(command, "--json")
    result = json.loads(output)
    assert (result["average"], get_score(output)) == ("binary", 0.5)
    assert set(result["row_notes"]["invalid"].values()) == {1}
    assert run(command).splitlines()[1].startswith("Invalid, as no class of the truth: 1 row")


def test_invalid_prediction_does_not_pass_fail_under(run):
    write_table("a.csv", [1] * 10 + [0] * 90, [1, -1] + [0] * 98)
    assert run("report a.csv --fail-under 0.3", expected_status=1).startswith("Failed: binary")


def test_0_is_valid_if_the_truth_has_only_1(run):
    result = json.loads(run(f"report {write_table('a.csv', [1, 1], [1, 0])} --json"))
    assert (result["score"], result["row_notes"]["invalid"]) == (2 / 3, {"source": 0})


def test_missing_prediction_is_an_error_with_numeric_label_options(run):
    Path("a.csv").write_text("label,prediction\n1,1\n0,NA\n")
    assert "--missing wrong" in run("report a.csv --ignore 9", expected_status=2)
    assert get_score(run("report a.csv --ignore 9 --missing wrong --json")) == 1


@pytest.fixture
def write_join_files():
    Path("gold.csv").write_text("id,label,group\n1,1,a\n1,1,a\n2,0,a\n3,1,b\n4,1,b\n")
    Path("new.csv").write_text("id,prediction,score\n" + "1,1,0.9\n" * 3 + "2,0,0.1\n9,1,0.5\n")


@pytest.mark.usefixtures("write_join_files")
@pytest.mark.parametrize("by", ["", "--by group"])
def test_report_starts_with_the_rows_that_were_not_scored_as_given(by, run):
    command = f"report new.csv --truth gold.csv --on id --missing wrong {by}"
    assert run(command).splitlines()[:4] == [
        "binary F1 0.5000",
        "Removed as repeated ids: 1 row of truth, 2 rows of source.",
        "Dropped as ignored or missing: 1 row.",
        "Unanswered, and scored as predicting no class: 2 rows.",
    ]
    assert json.loads(run(command, "--json"))["row_notes"] == {
        "dropped": 1,
        "repeated": {"truth": 1, "source": 2},
        "unanswered": {"source": 2},
        "invalid": {"source": 0},
    }


@pytest.mark.usefixtures("write_join_files")
def test_compare_starts_with_the_rows_that_were_not_scored_as_given(run):
    Path("old.csv").write_text("id,prediction\n1,1\n2,0\n3,1\n4,1\n")
    command = "compare gold.csv old.csv new.csv --on id --missing wrong --html page.html"
    lines = [
        "Removed as repeated ids: 1 row of truth, 2 rows of candidate.",
        "Dropped as ignored or missing: 1 row.",
        "Unanswered, and scored as predicting no class: 2 rows of candidate.",
    ]
    assert run(command, expected_status=3).splitlines()[1:4] == lines
    assert " ".join(lines) in Path("page.html").read_text()
    notes = json.loads(run(command, "--json", expected_status=3))["row_notes"]
    assert notes["unanswered"] == {"baseline": 0, "candidate": 2}


@pytest.mark.usefixtures("write_join_files")
@pytest.mark.parametrize("by", ["", "--by group"])
def test_threshold_starts_with_the_rows_that_were_not_scored(by, run):
    command = f"threshold new.csv --truth gold.csv --on id --missing drop {by}"
    assert run(command).splitlines()[:2] == [
        "Removed as repeated ids: 1 row of truth, 2 rows of source.",
        "Dropped as ignored or missing: 3 rows.",
    ]
    assert json.loads(run(command, "--json"))["row_notes"]["dropped"] == 3


@pytest.mark.parametrize("by", ["", "--by group"])
@pytest.mark.parametrize("rows", ["", "9,0.5,a\n"], ids=["empty", "all ignored"])
def test_threshold_of_no_rows_is_an_error(by, rows, run):
    Path("a.csv").write_text(f"label,score,group\n{rows}")
    error = run(f"threshold a.csv --ignore 9 {by}", expected_status=2)
    assert ("left out" if rows else "empty") in error


@pytest.mark.parametrize(
    ("command", "expected_status"),
    [
        ("report a.jsonl --by g\x1b[2J", 0),
        ("compare a.jsonl a.jsonl a.jsonl --on id --by g\x1b[2J", 0),
        ("threshold a.jsonl --pos-label b --by g\x1b[2J", 0),
        ("threshold a.jsonl", 2),
        ("report a.jsonl --labels c", 2),
        ("report a.jsonl --y-true g\x1b[2J --spans", 2),
        ("report absent\x1b[2J.csv", 2),
    ],
)
def test_control_characters_are_escaped(command, expected_status, run):
    rows = (
        {"id": label, "label": label, "prediction": label, "score": 0.5, "g\x1b[2J": "\x1b\x07"}
        for label in ("a\x1b[2J\r", "b")
    )
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    text = run(command, expected_status=expected_status)
    assert text.replace("\n", "").isprintable()
    assert "\\x1b" in text or "\\u{1b}" in text
