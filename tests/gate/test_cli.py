"""The ``fbeta`` command."""

import json
import os
import re
import subprocess
import sys

import pytest

from fbeta._cli.main import main


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = range(600)
    (tmp_path / "gold.csv").write_text(
        "id,label,segment\n"
        + "".join(f"{i},{i % 2},{'mobile' if i < 100 else 'web'}\n" for i in ids)
    )
    for name, wrong_ids in (("old", range(100, 300)), ("new", range(60))):
        rows = (
            {"id": str(i), "prediction": (i + (i in wrong_ids)) % 2, "score": i % 2 + i / 1000}
            for i in reversed(ids)
        )
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "text.csv").write_text("label,prediction\n1,1\nx,1\nx,x\n")


def run_command(command, capsys):
    status = main(command.split())
    return status, *capsys.readouterr()


def test_compare_fails_on_one_segment_although_better_overall(tmp_path):
    command = "compare gold.csv old.jsonl new.jsonl --on id --by segment --beta 2 --html page.html"
    process = subprocess.run(
        [sys.executable, "-m", "fbeta", *command.split()],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (process.returncode, process.stderr) == (1, "")
    assert process.stdout.startswith("Failed: the candidate is worse on mobile (binary F2")
    assert "worse on mobile" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected"),
    [
        ("new.jsonl --truth gold.csv --on id", 0, {"score": 0.9, "average": "binary"}),
        (
            "new.jsonl --truth gold.csv --on id --by segment --pos-label 0 --confidence 0.9 "
            "--fail-under 0.95",
            1,
            {"score": 0.9, "passed": False},
        ),
        ("text.csv", 0, {"score": 2 / 3, "average": "macro"}),
        ("text.csv --pos-label 1 --beta 0", 0, {"score": 0.5}),
        ("text.csv --labels x --beta inf", 0, {"score": 0.5}),
        ("text.csv --separator | --average micro", 0, {"score": 2 / 3}),
    ],
)
def test_report_prints_strict_json(arguments, expected_status, expected, capsys):
    status, output, _ = run_command(f"report {arguments} --json --html page.html", capsys)
    assert status == expected_status
    assert expected.items() <= json.loads(output, parse_constant=pytest.fail).items()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "compare gold.csv old.jsonl new.jsonl --on id --labels 7 --average macro",
            "the classes are 0, 1",
        ),
        ("report absent.csv", "absent.csv"),
        ("report gold.csv", "'prediction' is not a column"),
        ("report new.jsonl --truth gold.csv", "on must name"),
        ("compare gold.csv old.jsonl new.jsonl --on id --margin -1", "margin"),
    ],
)
def test_bad_input_gives_status_2_and_one_line(command, message, capsys):
    status, output, error = run_command(command, capsys)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("arguments", "redirection"),
    [
        ("report text.csv", ">/dev/full"),
        ("report text.csv", ">&-"),
        ("report text.csv", ""),
        ("--help", ">/dev/full"),
        ("report absent.csv", "2>/dev/full"),
        ("report absent.csv", "2>&-"),
    ],
)
def test_unwritable_stream_gives_status_2(arguments, redirection):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as closed_pipe:
        process = subprocess.run(
            ["sh", "-c", f'exec "$0" -W ignore -m fbeta {arguments} {redirection}', sys.executable],
            env=os.environ | {"PYTHONUNBUFFERED": ""},  # so that Python flushes stdout at exit
            stdout=closed_pipe,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert process.returncode == 2
    if not redirection.startswith("2"):
        assert re.fullmatch("fbeta: error: stdout cannot be written: .*\n", process.stderr)
