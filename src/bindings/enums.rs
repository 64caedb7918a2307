//! The enums that Python passes to the core, and the one by which it classifies errors.

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::error::ErrorKind;

/// A measure other than F-beta, which Python passes in place of a beta.
#[pyclass(frozen, eq, name = "Measure", module = "fbeta._core")]
#[derive(PartialEq)]
pub enum PyMeasure {
    #[pyo3(name = "JACCARD")]
    Jaccard,
}

/// The one `MultilabelMode` that the public values `None`, `False` and `True` do not cover.
#[pyclass(frozen, eq, name = "MultilabelMode", module = "fbeta._core")]
#[derive(PartialEq)]
pub enum PyMultilabelMode {
    #[pyo3(name = "BY_SHAPE")]
    ByShape,
}

/// Creates `_core.ErrorKind` as an `enum.Enum`, so that errors can be pickled between processes.
pub fn create_error_kind_enum(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let member_names = ErrorKind::NAMED.map(|(_, name)| name);
    let options = [("module", "fbeta._core")].into_py_dict(py)?;
    py.import("enum")?.call_method("Enum", ("ErrorKind", member_names), Some(&options))
}
