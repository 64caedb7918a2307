"""Aligning the arguments of one call by name, before the core pairs their rows by position."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from .._errors import format_truncated_list
from .._libraries import get_column_names, is_instance_of, select_frame_columns
from .wrapper import Wrapper, get_wrapper_option, unwrap_values


class AlignedColumns(NamedTuple):
    #: The arguments by name, with their named axes in one order.
    columns: dict[str, Any]
    #: The label of each column of multilabel input, if any argument names them.
    label_names: list[str] | None


def align_columns(
    arguments: dict[str, Any],
    label_column_count: int,
    multilabel: bool | None = None,
    require_equal_indexes: bool = True,
) -> AlignedColumns:
    """Match the columns, classes, thresholds, axes and indexes of ``arguments`` by name.

    Args:
        arguments: Each argument by name: first the truth and predictions, then weights and keys.
        label_column_count: The number of ``arguments`` that are the truth or a prediction.
        multilabel: The caller's ``multilabel`` argument.
        require_equal_indexes: False if the arguments are slices whose indexes are unrelated.
    """
    columns = dict(arguments)
    label_arguments = list(columns)[:label_column_count]
    for argument in label_arguments:
        if isinstance(columns[argument], Wrapper):
            columns[argument] = columns[argument]._resolve_layout(multilabel, argument)
    label_columns = _order_label_columns({name: columns[name] for name in label_arguments})
    label_names = find_label_names(list(label_columns.values()))
    for argument, column in label_columns.items():
        _validate_image_shapes(
            unwrap_values(columns[label_arguments[0]]), unwrap_values(column), argument
        )
        if isinstance(column, Wrapper):
            others = {name: other for name, other in label_columns.items() if name != argument}
            column = column._infer_class_names(label_names, others, argument)
        columns[argument] = column
    _order_dimensions(columns)
    _validate_indexes(columns, require_equal_indexes)
    return AlignedColumns(columns, label_names)


def _get_alignment_names(column: Any) -> list[Any] | None:
    return (
        column._get_alignment_names() if isinstance(column, Wrapper) else get_column_names(column)
    )


def _order_label_columns(columns: dict[str, Any]) -> dict[str, Any]:
    """Put the named columns of each argument in the order of the first argument that has names."""
    names_by_argument = {
        argument: names
        for argument, column in columns.items()
        if (names := _get_alignment_names(column)) is not None
    }
    ordered_columns = dict(columns)
    for argument, names in list(names_by_argument.items())[1:]:
        reference, expected_names = next(iter(names_by_argument.items()))
        if names == expected_names:
            continue
        column, index_by_name = columns[argument], {name: i for i, name in enumerate(names)}
        if len(index_by_name) == len(names) == len(expected_names) and (
            index_by_name.keys() == set(expected_names)
        ):
            indices = [index_by_name[name] for name in expected_names]
            ordered_columns[argument] = (
                column._select_columns(indices, argument)
                if isinstance(column, Wrapper)
                else select_frame_columns(column, indices)
            )
        elif _has_explicit_names(column) or _has_explicit_names(columns[reference]):
            raise ValueError(
                f"{reference} has the columns {format_truncated_list(expected_names)} but "
                f"{argument} has {format_truncated_list(names)}; pass the same names in classes="
            )
        elif len(names) == len(expected_names) and _has_reordered_name(names, expected_names):
            raise ValueError(
                f"{reference} has the columns {format_truncated_list(expected_names)} but "
                f"{argument} has {format_truncated_list(names)}; give them the same names, "
                "or pass arrays to match them by position"
            )
    return ordered_columns


def _has_explicit_names(column: Any) -> bool:
    return isinstance(column, Wrapper) and column._column_names is not None


def _has_reordered_name(names: list[Any], expected_names: list[Any]) -> bool:
    """Return whether a name that both lists have is at different positions in them."""
    shared_names = set(names) & set(expected_names)
    pairs = zip(names, expected_names, strict=True)
    return any(name != expected and {name, expected} & shared_names for name, expected in pairs)


def find_label_names(columns: list[Any]) -> list[str] | None:
    """Return the column names of the first of ``columns`` that has distinct string names."""
    for column in columns:
        if isinstance(column, Wrapper) and column._is_label_sets:
            continue
        names = get_wrapper_option(column, "_column_names") or get_column_names(
            unwrap_values(column)
        )
        if names and all(isinstance(name, str) for name in names) and len({*names}) == len(names):
            return list(names)
    return None


def _validate_image_shapes(truth: Any, prediction: Any, argument: str) -> None:
    """Reject lists of images that differ in shape, since the core compares them flattened."""
    if all(
        isinstance(images, (list, tuple)) and images and getattr(images[0], "ndim", 0) > 1
        for images in (truth, prediction)
    ):
        for row, images in enumerate(zip(truth, prediction, strict=False)):
            expected, actual = (
                [length for length in getattr(image, "shape", ()) if length != 1]
                for image in images
            )
            if expected != actual and len(expected) == len(actual):
                raise ValueError(
                    f"{argument} at row {row} has shape {tuple(images[1].shape)} but y_true has "
                    f"{tuple(images[0].shape)}; pass rows of the same shape"
                )


def _order_dimensions(columns: dict[str, Any]) -> None:
    """Transpose, in place, each xarray argument to the dimension order of the first."""
    arrays = [unwrap_values(column) for column in columns.values()]
    dimensions = next(
        (array.dims for array in arrays if is_instance_of(array, "xarray", "DataArray")), None
    )
    for argument, column in columns.items() if dimensions else ():
        if is_instance_of(column, "xarray", "DataArray") and set(column.dims) == set(
            dimensions or ()
        ):
            columns[argument] = column.transpose(*dimensions or ())


def _validate_indexes(columns: dict[str, Any], require_equal: bool) -> None:
    """Reject pandas and xarray indexes that contradict pairing the rows by position."""
    indexes = [
        (argument, axis, index)
        for argument, column in columns.items()
        for axis, index in _list_indexes(unwrap_values(column))
    ]
    for (left_argument, left_axis, left_index), (
        right_argument,
        right_axis,
        right_index,
    ) in itertools.combinations(indexes, 2):
        if (
            left_axis != right_axis
            or len(left_index) != len(right_index)
            or left_index.equals(right_index)
        ):
            continue
        if _is_permutation(left_index, right_index):
            problem = "the same index in another order"
        elif require_equal and not (
            _is_default_index(left_index) or _is_default_index(right_index)
        ):
            problem = "different indexes"
        else:
            continue
        raise ValueError(
            f"{left_argument} and {right_argument} have {problem}, so it is unclear which rows "
            f"belong together; pass {right_argument}.reindex_like({left_argument}) to pair them "
            f"by index, or {right_argument}.to_numpy() to pair them by position"
        )


def _list_indexes(values: Any) -> list[tuple[Any, Any]]:
    if is_instance_of(values, "pandas", "Series", "DataFrame"):
        return [(None, values.index)]
    return list(values.indexes.items()) if is_instance_of(values, "xarray", "DataArray") else []


def _is_default_index(index: Any) -> bool:
    """Return whether ``index`` is 0, 1, 2 and so on, which identifies no row."""
    if is_instance_of(index, "pandas", "RangeIndex"):
        return bool(index.start == 0 and index.step == 1)
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _is_permutation(left: Any, right: Any) -> bool:
    if left.nlevels != right.nlevels:
        return False
    # Fast path: most different indexes, such as a test split's and a new one, differ in sum.
    if (
        left.dtype.kind == right.dtype.kind == "i"
        and not (left.hasnans or right.hasnans)
        and left.to_numpy().sum() != right.to_numpy().sum()
    ):
        return False
    return bool(left.isin(right).all() and right.isin(left).all())
