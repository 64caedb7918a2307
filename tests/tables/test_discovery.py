"""Each data file of a source is read exactly once, or the error names what cannot be read."""

import os

import pandas as pd
import pytest

import fbeta
from support.files import CLEAN, CLEAN_COUNTS

requires_posix = pytest.mark.skipif(os.name != "posix", reason="it creates links or pipes")


@requires_posix
@pytest.mark.parametrize("link_name", ["current", "latest", "day=latest"])
@pytest.mark.parametrize("pattern", ["", "*", "*/*.csv", "**", "**/*.csv", "**/rows.csv"])
def test_linked_directory_is_read_once_with_its_partition(link_name, pattern, write_file, tmp_path):
    for day in (1, 2):
        write_file(f"day={day}/rows.csv", CLEAN)
    (tmp_path / link_name).symlink_to("day=2")
    slices = fbeta.count_table(tmp_path / pattern, by="day")
    assert dict(slices) == {1: CLEAN_COUNTS, 2: CLEAN_COUNTS}


@requires_posix
@pytest.mark.parametrize("pattern", ["", "**/*.csv"])
def test_link_loops_are_not_followed(pattern, write_file, tmp_path):
    write_file("other.csv", CLEAN)
    directory = write_file("root/a/rows.csv", CLEAN).parent
    for name, target in {"self": ".", "parent": "..", "top": "../..", "b.csv": "rows.csv"}.items():
        (directory / name).symlink_to(target)
    assert fbeta.count_table(tmp_path / "root" / pattern) == CLEAN_COUNTS


def test_file_that_several_arguments_match_is_read_once(write_file, tmp_path):
    path = write_file("a/rows.csv", CLEAN)
    sources = [path, path, tmp_path, tmp_path / "*/*.csv", tmp_path / "a/../a/rows.csv"]
    assert fbeta.count_table(sources) == CLEAN_COUNTS


@requires_posix
def test_links_to_one_file_from_two_partitions_are_an_error(write_file, tmp_path):
    blob = write_file("blob.csv", CLEAN)
    for day in (1, 2):
        (directory := tmp_path / f"table/day={day}").mkdir(parents=True)
        (directory / "rows.csv").symlink_to(blob)
    with pytest.raises(ValueError, match="links to one file"):
        fbeta.count_table(tmp_path / "table")


def test_empty_shard_is_valid_only_as_text(write_file, tmp_path):
    pd.read_csv(write_file("rows.csv", CLEAN)).to_parquet(tmp_path / "rows.parquet")
    write_file("empty.csv", ""), write_file("empty.jsonl", "")
    assert fbeta.count_table(tmp_path).rows == 6
    write_file("empty.parquet", "")
    with pytest.raises(ValueError, match=r"empty\.parquet, the file has 0 bytes"):
        fbeta.count_table(tmp_path)


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "*/*.csv", "*/rows.csv"])
def test_unreadable_directory_is_an_error(pattern, write_file, tmp_path, monkeypatch):
    write_file("open/rows.csv", CLEAN), write_file("locked/rows.csv", CLEAN)

    def deny_access(function, suffix):  # file permissions do not apply to root
        def wrapper(path, **options):
            if str(path).endswith(suffix):
                raise PermissionError(13, "Permission denied")
            return function(path, **options)

        return wrapper

    monkeypatch.setattr(os, "scandir", deny_access(os.scandir, "locked"))
    monkeypatch.setattr(os, "stat", deny_access(os.stat, os.path.join("locked", "rows.csv")))
    with pytest.raises(ValueError, match="locked' cannot be read"):
        fbeta.count_table(tmp_path / pattern)


@pytest.mark.parametrize("pattern", ["", "*.csv", "**/*.csv"])
def test_only_documented_names_are_skipped(pattern, write_file, tmp_path):
    for name in ["rows.csv", "_other.csv", ".hidden.csv", "_temporary/0/rows.csv", "_SUCCESS"]:
        write_file(name, CLEAN)
    for name in ["_metadata", "_common_metadata", "_started_12", "_committed_12", "NOTES.md"]:
        write_file(name, "{}")
    assert fbeta.count_table(tmp_path / pattern).rows == 6


def test_relative_patterns_match(write_file, tmp_path, monkeypatch):
    write_file("a/rows.csv", CLEAN), write_file("rows.csv", CLEAN)
    monkeypatch.chdir(tmp_path)
    patterns = ["*.csv", "**/*.csv", "**", "./a/r[o]ws.csv", "?/", "a/../*.csv"]
    assert [fbeta.count_table(pattern).rows for pattern in patterns] == [3, 6, 6, 3, 3, 3]


@requires_posix
def test_pipe_is_an_error(tmp_path):
    os.mkfifo(path := tmp_path / "rows.csv")
    with pytest.raises(ValueError, match="is a pipe"):
        fbeta.count_table(path)
