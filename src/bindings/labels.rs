//! Conversion of labels to and from Python objects.
#![allow(unsafe_code)]

use numpy::{PyArray1, PyUntypedArray};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyString};

use super::errors::{get_type_name, make_type_error, make_value_error, suppress_exception};
use super::execution::run_with_gil;
use crate::column::Item;
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::label::Label;
use crate::memory;

/// Returns the label value of `object`. Text is borrowed from `object`, not copied.
#[inline(always)]
pub fn extract_item<'a>(object: &'a Bound<PyAny>) -> Result<Item<'a>> {
    if let Some(text) = cast_exact_string(object).or_else(|| object.cast().ok()) {
        borrow_utf8(text).map(Item::Text).ok_or_else(|| ElementError::NotText.into())
    } else if object.is_instance_of::<PyInt>() {
        extract_integer(object).map(Item::Other)
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Ok(Item::Text(bytes.as_bytes()))
    } else {
        extract_other_label(object, true).map(Item::Other)
    }
}

/// Same as `cast_exact`, which calls into Python for each object under the stable ABI of 3.14.
#[inline(always)]
pub fn cast_exact_string<'a, 'py>(
    object: &'a Bound<'py, PyAny>,
) -> Option<&'a Bound<'py, PyString>> {
    // SAFETY: the object is alive, `ob_type` is part of the stable ABI, and the cast follows the
    // type check.
    unsafe {
        let is_string = (*object.as_ptr()).ob_type == &raw mut pyo3::ffi::PyUnicode_Type;
        is_string.then(|| object.cast_unchecked())
    }
}

/// Same as `to_str`, whose result is returned through memory and stalls a tight loop.
#[inline(always)]
fn borrow_utf8<'a>(text: &'a Bound<PyString>) -> Option<&'a [u8]> {
    let mut len = 0;
    // SAFETY: the string is alive for `'a`, and owns the `len` bytes that it points to.
    unsafe {
        let start = pyo3::ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut len);
        if start.is_null() {
            pyo3::ffi::PyErr_Clear();
            return None;
        }
        Some(std::slice::from_raw_parts(start.cast(), len as usize))
    }
}

pub fn extract_label(object: &Bound<PyAny>) -> Result<Label> {
    match extract_item(object)? {
        Item::Text(bytes) => Label::from_utf8(bytes),
        Item::Other(label) => Ok(label),
    }
}

#[inline(always)]
fn extract_integer(object: &Bound<PyAny>) -> Result<Label> {
    let signed_label = object.extract().map(Label::Int);
    signed_label
        .or_else(|_| object.extract().map(Label::Large))
        .map_err(|_| ElementError::TooLarge.into())
}

/// Returns whether `object` is `None`, `pd.NA`, `pd.NaT` or `np.ma.masked`.
#[pyfunction(name = "is_null")]
pub fn is_missing(object: &Bound<PyAny>) -> bool {
    object.is_none() || matches!(&*get_type_name(object), "NAType" | "NaTType" | "MaskedConstant")
}

/// Converts a float, a missing value or another library's scalar to a label. If `may_unwrap`, a
/// scalar is unwrapped with `item()` or `as_py()`, at most once.
fn extract_other_label(object: &Bound<PyAny>, may_unwrap: bool) -> Result<Label> {
    if let Ok(float) = object.cast::<PyFloat>() {
        return Label::from_float(float.value());
    }
    if object.is_none() {
        return Ok(Label::Null);
    }
    // SAFETY: the pointer is to a live object, and the GIL is held.
    if unsafe { ffi::PyIndex_Check(object.as_ptr()) } != 0
        && let Ok(label) = extract_integer(object)
    {
        return Ok(label);
    }
    if is_missing(object) {
        return Ok(Label::Null);
    }
    let call_method = |method: &str| suppress_exception(object.py(), object.call_method0(method));
    // These types unwrap to an integer without its time unit, so unequal times could become the
    // same label.
    let is_time = matches!(&*get_type_name(object), "datetime64" | "timedelta64");
    for method in ["item", "as_py"].into_iter().filter(|_| may_unwrap && !is_time) {
        if let Some(inner) = call_method(method)? {
            let is_builtin = inner.is_instance_of::<PyString>()
                || inner.is_instance_of::<PyBytes>()
                || inner.is_instance_of::<PyInt>();
            return if is_builtin {
                extract_label(&inner)
            } else {
                extract_other_label(&inner, false)
            };
        }
    }
    // Decimals, fractions and long doubles are converted exactly, through their integer ratio.
    match call_method("as_integer_ratio")?
        .and_then(|ratio| ratio.extract::<(Bound<PyAny>, Bound<PyAny>)>().ok())
    {
        Some((numerator, denominator)) if denominator.eq(1).unwrap_or(false) => {
            extract_integer(&numerator)
        }
        Some(_) => Err(ElementError::Fraction(object.extract().unwrap_or(f64::NAN)).into()),
        None if object.hasattr("as_integer_ratio").unwrap_or(false) => {
            Label::from_float(object.extract().unwrap_or(f64::NAN))
        }
        None => Err(ElementError::NotALabel(get_type_name(object)).into()),
    }
}

/// Parses one non-missing label. `name` is the argument name for error messages.
pub fn parse_label(object: &Bound<PyAny>, name: &str) -> PyResult<Label> {
    match extract_label(object) {
        Ok(Label::Null) | Err(Error::Value(..)) => Err(make_value_error(
            format!("{name} takes whole numbers or strings, got {}", object.repr()?),
            "",
        )),
        result => Ok(result?),
    }
}

/// Parses the labels in any iterable other than `str` or `bytes`.
pub fn parse_labels(labels: &Bound<PyAny>, name: &str) -> PyResult<Vec<Label>> {
    let iterable = if labels.is_instance_of::<PyUntypedArray>() {
        labels.call_method0("tolist")?
    } else {
        labels.clone()
    };
    let is_text = iterable.is_instance_of::<PyString>() || iterable.is_instance_of::<PyBytes>();
    let objects = iterable
        .try_iter()
        .ok()
        .filter(|_| !is_text)
        .ok_or_else(|| make_type_error(name, "a list of labels", labels))?;
    run_with_gil(|| memory::try_collect(objects.map(|object| parse_label(&object?, name))))
}

/// Parses `None`, one label or an iterable of labels. Returns them sorted and deduplicated.
pub fn parse_label_or_labels(labels: Option<&Bound<PyAny>>, name: &str) -> PyResult<Vec<Label>> {
    let is_single_label = |object: &Bound<PyAny>| {
        object.is_instance_of::<PyInt>()
            || object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.try_iter().is_err()
    };
    let mut labels = match labels {
        None => Vec::new(),
        Some(label) if is_single_label(label) => vec![parse_label(label, name)?],
        Some(labels) => parse_labels(labels, name)?,
    };
    labels.sort_unstable();
    labels.dedup();
    Ok(labels)
}

/// Parses an argument such as `labels=`. Returns an error if it is empty, contains a duplicate, or
/// mixes strings with numbers.
pub fn parse_distinct_labels(labels: &Bound<PyAny>, name: &str) -> PyResult<Vec<Label>> {
    let parsed = parse_labels(labels, name)?;
    let mut sorted = memory::collect(parsed.iter())?;
    sorted.sort_unstable();
    let duplicate = sorted.windows(2).find(|pair| pair[0] == pair[1]);
    match (sorted.first().zip(sorted.last()), duplicate) {
        (None, _) => Err(make_value_error(
            format!("{name} is empty"),
            "pass at least one label, or None for all labels",
        )),
        (_, Some(pair)) => Err(make_value_error(
            format!("{name} has the duplicate {}", pair[0]),
            "list each label once",
        )),
        (Some((first, last)), _) if first.is_text() != last.is_text() => Err(Error::from_kind(
            ErrorKind::MixedKinds,
            format!("{name} mixes strings with numbers ({first} and {last})"),
            "use one kind of label: all strings or all numbers",
        )
        .into()),
        _ => Ok(parsed),
    }
}

/// Validates `labels` with `parse_distinct_labels`, and returns them as an array.
#[pyfunction]
#[pyo3(signature = (labels, name="labels"))]
pub fn parse_label_array<'py>(
    labels: &Bound<'py, PyAny>,
    name: &str,
) -> PyResult<Bound<'py, PyAny>> {
    to_array(labels.py(), &parse_distinct_labels(labels, name)?)
}

/// Converts `label` to a Python object. Calls the C API directly, because PyO3 panics when an
/// allocation fails.
pub fn to_object<'py>(py: Python<'py>, label: &Label) -> PyResult<Bound<'py, PyAny>> {
    match label {
        // SAFETY: the call returns a new reference, or null with an exception set.
        Label::Int(value) => unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromLongLong(*value))
        },
        // SAFETY: as above.
        Label::Large(value) => unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromUnsignedLongLong(*value))
        },
        Label::Text(text) => Ok(PyString::from_bytes(py, text.as_bytes())?.into_any()),
        Label::Null => Ok(py.None().into_bound(py)),
    }
}

pub fn build_object_array<'py>(
    py: Python<'py>,
    objects: impl ExactSizeIterator<Item = PyResult<Bound<'py, PyAny>>>,
) -> PyResult<Bound<'py, PyAny>> {
    let items =
        run_with_gil(|| memory::try_collect(objects.map(|object| object.map(Bound::unbind))))?;
    Ok(PyArray1::from_vec(py, items).into_any())
}

/// Returns an int64 or uint64 array if all `labels` fit that dtype, and otherwise an object array.
pub fn to_array<'py>(py: Python<'py>, labels: &[Label]) -> PyResult<Bound<'py, PyAny>> {
    collect_array(py, labels.iter())
}

pub fn collect_array<'a, 'py>(
    py: Python<'py>,
    labels: impl ExactSizeIterator<Item = &'a Label> + Clone,
) -> PyResult<Bound<'py, PyAny>> {
    let to_bits = |label: &Label| match *label {
        Label::Int(value) => value as u64,
        Label::Large(value) => value,
        _ => 0,
    };
    if labels.clone().all(|label| matches!(label, Label::Int(_))) {
        Ok(PyArray1::from_vec(py, memory::collect(labels.map(|label| to_bits(label) as i64))?)
            .into_any())
    } else if labels.clone().all(|label| matches!(label, Label::Int(0..) | Label::Large(_))) {
        Ok(PyArray1::from_vec(py, memory::collect(labels.map(to_bits))?).into_any())
    } else {
        build_object_array(py, labels.map(|label| to_object(py, label)))
    }
}
