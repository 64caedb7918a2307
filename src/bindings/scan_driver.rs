//! Running a file scan on the core's threads.
//!
//! ```text
//! on each thread, for each batch of the next work item:
//!     if no earlier batch had its column types: take the GIL, and let Python bind it to counts
//!     add it to those counts' counter, or else count it alone
//! in file order: merge the counts that were counted alone, and raise the first error
//! ```
//!
//! Python binds every batch that has a wrapper or a converted key, since those depend on its values.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;

use super::batch::{BoundBatch, PyBatch, UnmergedCounts};
use super::column::get_column_dtype_code;
use super::input::PyColumn;
use super::labels;
use crate::column::RowShape;
use crate::column::arrow::KeyType;
use crate::error::Error;
use crate::interrupt;
use crate::pipeline;
use crate::scan::{Batch, BatchColumn, Role, Scan, Segment, WorkItem};
use crate::threads::Threads;

pub enum ScanError {
    Core(Error),
    Python(PyErr),
}

impl From<Error> for ScanError {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for ScanError {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

/// The object that Python returned for a batch: the counts that it is added to, or its loaded rows.
type BatchResult = Arc<Py<PyAny>>;

/// What decides how Python binds a flat column. For a key: its dtype code, its Arrow type, and
/// whether its first value is a string.
type ColumnSignature = Option<(char, Option<KeyType>, bool, Option<bool>)>;

/// A batch that Python has bound, and that later batches with the same signature are bound like.
struct Template {
    signature: Vec<ColumnSignature>,
    batch: Arc<dyn BoundBatch>,
    result: BatchResult,
}

#[derive(Default)]
struct ItemOutput {
    results: Vec<BatchResult>,
    /// Each has the index of the file of its first batch.
    unmerged: Vec<(usize, Box<dyn UnmergedCounts>)>,
    /// The rows before any error.
    segments: Vec<Segment>,
    /// An error, and the segments of its batch, which are empty if the batch could not be read.
    error: Option<(ScanError, Vec<Segment>)>,
}

pub struct ScanDriver<'a> {
    scan: &'a Scan,
    /// Maps the columns of a batch to its result, a `Batch` or `None`, and whether it is a template.
    bind_batch: Option<&'a Py<PyAny>>,
    templates: Mutex<Vec<Template>>,
    unreported_row_count: AtomicUsize,
}

/// The state of the thread that consumes the work items in file order.
#[derive(Default)]
pub struct ScanOutput {
    /// The results in file order, without consecutive repeats.
    pub results: Vec<BatchResult>,
    /// The rows of each file before any error.
    pub file_row_counts: Vec<usize>,
    /// The segments of the batch that caused the error.
    pub error_segments: Vec<Segment>,
}

impl<'a> ScanDriver<'a> {
    pub fn new(scan: &'a Scan, bind_batch: Option<&'a Py<PyAny>>) -> Self {
        Self {
            scan,
            bind_batch,
            templates: Mutex::default(),
            unreported_row_count: AtomicUsize::new(0),
        }
    }

    /// Reads all files. The GIL must be released. `progress` is called with each number of new rows.
    pub fn run(
        &self,
        threads: Threads,
        progress: Option<&Py<PyAny>>,
        output: &mut ScanOutput,
    ) -> Result<(), ScanError> {
        output.file_row_counts = vec![0; self.scan.request.files.len()];
        let process_next = || {
            let (index, item) = self.scan.next_work_item()?;
            Some((index, self.process_item(item, index == 0)))
        };
        pipeline::consume_in_order(threads, process_next, |item| {
            item.map_or(Ok(()), |item| output.add_item(item))?;
            if let (Some(progress), row_count @ 1..) =
                (progress, self.unreported_row_count.swap(0, Relaxed))
            {
                Python::attach(|py| progress.call1(py, (row_count,)))?;
            }
            Ok(())
        })
    }

    fn process_item(&self, item: WorkItem, is_first: bool) -> ItemOutput {
        let mut output = ItemOutput::default();
        for batch in item {
            let (segments, result) = match interrupt::check_interrupt().and(batch) {
                Ok(batch) => {
                    (batch.segments.clone(), self.process_batch(batch, is_first, &mut output))
                }
                Err(error) => (Vec::new(), Err(error.into())),
            };
            if let Err(error) = result {
                return ItemOutput { error: Some((error, segments)), ..output };
            }
            output.segments.extend(segments);
        }
        output
    }

    fn process_batch(
        &self,
        batch: Batch,
        is_first_item: bool,
        output: &mut ItemOutput,
    ) -> Result<(), ScanError> {
        let (row_count, file_index) = (batch.row_count(), batch.segments[0].file_index);
        let Some(bind_batch) = self.bind_batch.filter(|_| row_count > 0) else {
            return Ok(());
        };
        let (result, batch) = self.bind(batch, bind_batch)?;
        push_distinct(&mut output.results, result);
        let count = |batch: Arc<dyn BoundBatch>| match batch.get_job().contains_objects() {
            true => Python::attach(|_| batch.add_streaming(Threads(1))),
            false => batch.add_streaming(Threads(1)),
        };
        match batch.map(count).transpose()?.flatten() {
            // No rows precede these, and merging them lets all threads use the counter.
            Some(counts) if is_first_item => counts.merge_streaming()?,
            Some(counts)
                if !output.unmerged.last_mut().is_some_and(|last| last.1.absorb(&*counts)) =>
            {
                output.unmerged.push((file_index, counts))
            }
            _ => {}
        }
        self.unreported_row_count.fetch_add(row_count, Relaxed);
        Ok(())
    }

    fn bind(
        &self,
        batch: Batch,
        bind_batch: &Py<PyAny>,
    ) -> Result<(BatchResult, Option<Arc<dyn BoundBatch>>), ScanError> {
        let signature = self.compute_signature(&batch);
        let lock_templates = || self.templates.lock().unwrap_or_else(PoisonError::into_inner);
        let template = (lock_templates().iter())
            .find(|template| Some(&template.signature) == signature.as_ref())
            .map(|template| (template.result.clone(), template.batch.clone()));
        if let Some((result, template)) = template {
            let columns = batch.columns.into_iter().filter_map(BatchColumn::into_column);
            return Ok((result, Some(template.with_columns(columns.collect())?)));
        }
        let (result, bound_batch, is_template) = Python::attach(|py| {
            let columns = batch.columns.into_iter().map(|column| convert_column(py, column));
            let returned = bind_batch.call1(py, (columns.collect::<PyResult<Vec<_>>>()?,))?;
            let (result, batch, is_template): (Py<PyAny>, Option<Py<PyBatch>>, bool) =
                returned.extract(py)?;
            PyResult::Ok((
                Arc::new(result),
                batch.map(|batch| batch.get().batch.clone()),
                is_template,
            ))
        })?;
        if let (Some(signature), Some(batch), true) = (signature, bound_batch.clone(), is_template)
        {
            lock_templates().push(Template { signature, batch, result: result.clone() });
        }
        Ok((result, bound_batch))
    }

    /// Returns `None` unless each column has one value per row.
    fn compute_signature(&self, batch: &Batch) -> Option<Vec<ColumnSignature>> {
        let columns = batch.columns.iter().zip(&self.scan.request.columns);
        let signatures = columns.map(|(column, request)| match column {
            BatchColumn::Decoded(decoded, _)
                if matches!(decoded.column.row_shape, RowShape::Flat) =>
            {
                Some((request.role == Role::Key).then(|| {
                    let is_text = decoded.column.find_first_label().map(|label| label.is_text());
                    (
                        get_column_dtype_code(&decoded.column),
                        decoded.key_type.clone(),
                        decoded.ordered,
                        is_text,
                    )
                }))
            }
            _ => None,
        });
        signatures.collect()
    }
}

impl ScanOutput {
    fn add_item(&mut self, item: ItemOutput) -> Result<(), ScanError> {
        for (file_index, counts) in item.unmerged {
            let segments = vec![Segment { file_index, row_count: 0 }];
            counts.merge_streaming().inspect_err(|_| self.error_segments = segments)?;
        }
        item.results.into_iter().for_each(|result| push_distinct(&mut self.results, result));
        for Segment { file_index, row_count } in item.segments {
            self.file_row_counts[file_index] += row_count;
        }
        item.error.map_or(Ok(()), |(error, segments)| {
            self.error_segments = segments;
            Err(error)
        })
    }
}

/// Appends `result` unless it is the same object as the last of `results`.
fn push_distinct(results: &mut Vec<BatchResult>, result: BatchResult) {
    if results.last().is_none_or(|last| !last.is(&*result)) {
        results.push(result);
    }
}

/// A column of nested JSON values becomes an array of their texts.
fn convert_column(py: Python, column: BatchColumn) -> PyResult<Bound<PyAny>> {
    match column {
        BatchColumn::Decoded(column, _) => Ok(Bound::new(py, PyColumn::from(column))?.into_any()),
        BatchColumn::NestedJson(texts) => labels::to_array(py, &texts),
    }
}
