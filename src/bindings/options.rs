//! Parsing of keyword arguments to the core's types.

use pyo3::exceptions::{PyKeyError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};

use super::enums::PyMultilabelMode;
use super::errors::{make_type_error, make_value_error};
use super::labels;
use crate::encode::{LabelPolicy, Missing};
use crate::error::Error;
use crate::metric::{Averaging, Beta};
use crate::source::MultilabelMode;

/// Converts any real number. One that underflows becomes the smallest subnormal, and a finite one
/// that overflows is an error.
pub fn parse_beta(beta: &Bound<PyAny>) -> PyResult<Beta> {
    let value = match beta.extract::<f64>() {
        Ok(value) => value,
        Err(error) if error.is_instance_of::<PyOverflowError>(beta.py()) => {
            if beta.gt(0)? {
                f64::MAX
            } else {
                f64::MIN
            }
        }
        Err(_) => return Err(make_type_error("beta", "a real number", beta)),
    };
    // Types wider than float64 can round to either end of its range.
    if (value == 0.0 || value == f64::INFINITY) && beta.ne(value)? {
        return Ok(if value == 0.0 {
            Beta::new(f64::from_bits(1).copysign(value))
        } else {
            Err(Error::BetaOverflow)
        }?);
    }
    Ok(Beta::new(value)?)
}

/// Validates `value` as a beta and returns it as a float.
#[pyfunction]
pub fn validate_beta(value: &Bound<PyAny>) -> PyResult<f64> {
    Ok(parse_beta(value)?.value())
}

pub fn is_mapping(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(!object.is_instance_of::<PyFloat>()
        && !object.is_instance_of::<PyInt>()
        && object.hasattr("keys")?)
}

/// Returns `mapping[class]`, or `None` if the key is absent.
pub fn get_mapping_entry<'py>(
    mapping: &Bound<'py, PyAny>,
    class: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    // `bytes` labels are decoded to text, so the key in `mapping` may be `str` or `bytes`.
    let get_by_bytes = || mapping.get_item(class.extract::<&str>().ok()?.as_bytes()).ok();
    match mapping.get_item(class) {
        Err(error) if error.is_instance_of::<PyKeyError>(mapping.py()) => Ok(get_by_bytes()),
        entry => entry.map(Some),
    }
}

pub fn parse_class_weight(weight: &Bound<PyAny>, name: &str) -> PyResult<f64> {
    match weight.extract::<f64>() {
        Ok(value) if (0.0..=f64::MAX).contains(&value) => Ok(value),
        _ => Err(make_value_error(
            format!("{name} takes finite numbers, 0 or more, got {}", weight.repr()?),
            "",
        )),
    }
}

pub fn parse_averaging(average: &Bound<PyAny>) -> PyResult<Averaging> {
    Ok(match average.extract::<&str>() {
        Ok("binary") => Averaging::Binary,
        Ok("micro") => Averaging::Micro,
        Ok("macro") => Averaging::Macro,
        Ok("weighted") => Averaging::Weighted,
        Ok("samples") => Averaging::Samples,
        _ if average.is_none() => {
            return Err(make_value_error(
                "average=None has no single score",
                "call fbeta.per_class for the score of each class",
            ));
        }
        _ => {
            let choices = "'binary', 'micro', 'macro', 'weighted' or 'samples'";
            return Err(make_value_error(
                format!("average must be {choices}, got {}", average.repr()?),
                "",
            ));
        }
    })
}

/// Returns the value of an undefined score, and whether to report it (`"warn"` or `"raise"`).
pub fn parse_zero_division(value: &Bound<PyAny>) -> PyResult<(f64, bool)> {
    if let Ok(text) = value.cast::<PyString>() {
        if let "warn" | "raise" = text.to_str()? {
            return Ok((0.0, true));
        }
    } else if let Ok(number) = value.extract::<f64>()
        && (number == 0.0 || number == 1.0 || number.is_nan())
    {
        return Ok((number + 0.0, false));
    }
    Err(make_value_error(
        format!("zero_division must be 0, 1, nan, 'warn' or 'raise', got {}", value.repr()?),
        "",
    ))
}

/// The validated `ignore=` and `missing=` arguments.
#[pyclass(frozen, name = "LabelPolicy", module = "fbeta._core")]
pub struct PyLabelPolicy(pub LabelPolicy);

#[pymethods]
impl PyLabelPolicy {
    #[new]
    fn new(ignore: Option<&Bound<PyAny>>, missing: &Bound<PyAny>) -> PyResult<Self> {
        let missing_name = missing.extract::<&str>().ok();
        let Some(missing) = Missing::ALL.into_iter().find(|mode| Some(mode.name()) == missing_name)
        else {
            return Err(make_value_error(
                format!("missing must be 'raise', 'drop' or 'wrong', got {}", missing.repr()?),
                "",
            ));
        };
        Ok(Self(LabelPolicy { ignore: labels::parse_label_or_labels(ignore, "ignore")?, missing }))
    }

    #[getter]
    fn ignore<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        labels::to_array(py, &self.0.ignore)?.call_method0("tolist")
    }

    #[getter]
    fn missing(&self) -> &'static str {
        self.0.missing.name()
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, &'static str)> {
        Ok((self.ignore(py)?, self.missing()))
    }
}

/// The `multilabel=` argument, or `MultilabelMode.BY_SHAPE` for scikit-learn's rule.
impl FromPyObject<'_, '_> for MultilabelMode {
    type Error = PyErr;

    fn extract(flag: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if flag.is_none() || flag.is_exact_instance_of::<PyMultilabelMode>() {
            return Ok(if flag.is_none() { Self::Infer } else { Self::ByShape });
        }
        let is_multilabel = flag
            .extract()
            .map_err(|_| make_type_error("multilabel", "True, False or None", &flag))?;
        Ok(if is_multilabel { Self::Multilabel } else { Self::Elements })
    }
}
