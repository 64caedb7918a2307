"""The output of the release gate: its tables, text, JSON, page, Markdown and exit status."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbeta
from fbeta._cli.main import main
from fbeta._reports.markdown import make_code_span
from support.snapshots import assert_matches_snapshot

SPECIAL_TEXTS = [
    "a|b",
    "a\\|b",
    "`code`",
    "``",
    "two\nlines",
    "<img src=x>",
    "</details>",
    "@octocat",
    "#123",
    "[text](https://example.com)",
    "**bold**",
]


def make_tables(labels, baseline, candidate, **columns):
    ids = range(len(labels))
    return (
        {"id": ids, "label": labels, **columns},
        {"id": ids, "prediction": baseline},
        {"id": ids, "prediction": candidate},
    )


def make_scenario(name):
    """Return the three tables of a binary task, with a column `segment`."""
    indices = np.arange(60 if name == "inconclusive" else 2000)
    labels = indices % 2
    segments = np.select(
        [indices < 10, indices < 50, indices < 250, indices < 400],
        ["tv", "tablet", "mobile", "bots"],
        "web",
    )
    labels[segments == "bots"] = 0
    baseline = labels ^ ((indices % 19 == 0) & (segments != "bots"))
    candidate = labels ^ ((indices % 17 == 0) & (segments != "bots"))
    if name == "failed":
        candidate ^= np.isin(segments, ["mobile", "bots"]) & (indices % 3 == 0)
    if name == "unanswered":
        candidate = np.where((labels == 0) & (indices % 3 == 0), -1, baseline)
    return make_tables(labels, baseline, candidate, segment=segments)


def compare_scenario(name, **options):
    return fbeta.compare_tables(
        *make_scenario(name), on="id", by="segment", average="auto", resamples=999, **options
    )


def list_outputs(result):
    return repr(result), result.to_markdown(), result.to_html()


@pytest.mark.parametrize(
    ("name", "expected_status"),
    [("passed", 0), ("failed", 1), ("inconclusive", 3), ("unanswered", 1)],
)
def test_command_matches_snapshots(name, expected_status, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for path, table in zip(["gold.csv", "old.csv", "new.csv"], make_scenario(name), strict=True):
        pd.DataFrame(table).to_csv(path, index=False)
    command = "compare gold.csv old.csv new.csv --on id --by segment --resamples 999"
    assert main(f"{command} --html page.html --markdown comment.md".split()) == expected_status
    assert_matches_snapshot(f"compare_{name}.txt", capsys.readouterr().out)
    for path in (Path("page.html"), Path("comment.md")):
        assert_matches_snapshot(f"compare_{name}{path.suffix}", path.read_text(encoding="utf-8"))

    assert main(f"{command} --json".split()) == expected_status
    result = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert result["verdict"] == {0: "passed", 1: "failed", 3: "inconclusive"}[expected_status]
    assert result["passed"] == (expected_status == 0)
    assert (result["coverage"] is None) == (name != "unanswered")
    assert main(f"{command} --markdown absent/comment.md".split()) == 2


def test_classes_agree_in_every_format():
    result = compare_scenario("failed")
    frame = result.classes.to_pandas()
    expected_columns = {"label", "rows", "baseline", "candidate", "difference", "low", "high"}
    assert {*expected_columns, "result"} <= set(frame.columns)
    assert list(frame.columns) == result.classes.columns
    for name in ("label", "rows", "candidate", "result"):
        expected = [row[name] for row in result.to_dict()["classes"]]
        assert frame[name].tolist() == result.classes[name].tolist() == expected
    assert list_outputs(pickle.loads(pickle.dumps(result))) == list_outputs(result)


def test_inconclusive_verdict_states_the_excluded_drop_and_a_remedy():
    result = compare_scenario("inconclusive")
    assert (result.verdict, result.passed) == ("inconclusive", False)
    for output in list_outputs(result):
        drop = float(re.search(r"rule out only a drop of more than (\d\.\d+)", output)[1])
        assert 0 <= drop + result["low"][0] < 1e-4
        assert "more rows" in output and "min_detectable_drop" in output
    assert compare_scenario("inconclusive", min_detectable_drop=drop + 1e-3).passed


def test_summary_counts_inconclusive_and_untested_slices():
    result = compare_scenario("passed")
    inconclusive_count = result["result"].tolist().count("inconclusive")
    for output in list_outputs(result):
        assert re.search(f"Slices: {inconclusive_count} inconclusive, . ok, 1 not tested", output)


def test_failed_verdict_names_coverage():
    result = compare_scenario("unanswered")
    assert (result.coverage["baseline"], result.coverage["result"]) == (1, "regressed")
    for output in list_outputs(result):
        assert "worse on the share of answered rows" in output


def test_failed_verdict_names_classes():
    labels = ["cat", "dog"] * 500 + ["owl"] * 40
    tables = make_tables(labels, labels, labels[:1000] + ["cat"] * 40)
    result = fbeta.compare_tables(*tables, on="id", average="micro", margin=0.1, per_class=True)
    assert repr(result).startswith("Failed: the candidate is worse on class owl (")
    assert "Classes: 1 regressed, 2 ok." in repr(result)
    assert "<details open>" in result.to_markdown()


def test_row_without_true_positives_names_its_measure():
    for output in list_outputs(compare_scenario("failed")):
        assert "regressed (*)" in output
        assert "the scores are the share of rows without a false positive" in output


def test_sources_are_named():
    result = compare_scenario("passed")
    result._source_names = {"truth": "gold.csv", "baseline": "<old>.csv", "candidate": "@new"}
    assert result.to_dict()["sources"] == result._source_names
    assert "<strong>Baseline: </strong><bdi>&lt;old&gt;.csv</bdi>" in result.to_html()
    assert "- **Candidate:** `@new`" in result.to_markdown()


def test_page_mentions_cluster_only_without_clusters():
    assert "--cluster" in compare_scenario("passed").to_html()
    assert "--cluster" not in compare_scenario("passed", cluster="id").to_html()


def test_page_shows_regressed_rows_as_text():
    class ChangedRows:
        def get_columns(self, change=None, limit=None):
            assert (change, limit) == ("regressed", 20)
            return {"id": np.array([7]), "<b>": ["<img src=x>"], "change": ["regressed"]}

    result = compare_scenario("failed")
    result._changed_rows = ChangedRows()
    page = result.to_html()
    assert "Regressed rows" in page and "&lt;img src=x&gt;" in page
    assert "<img" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a", "`a`"), ("a`b", "``a`b``"), ("`", "`` ` ``"), (" a ", "`  a  `"), ("a\nb", r"`a\nb`")],
)
def test_code_span_preserves_text(text, expected):
    assert make_code_span(text) == expected


@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_markdown_has_user_text_only_in_code_spans(text):
    def format_structure(name):
        labels = [name, "~"] * 30
        tables = make_tables(labels, labels, ["~"] * 60, **{name: [name] * 60})
        result = fbeta.compare_tables(
            *tables, on="id", by=name, average="macro", per_class=True, resamples=199
        )
        assert "<img" not in result.to_html()
        markdown = result.to_markdown()
        cell_counts = [
            len(re.findall(r"(?<!\\)\|", row)) for row in re.findall(r"(?m)^\|.*", markdown)
        ]
        return cell_counts, re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "CODE", markdown)

    assert format_structure(text) == format_structure("plain")


def test_markdown_size_is_bounded():
    names = [f"{'`' * 300}{index}" for index in range(100)] * 40
    tables = make_tables(names, names, names[1:] + names[:1], first=names, second=names)
    result = fbeta.compare_tables(
        *tables, on="id", by=["first", "second"], average="macro", per_class=True, resamples=4999
    )
    markdown = result.to_markdown()
    assert len(markdown.encode()) < 20_000
    assert "Not shown: 80 more slices, of which 80 regressed." in markdown


def load_release_0_3_report():
    path = Path(__file__).parents[1] / "saved" / "release_0_3.pickle"
    return pickle.loads(path.read_bytes())["gate"]


def test_report_from_release_0_3_keeps_its_verdict():
    # The current tests would find these 6 rows inconclusive.
    result = load_release_0_3_report()
    assert (result.verdict, result.coverage) == ("passed", None)
    assert result.to_pandas()["result"].tolist() == ["ok"] * 3
    assert result.classes["label"].tolist() == [0, 1]
    assert all("Passed" in output for output in list_outputs(result))
    assert list_outputs(pickle.loads(pickle.dumps(result))) == list_outputs(result)
