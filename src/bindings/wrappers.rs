//! Input wrappers such as `fbeta.argmax`. Python has validated their arguments.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::errors::make_value_error;
use super::execution::{run_single_threaded, run_with_gil};
use super::input::{PyColumn, extract_column, extract_input};
use super::labels;
use crate::error::Argument;
use crate::memory;
use crate::metric::threshold_rounding;
use crate::source::spans::{Scheme, Spans, Tagging};
use crate::source::{InputFormat, LabelSets, SourceInput, outputs};

#[pyfunction]
pub fn make_argmax_column(
    scores: &Bound<PyAny>,
    axis: usize,
    name: Argument,
) -> PyResult<PyColumn> {
    Ok(outputs::make_argmax_column(&extract_column(scores, name)?, axis)?.into())
}

#[pyfunction]
pub fn make_at_least_column(
    scores: &Bound<PyAny>,
    thresholds: PyReadonlyArray1<f64>,
    per_label: bool,
    name: Argument,
) -> PyResult<PyColumn> {
    let flags =
        outputs::make_at_least_column(&extract_column(scores, name)?, thresholds.as_slice()?)?;
    Ok(PyColumn::new(
        flags,
        if per_label { InputFormat::Indicators } else { InputFormat::Unwrapped },
    ))
}

/// Returns the threshold of `at_least` that accepts `score`, one of all `scores`, and its decimals.
#[pyfunction]
pub fn lower_threshold(score: f64, scores: &Bound<PyAny>) -> PyResult<f64> {
    let scores = extract_column(scores, Argument::YScore)?;
    Ok(run_with_gil(|| threshold_rounding::lower_in_column(score, &scores))?)
}

#[pyfunction]
pub fn make_top_k_column(scores: &Bound<PyAny>, k: usize, name: Argument) -> PyResult<PyColumn> {
    Ok(outputs::make_top_k_column(&extract_column(scores, name)?, k)?.into())
}

/// Returns the columns of the `k` highest stored scores in each row of a sparse matrix.
#[pyfunction]
pub fn select_sparse_top_k(
    py: Python,
    scores: &Bound<PyAny>,
    k: usize,
    name: Argument,
) -> PyResult<PyColumn> {
    let SourceInput { values, format: InputFormat::Sparse(_, columns) } =
        extract_input(scores, name)?
    else {
        return Err(make_value_error(format!("{name} must be a sparse matrix"), ""));
    };
    Ok(run_single_threaded(py, values.len, || outputs::select_sparse_top_k(&values, &columns, k))?
        .into())
}

/// Stacks the `columns` of a data frame into one 2-D array of scores.
#[pyfunction]
pub fn stack_columns(columns: Vec<Bound<PyAny>>, name: Argument) -> PyResult<PyColumn> {
    Ok(outputs::stack_columns(memory::try_collect(
        columns.iter().map(|column| extract_column(column, name)),
    )?)?
    .into())
}

#[pyfunction]
pub fn wrap_label_sets(rows: &Bound<PyAny>, repeats: bool, name: Argument) -> PyResult<PyColumn> {
    let rows = extract_column(rows, name)?;
    if rows.dimensions().len() != 2 && !rows.is_ragged() && !rows.is_all_null() {
        return Err(make_value_error(
            format!("{name} must have a collection of labels in each row"),
            "a column of single labels needs no wrapper",
        ));
    }
    Ok(PyColumn::new(rows, InputFormat::Wrapped(Arc::new(LabelSets { repeats }))))
}

/// Wraps `values` as entity spans. `names` is `[ids, tags]`, which maps tag ids to tags. If
/// `bounds` is `[starts, ends]`, `values` are entity types instead of tags.
#[pyfunction]
pub fn wrap_spans(
    values: &Bound<PyAny>,
    bounds: Option<[Bound<PyAny>; 2]>,
    scheme: Option<&str>,
    suffix: bool,
    names: Option<[Bound<PyAny>; 2]>,
    name: Argument,
) -> PyResult<PyColumn> {
    let scheme = Scheme::NAMED
        .into_iter()
        .find(|&(_, scheme_name)| Some(scheme_name) == scheme)
        .map_or(Scheme::Lenient, |(scheme, _)| scheme);
    let bounds = bounds
        .map(|[starts, ends]| {
            PyResult::Ok([extract_column(&starts, name)?, extract_column(&ends, name)?])
        })
        .transpose()?;
    let names = names.map(|[ids, tags]| {
        let mut pairs = memory::collect(
            labels::parse_labels(&ids, "classes")?
                .into_iter()
                .zip(labels::parse_labels(&tags, "classes")?),
        )?;
        pairs.sort_unstable();
        PyResult::Ok(pairs.into())
    });
    let spans = Spans { tagging: Tagging { scheme, suffix, names: names.transpose()? }, bounds };
    Ok(PyColumn::new(extract_column(values, name)?, InputFormat::Wrapped(Arc::new(spans))))
}

/// Returns the list of labels in each string of `strings`.
#[pyfunction]
pub fn split_strings(
    strings: &Bound<PyAny>,
    separator: &str,
    name: Argument,
) -> PyResult<PyColumn> {
    let column = extract_column(strings, name)?;
    Ok(run_with_gil(|| crate::column::split_strings(&column, separator))?.into())
}
