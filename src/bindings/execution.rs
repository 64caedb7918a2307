//! Running the core from Python: the thread count, the GIL and Ctrl-C.

use pyo3::prelude::*;
use pyo3::types::PyBool;

use super::errors::{make_type_error, make_value_error};
use crate::column::Column;
use crate::count::Job;
use crate::error::Result;
use crate::interrupt::InterruptScope;
use crate::threads::{self, Threads, WORK_PER_THREAD};

/// The `threads=` argument.
#[derive(Clone, Copy, Default)]
pub struct ThreadsOption(Option<usize>);

impl FromPyObject<'_, '_> for ThreadsOption {
    type Error = PyErr;

    fn extract(threads: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if threads.is_none() {
            return Ok(Self(None));
        }
        match threads.extract::<i128>() {
            Ok(count @ 1..) if !threads.is_instance_of::<PyBool>() => {
                Ok(Self(Some(count.min(1024) as usize)))
            }
            Ok(_) => Err(make_value_error(
                format!("threads must be 1 or more, or None for all cores, got {}", *threads),
                "",
            )),
            Err(_) => Err(make_type_error("threads", "an integer or None", &threads)),
        }
    }
}

impl ThreadsOption {
    /// Runs `task`, whose estimated cost is `step_count`. A small task runs on the calling thread
    /// with the GIL; a larger one releases the GIL and can be interrupted.
    pub fn run<T: Send>(
        self,
        py: Python,
        step_count: usize,
        task: impl FnOnce(Threads) -> Result<T> + Send,
    ) -> Result<T> {
        if step_count < WORK_PER_THREAD / 4 {
            return task(Threads(1));
        }
        let count = resolve_thread_count(self)?;
        py.detach(|| InterruptScope::from_callback(poll_signals).run(|| task(Threads(count))))
    }

    /// Runs a `task` that reads the columns of `jobs`. Keeps the GIL if they contain Python
    /// objects.
    pub fn run_jobs<T: Send>(
        self,
        py: Python,
        jobs: &[Job],
        task: impl FnOnce(Threads) -> Result<T> + Send,
    ) -> Result<T> {
        if jobs.iter().any(Job::contains_objects) {
            return run_with_gil(|| task(Threads(1)));
        }
        self.run(py, jobs[0].estimate_work(), task)
    }
}

/// Returns the maximum number of threads that a call with this `threads` argument uses.
#[pyfunction]
pub fn resolve_thread_count(threads: ThreadsOption) -> Result<usize> {
    threads.0.map_or_else(threads::get_default_thread_count, Ok)
}

/// Same as `ThreadsOption::run` with one thread.
pub fn run_single_threaded<T: Send>(
    py: Python,
    step_count: usize,
    task: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    ThreadsOption(Some(1)).run(py, step_count, |_| task())
}

/// Runs a `task` that reads `columns`, with the GIL only if they contain Python objects.
pub fn run_on_columns<T: Send>(
    py: Python,
    columns: &[Column],
    task: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    match columns.iter().any(Column::contains_objects) {
        true => run_with_gil(task),
        false => run_single_threaded(py, columns.iter().map(|column| 8 * column.len).sum(), task),
    }
}

/// Runs a `task` that needs the GIL. Each interrupt check releases the GIL briefly, so that other
/// Python threads can run.
pub fn run_with_gil<T>(task: impl FnOnce() -> T) -> T {
    InterruptScope::from_callback(|| Python::attach(|py| py.detach(poll_signals))).run(task)
}

/// Runs Python's signal handlers. Returns whether one raised an exception, which is left pending.
fn poll_signals() -> bool {
    Python::attach(|py| py.check_signals().map_err(|error| error.restore(py)).is_err())
}
