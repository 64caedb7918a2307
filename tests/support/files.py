"""Helpers for the tests of the file readers."""

import csv
import io
from unittest import mock

import fbeta
from fbeta._tables import files

CLEAN = "label,prediction\n1,1\n0,1\n1,0\n"
CLEAN_COUNTS = fbeta.count([1, 0, 1], [1, 1, 0])


def count_with_block_size(block_bytes, *arguments, **options):
    with (
        mock.patch.object(files, "BLOCK_BYTES", block_bytes),
        mock.patch.object(files, "_MIN_PARALLEL_BYTES", 0),
    ):
        return fbeta.count_table(*arguments, **options)


def count_csv_rows(data, delimiter=","):
    """Return the rows below the header that are not blank, according to the csv module."""
    lines = io.StringIO(bytes(data).decode(errors="replace"), newline="")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [[cell.strip(" \t\r\n\f") for cell in row] for row in rows]
    header_index = next(index for index, row in enumerate(rows) if "label" in map(str.lower, row))
    return sum(
        any(row) and row not in (rows[header_index], ["\x1a"]) for row in rows[header_index:]
    )
