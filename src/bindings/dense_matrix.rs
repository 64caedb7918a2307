//! Conversion of sparse counts to a dense numpy confusion matrix.

use numpy::{Element, PyArray2};
use pyo3::prelude::*;

use super::errors::make_value_error;
use crate::count::{Counts, WeightedCount};
use crate::label::Label;
use crate::memory;

/// A dense table of this many labels takes 8 GiB.
const MAX_DENSE_LABEL_COUNT: usize = 1 << 15;

/// Returns the confusion matrix over `requested_labels`, or over all classes if that is `None`.
/// With `has_other_column`, an extra last column counts all other predictions.
pub fn build_dense_matrix<'py, T: Element + bytemuck::Zeroable>(
    py: Python<'py>,
    counts: &Counts,
    requested_labels: Option<&[Label]>,
    has_other_column: bool,
    to_element: impl Fn(WeightedCount) -> T,
) -> PyResult<Bound<'py, PyAny>> {
    let label_count = requested_labels.unwrap_or(&counts.labels).len();
    if label_count > MAX_DENSE_LABEL_COUNT {
        let problem = format!("a dense matrix of {label_count} labels exceeds the limit of 32,768");
        return Err(make_value_error(
            problem,
            "select fewer with labels=, or use tp, predicted and support",
        ));
    }
    let column_count = label_count + usize::from(has_other_column);
    let mut table = memory::allocate_zeroed(label_count * column_count)?;
    let mut other_counts = memory::collect((0..label_count).map(|_| WeightedCount::default()))?;
    counts.project(requested_labels, |row, column, count| match column < label_count {
        true => table[row * column_count + column] = to_element(count),
        false => other_counts[row] = other_counts[row] + count,
    })?;
    table
        .iter_mut()
        .skip(label_count)
        .step_by(column_count.max(1))
        .zip(other_counts)
        .filter(|_| has_other_column)
        .for_each(|(cell, count)| *cell = to_element(count));
    let table = numpy::ndarray::Array2::from_shape_vec((label_count, column_count), table)
        .expect("the table has that shape");
    Ok(PyArray2::from_owned_array(py, table).into_any())
}
