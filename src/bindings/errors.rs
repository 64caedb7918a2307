//! Conversion of the core's errors to Python exceptions.

use pyo3::exceptions::{
    PyException, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;

use crate::error::{Error, ErrorDetail, Result};

pyo3::import_exception!(fbeta._errors, BetaOverflowError);

/// The conversion can run Python code and switch threads, so the caller must not hold a lock.
impl From<Error> for PyErr {
    #[cold]
    fn from(error: Error) -> Self {
        Python::attach(|py| match &error {
            Error::BetaOverflow => BetaOverflowError::new_err(error.to_string()),
            // Python chooses the subclass, such as `PermissionError`, from the code.
            Error::Os(error) => {
                let (code, path) = (**error).clone();
                let message = std::io::Error::from_raw_os_error(code).kind().to_string();
                PyOSError::new_err((code, message, path.into_os_string()))
            }
            Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            // The exception that interrupted the work was left pending.
            Error::Interrupted => {
                PyErr::take(py).unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
            }
            Error::Value(..) | Error::Invalid(..) => {
                let exception = PyValueError::new_err(error.to_string());
                attach_error_detail(py, &exception, &error).err().unwrap_or(exception)
            }
        })
    }
}

/// Stores the fields of `error` on `exception`, where `fbeta._errors.get_error_detail` reads them.
fn attach_error_detail(py: Python, exception: &PyErr, error: &Error) -> PyResult<()> {
    let (ErrorDetail { kind, problem, .. }, location) = (error.to_detail(), error.location());
    let py_kind = py.import("fbeta._core")?.getattr("ErrorKind")?.get_item(kind.name())?;
    let argument = location.map_or("", |location| location.argument.name());
    let row = location.and_then(|location| location.row);
    exception.value(py).setattr("_detail", (py_kind, argument, problem, row))
}

/// Maps an `Exception` in `result` to `Ok(None)`. Any other `BaseException`, such as
/// `KeyboardInterrupt`, is left pending and returns `Error::Interrupted`.
pub fn suppress_exception<T>(py: Python, result: PyResult<T>) -> Result<Option<T>> {
    match result {
        Err(error) if !error.is_instance_of::<PyException>(py) => {
            error.restore(py);
            Err(Error::Interrupted)
        }
        result => Ok(result.ok()),
    }
}

pub fn make_value_error(problem: impl Into<String>, remedy: impl Into<String>) -> PyErr {
    Error::invalid(problem, remedy).into()
}

pub fn get_type_name(object: &Bound<PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "?".into(), |name| name.to_string())
}

pub fn make_type_error(argument: &str, expected: &str, actual: &Bound<PyAny>) -> PyErr {
    PyTypeError::new_err(format!("{argument} must be {expected}, got {}", get_type_name(actual)))
}
