"""Checking that JSON files have the requested columns.

A JSON writer may omit a missing value, so one file can lack a key that other files have.
"""

import dataclasses
from collections.abc import Sequence

from .._errors import format_truncated_list
from .discovery import DataFile
from .scan_columns import ScanColumn


@dataclasses.dataclass
class JsonSchema:
    file: DataFile
    #: The keys of the file's first row or, if its first block lacks a column, of that block's rows.
    keys: list[str]
    #: A bit for each requested column that some row has.
    stored_columns: int = 0

    def update(self, keys: list[str], stored_columns: int) -> None:
        """Add what another scan of the file has found."""
        self.keys = list(dict.fromkeys([*self.keys, *keys]))
        self.stored_columns |= stored_columns


def validate_json_schemas(schemas: Sequence[JsonSchema], columns: Sequence[ScanColumn]) -> None:
    """Reject a column that no file has, or that one file seems to have under another name."""
    for index, column in enumerate(columns):
        complete, incomplete = list[JsonSchema](), list[JsonSchema]()
        for schema in schemas:
            has_column = schema.stored_columns >> index & 1 or column.name in schema.file.partition
            (complete if has_column else incomplete).append(schema)
        known_keys = {key for schema in complete for key in schema.keys}
        known_keys.update(other.name for other in columns)
        for schema in incomplete:
            if not complete or "." in column.name or not known_keys.issuperset(schema.keys):
                raise ValueError(
                    f"{column.argument}={column.name!r} is not a column of {schema.file.path}, "
                    f"which has {format_truncated_list(schema.keys, 200)}"
                    + "; rename the key, or write null for a missing value"
                    * bool(complete)
                )
