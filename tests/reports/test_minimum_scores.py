"""`fbeta report --fail-under-slice` and `--fail-under-class`."""

import json
from pathlib import Path

import pytest

from fbeta._cli.main import main


@pytest.fixture(autouse=True)
def write_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = 4 * ["cat,cat,web,1"] + 4 * ["dog,dog,web,1"] + ["owl,owl,app,50", "owl,cat,app,50"]
    Path("rows.csv").write_text("\n".join(["label,prediction,segment,weight", *rows]))
    Path("binary.csv").write_text("label,prediction,segment\n1,1,web\n0,0,app\n")


@pytest.mark.parametrize(
    ("options", "expected_status", "expected_text"),
    [
        ("--by segment --fail-under-slice 0.5", 1, "1 of 2 slices is below 0.5 (app: 0.3333)"),
        ("--by segment --fail-under-slice 0.5 --min-rows 2", 1, "1 of 2 slices"),
        ("--by segment --fail-under-slice 1 --min-rows 3", 0, "none of 1 slice is below 1"),
        ("--by segment --fail-under-slice 1 --min-rows 9", 0, "no slice has 9 rows"),
        ("--fail-under-class 0.9", 1, "2 of 3 classes are below 0.9 (owl: 0.6667; cat: 0.8889)"),
        ("--fail-under-class 0.8 --min-rows 3", 0, "none of 2 classes"),
        ("--fail-under-class 0.8 --exclude owl", 0, "none of 2 classes"),
        ("--fail-under-class 0.8 --labels cat --labels absent", 0, "none of 1 class"),
        ("--fail-under-class 0.1 --min-rows 3 --sample-weight weight", 0, "none of 2 classes"),
        ("--fail-under-class 0.9 --separator |", 1, "2 of 3 classes"),
        ("--fail-under-class 0.5 --fail-under 0.9", 1, "is below 0.9; none of 3 classes"),
        ("--fail-under-class 0.7 --fail-under 0.5", 1, "reaches 0.5; 1 of 3 classes"),
    ],
)
def test_minimum_sets_status_and_first_line(options, expected_status, expected_text, capsys):
    assert main(f"report rows.csv {options}".split()) == expected_status
    first_line = capsys.readouterr().out.splitlines()[0]
    assert first_line.startswith("Failed: " if expected_status else "Passed: ")
    assert expected_text in first_line


def test_json_lists_failed_slices_and_classes(capsys):
    options = "--by segment --fail-under-slice 0.5 --fail-under-class 0.9 --json"
    main(f"report rows.csv {options}".split())
    result = json.loads(capsys.readouterr().out)
    assert result["passed"] is False
    assert [row["segment"] for row in result["fail_under_slice"]["failed"]] == ["app"]
    assert [row["label"] for row in result["fail_under_class"]["failed"]] == ["owl", "cat"]
    assert result["fail_under_class"]["checked_count"] == 3


@pytest.mark.parametrize(("zero_division", "expected_status"), [("0", 1), ("nan", 1), ("1", 0)])
def test_slice_without_positives_scores_zero_division(zero_division, expected_status):
    command = f"report binary.csv --by segment --fail-under-slice 1 --zero-division {zero_division}"
    assert main(command.split()) == expected_status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fail-under-slice 0.5", "needs --by"),
        ("--min-rows 5", "needs --by or --fail-under-class"),
        ("--fail-under-class 80", "--fail-under-class must be a number from 0 to 1, got 80"),
        ("--by segment --fail-under-slice nan", "from 0 to 1, got nan"),
        ("--fail-under-class 0.5 --min-rows -1", "-1"),
    ],
)
def test_invalid_options_give_status_2(options, message, capsys):
    assert main(f"report rows.csv {options}".split()) == 2
    assert message in capsys.readouterr().err
