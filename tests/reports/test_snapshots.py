"""The text, JSON and page of `fbeta report` and `fbeta threshold`, against stored snapshots."""

from pathlib import Path

import pytest

from fbeta._cli.main import main
from support.snapshots import assert_matches_snapshot

COMMANDS = {
    "report_classes": "report rows.csv --y-true animal --y-pred guess --missing drop",
    "report_weights": "report rows.csv --sample-weight score --beta inf --fail-under 0.5",
    "report_slices": "report rows.csv --by country --by day --min-rows 12 --confidence 0.9",
    "report_many_slices": "report rows.csv --by user --zero-division nan",
    "threshold": "threshold rows.csv",
    "threshold_slices": "threshold rows.csv --by country --min-precision 0.95",
}


@pytest.fixture(autouse=True)
def write_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    animals, countries = ["cat", "dog", "<b>owl</b>"], ["BR", "DE", "DE", "JP", ""]
    lines = ["label,prediction,score,animal,guess,country,day,user"]
    for index in range(122):
        label = index % 2
        prediction = label ^ (index % 7 == 0)
        guess = animals[(index + (index % 8 == 0)) % 3] if index % 50 else ""
        lines.append(
            f"{label},{prediction},{(50 * prediction + index % 47) / 100},{animals[index % 3]},"
            f"{guess},{countries[index % 5]},2027-01-0{1 + index // 70},{index % 62}"
        )
    Path("rows.csv").write_text("\n".join(lines))


@pytest.mark.parametrize("name", COMMANDS)
def test_output_matches_snapshot(name, capsys):
    assert main([*COMMANDS[name].split(), "--html", "page.html"]) == 0
    assert_matches_snapshot(f"{name}.txt", capsys.readouterr().out)
    assert_matches_snapshot(f"{name}.html", Path("page.html").read_text(encoding="utf-8"))
    assert main([*COMMANDS[name].split(), "--json"]) == 0
    assert_matches_snapshot(f"{name}.json", capsys.readouterr().out)
