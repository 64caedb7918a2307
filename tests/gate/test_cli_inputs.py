"""The input options of ``fbeta compare``, and ``--changed-rows``."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from fbeta._cli.main import main

COMMAND = "compare rows.jsonl --baseline-pred old --candidate-pred new"
TEXTS = ["=1+1", "+x", "-x", "@x", "\tx", "\rx", "-1+2", 'a,"b"\nc', "007", "é=1"]


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"=text": TEXTS, "id": range(10), "label": 1, "old": 1, "new": 0})
    frame = frame.assign(offset=-1.5, part=[0, 1] * 5)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    return frame


def test_by_each_is_repeatable(capsys):
    main(f"{COMMAND} --by-each part --by-each offset --json".split())
    slices = json.loads(capsys.readouterr().out)["slices"]
    keys = [(row["column"], row["value"], row["rows"]) for row in slices]
    assert keys == [("part", 0, 5), ("part", 1, 5), ("offset", -1.5, 10)]


def test_csv_has_no_formulas():
    main(f"{COMMAND} --include =text --include offset --changed-rows out.csv".split())
    with open("out.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["row", "label", "baseline", "candidate", "change", "'=text", "offset"]
    assert [row[5] for row in rows] == [f"'{text}" for text in TEXTS[:7]] + TEXTS[7:]
    assert pd.read_csv("out.csv")["offset"].tolist() == [-1.5] * 10


@pytest.mark.parametrize("source_count", [1, 2, 3])
def test_json_lines_keep_the_text(frame, source_count):
    options = "--on id --y-pred old --candidate-pred new --include =text --changed-rows out.jsonl"
    main(["compare", *["rows.jsonl"] * source_count, *options.split()])
    expected = frame.assign(baseline=frame.old, candidate=frame.new, change="regressed")
    names = ["id", "label", "baseline", "candidate", "change", "=text"]
    actual = pd.read_json("out.jsonl", lines=True, dtype=False)
    pd.testing.assert_frame_equal(actual, expected[names], check_dtype=False)


@pytest.mark.parametrize(
    ("options", "row", "expected"),
    [
        ("--separator |", "a|b,a|b,b", '["b"]'),
        ("--spans --separator |", "B-X|O,B-X|O,O|O", '["O", "O"]'),
        ("--multilabel --separator |", "1|0,1|0,0|1", "0|1"),
    ],
)
def test_label_formats_apply_to_both_models(options, row, expected):
    Path("lists.csv").write_text(f"label,prediction,new\n{row}\n")
    main(f"compare lists.csv --candidate-pred new {options} --changed-rows out.csv".split())
    assert pd.read_csv("out.csv")["candidate"].tolist() == [expected]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare rows.jsonl", "name a column for each with --baseline-pred and --candidate-pred"),
        ("compare rows.jsonl rows.jsonl rows.jsonl", "--on is required"),
        (f"{COMMAND} --by part --by-each part", "--by and --by-each are mutually exclusive"),
        (f"{COMMAND} --changed-rows out.xlsx", "--changed-rows must end in one of .csv, .jsonl"),
        (f"{COMMAND} --changed-rows ./rows.jsonl", "--changed-rows would overwrite the source"),
        (f"{COMMAND} --changed-rows absent/out.csv", "absent/out.csv"),
        (f"{COMMAND} --include absent", "include='absent'"),
        (f"{COMMAND} --by-each absent", "by_each='absent'"),
    ],
)
def test_invalid_options(command, message, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
