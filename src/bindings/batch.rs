//! `_core.Batch`: a batch of rows together with the counts that it is to be added to.

use std::any::Any;
use std::sync::Arc;

use pyo3::prelude::*;

use super::execution::ThreadsOption;
use super::shared_counts::SharedCounts;
use crate::column::Column;
use crate::count::{CountBatch, CountState, Job};
use crate::error::{Error, Result};
use crate::threads::Threads;

/// A `CountBatch` and its `SharedCounts`, of any kind.
pub trait BoundBatch: Send + Sync {
    fn get_job(&self) -> &Job;
    /// See `SharedCounts::try_add`.
    fn try_add(&self, py: Python) -> Result<bool>;
    /// Adds the rows as `SharedCounts::add_streaming` does, or else returns their counts.
    fn add_streaming(&self, threads: Threads) -> Result<Option<Box<dyn UnmergedCounts>>>;
    fn count_alone(&self, threads: Threads) -> Result<Box<dyn UnmergedCounts>>;
    /// See `CountBatch::with_columns`.
    fn with_columns(&self, columns: Vec<Column>) -> Result<Arc<dyn BoundBatch>>;
}

/// The counts of some batches, and the `SharedCounts` that they are to be merged into.
pub trait UnmergedCounts: Any + Send {
    /// Adds `other` to these counts, and returns false if it cannot.
    fn absorb(&mut self, other: &dyn UnmergedCounts) -> bool;
    /// See `SharedCounts::merge_from`.
    fn merge(&self, py: Python) -> Result<()>;
    /// See `SharedCounts::merge_drained`.
    fn merge_streaming(&self) -> Result<()>;
}

struct Bound<S: CountState, T> {
    total: Arc<SharedCounts<S>>,
    operand: T,
}

/// Counts, and the error that adding their rows to the counter gave, if any. The counter then has
/// some of the rows, so the job fails with it unless the merge finds a more exact cause.
struct Counted<S>(S, Option<Error>);

impl<S: CountState + 'static, B: CountBatch<S> + Send + 'static> Bound<S, B> {
    fn count(&self, threads: Threads, error: Option<Error>) -> Result<Box<dyn UnmergedCounts>> {
        let operand = Counted(self.operand.count(threads)?, error);
        Ok(Box::new(Bound { total: self.total.clone(), operand }))
    }
}

impl<S: CountState + 'static, B: CountBatch<S> + Send + 'static> BoundBatch for Bound<S, B> {
    fn get_job(&self) -> &Job {
        self.operand.get_job()
    }

    fn try_add(&self, py: Python) -> Result<bool> {
        self.total.try_add(py, &self.operand)
    }

    fn add_streaming(&self, threads: Threads) -> Result<Option<Box<dyn UnmergedCounts>>> {
        match self.total.add_streaming(&self.operand, threads) {
            Some(Err(error @ (Error::Value(_) | Error::Invalid(_)))) => {
                self.count(threads, Some(error)).map(Some)
            }
            Some(result) => result.map(|()| None),
            None => self.count(threads, None).map(Some),
        }
    }

    fn count_alone(&self, threads: Threads) -> Result<Box<dyn UnmergedCounts>> {
        self.count(threads, None)
    }

    fn with_columns(&self, columns: Vec<Column>) -> Result<Arc<dyn BoundBatch>> {
        Ok(Arc::new(Self {
            total: self.total.clone(),
            operand: self.operand.with_columns(columns)?,
        }))
    }
}

impl<S: CountState + 'static> UnmergedCounts for Bound<S, Counted<S>> {
    fn absorb(&mut self, other: &dyn UnmergedCounts) -> bool {
        let other = (other as &dyn Any).downcast_ref::<Self>();
        let other = other
            .filter(|other| Arc::ptr_eq(&self.total, &other.total) && other.operand.1.is_none());
        let merged = other.and_then(|other| self.operand.0.merge(&other.operand.0).ok());
        merged.map(|merged| self.operand.0 = merged).is_some()
    }

    fn merge(&self, py: Python) -> Result<()> {
        self.total.merge_from(py, &self.operand.0)
    }

    fn merge_streaming(&self) -> Result<()> {
        self.total.merge_drained(&self.operand.0)?;
        self.operand.1.clone().map_or(Ok(()), Err)
    }
}

#[pyclass(frozen, name = "Batch", module = "fbeta._core")]
pub struct PyBatch {
    pub batch: Arc<dyn BoundBatch>,
    threads: ThreadsOption,
    /// See `PyCountInput::rows_before`.
    rows_before: Option<usize>,
}

impl PyBatch {
    pub fn new<S: CountState + 'static>(
        total: &Arc<SharedCounts<S>>,
        operand: impl CountBatch<S> + Send + 'static,
        threads: ThreadsOption,
        rows_before: Option<usize>,
    ) -> Self {
        Self { batch: Arc::new(Bound { total: total.clone(), operand }), threads, rows_before }
    }

    fn run_job<T: Send>(
        &self,
        py: Python,
        task: impl FnOnce(Threads) -> Result<T> + Send,
    ) -> Result<T> {
        let jobs = std::slice::from_ref(self.batch.get_job());
        self.threads.run_jobs(py, jobs, task).map_err(|error| error.offset_row(self.rows_before))
    }
}

#[pymethods]
impl PyBatch {
    /// Adds the rows and returns true if they are few and valid. Otherwise it changes nothing.
    fn try_add(&self, py: Python) -> Result<bool> {
        self.batch.try_add(py)
    }

    /// Adds the rows. On an error, the counts are unchanged.
    fn add(&self, py: Python) -> Result<()> {
        match self.batch.try_add(py)? {
            true => Ok(()),
            false => self.run_job(py, |threads| self.batch.count_alone(threads))?.merge(py),
        }
    }

    /// Adds the rows to counts that no other thread uses, and that are invalid after an error.
    fn add_streaming(&self, py: Python) -> Result<()> {
        if self.batch.get_job().weight.is_some() && self.batch.try_add(py)? {
            return Ok(());
        }
        self.run_job(py, |threads| {
            self.batch.add_streaming(threads)?.map_or(Ok(()), |counts| counts.merge_streaming())
        })
    }
}
