//! Counts that any Python thread may update or read.
//!
//! The drained counts are updated by read-copy-update, so a failed update has no effect, and a copy
//! is independent. Small batches go to a `BatchCounter`, which is drained before any read. Its lock
//! is held only together with the GIL, so a forked child does not inherit it locked.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use super::execution::run_single_threaded;
use crate::count::{BatchCounter, BatchMode, ClassSums, CountBatch, CountState, Job, Merge};
use crate::error::{Error, Result};
use crate::memory;
use crate::threads::Threads;

/// A batch of up to this much work is always added to the counter. One that takes several threads
/// when counted alone is added only if the counts have many cells, up to `MAX_ATOMIC_WORK`.
const SMALL_BATCH_WORK: usize = 1 << 17;
const MAX_ATOMIC_WORK: usize = 1 << 21;
const WORK_PER_CELL: usize = 64;
/// Counts with more rows or weight than this could overflow, which a counter finds too late.
const MAX_ROW_COUNT: u64 = 1 << 62;
const MAX_MAGNITUDE: f64 = 1e300;
/// A drain needs at most about this much memory for each row, for at most this many rows.
const DRAIN_BYTES_PER_ROW: usize = 128;
const MAX_DRAINED_ROWS: usize = 1 << 22;
const ROWS_PER_MEMORY_CHECK: usize = 1 << 14;

pub struct SharedCounts<S: CountState> {
    drained: Mutex<Arc<S>>,
    pending: Mutex<Pending<S::Counts>>,
}

struct Pending<C> {
    counter: Option<Arc<dyn BatchCounter<C>>>,
    is_weighted: bool,
    row_count: usize,
    /// Whether memory ran out while `counter` was being changed.
    has_lost_rows: bool,
}

impl<C> Pending<C> {
    /// A drain that runs out of memory loses rows, so the memory is checked first.
    fn check_drain_memory(&self) -> Result<()> {
        match self.has_lost_rows {
            true => Err(Error::OutOfMemory),
            false => memory::check_free_memory(
                DRAIN_BYTES_PER_ROW * self.row_count.min(MAX_DRAINED_ROWS),
            ),
        }
    }
}

thread_local!(
    /// Reading Python objects can run Python code, which could use the counts that are locked.
    static IS_ADDING: Cell<bool> = const { Cell::new(false) }
);

impl<S: CountState> SharedCounts<S> {
    pub fn new(state: Arc<S>) -> Arc<Self> {
        let pending =
            Pending { counter: None, is_weighted: false, row_count: 0, has_lost_rows: false };
        Arc::new(Self { drained: Mutex::new(state), pending: Mutex::new(pending) })
    }

    /// Returns the options, with counts that may lack the latest batches.
    pub fn get_drained(&self) -> Arc<S> {
        self.drained.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn lock_pending(&self, py: Python) -> Result<MutexGuard<'_, Pending<S::Counts>>> {
        match self.pending.try_lock() {
            Ok(pending) => Ok(pending),
            Err(_) if IS_ADDING.get() => Err(Error::invalid(
                "the counts were used by a label of the batch that is being added to them",
                "convert the labels to numbers or strings first",
            )),
            Err(_) => Ok(self.pending.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// Returns the state with all batches.
    pub fn get(&self, py: Python) -> Result<Arc<S>> {
        self.drain(&mut *self.lock_pending(py)?, Threads(1)).map(|()| self.get_drained())
    }

    fn drain(&self, pending: &mut Pending<S::Counts>, threads: Threads) -> Result<()> {
        if pending.counter.is_none() && !pending.has_lost_rows {
            return Ok(());
        }
        pending.check_drain_memory()?;
        (pending.has_lost_rows, pending.row_count) = (true, 0);
        if let Some(counter) = pending.counter.take() {
            let mut state = self.drained.lock().unwrap_or_else(PoisonError::into_inner);
            *state = Arc::new(state.with_counts(counter.drain_into(state.get_counts(), threads)?));
        }
        pending.has_lost_rows = false;
        Ok(())
    }

    /// Stores `new` if the drained state is still `expected`, and returns whether it did.
    fn compare_and_swap(&self, expected: &Arc<S>, new: S) -> bool {
        let mut current = self.drained.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::ptr_eq(&current, expected).then(|| *current = Arc::new(new)).is_some()
    }

    /// Returns the counts of all batches merged into one tier, and caches that form.
    pub fn compact_counts(&self, py: Python) -> Result<Arc<S::Counts>> {
        self.compact_state(py, &self.get(py)?)
    }

    fn compact_state(&self, py: Python, state: &Arc<S>) -> Result<Arc<S::Counts>> {
        let counts = state.get_counts();
        if let [tier] = counts.tiers() {
            return Ok(tier.clone());
        }
        let counts = run_single_threaded(py, counts.estimate_merge_cost(), || counts.compact())?;
        let compacted = counts.tiers()[0].clone();
        self.compare_and_swap(state, state.with_counts(counts));
        Ok(compacted)
    }

    /// Returns the compacted counts, and the class sums of the batches that they lack, if any.
    /// Weighted batches are always drained, so that their sums round alike before and after a drain.
    pub fn read_without_drain(&self, py: Python) -> Result<(Arc<S::Counts>, Option<ClassSums>)> {
        let mut pending = self.lock_pending(py)?;
        let is_weighted =
            pending.is_weighted || self.get_drained().get_counts().totals.counted.weight.is_some();
        let counter = pending.counter.as_ref().filter(|_| !is_weighted && !pending.has_lost_rows);
        let sums = counter.and_then(|counter| counter.read_class_sums()).transpose()?;
        if sums.is_none() {
            self.drain(&mut pending, Threads(1))?;
        }
        let state = self.get_drained();
        drop(pending);
        Ok((self.compact_state(py, &state)?, sums))
    }

    /// Merges the counts and the options of `other`. On an error, nothing is changed.
    pub fn merge_from(&self, py: Python, other: &S) -> Result<()> {
        self.get(py)?;
        run_single_threaded(py, other.get_counts().estimate_merge_cost(), || {
            self.merge_drained(other)
        })
    }

    /// Same as `merge_from`, if `other` has the options of the batches in the counter.
    pub fn merge_drained(&self, other: &S) -> Result<()> {
        loop {
            let old = self.get_drained();
            if self.compare_and_swap(&old, old.merge(other)?) {
                return Ok(());
            }
        }
    }

    /// Adds a small `batch` to the counter. Returns false, and adds nothing, if it must be counted
    /// alone. That also finds the error of an invalid batch.
    pub fn try_add(&self, py: Python, batch: &impl CountBatch<S>) -> Result<bool> {
        let (mut pending, job) = (self.lock_pending(py)?, batch.get_job());
        let state = self.get_drained();
        if !(is_small_batch(job, state.get_counts().tiers()[0].estimate_merge_cost())
            && can_use_counter(batch, &state))
        {
            return Ok(false);
        }
        if pending.is_weighted != job.weight.is_some() {
            self.drain(&mut pending, Threads(1))?;
        }
        if pending.has_lost_rows
            || (pending.row_count % ROWS_PER_MEMORY_CHECK) + job.row_count()
                >= ROWS_PER_MEMORY_CHECK
        {
            pending.check_drain_memory()?;
        }
        let was_adding = IS_ADDING.replace(true);
        let result = match job.has_ordinary_weights() {
            true => open_counter(&mut pending, batch, &state)
                .and_then(|counter| counter.add_batch(job, BatchMode::Atomic))
                .map(|()| true),
            false => Ok(false),
        };
        IS_ADDING.set(was_adding);
        pending.row_count += job.row_count();
        pending.has_lost_rows = result == Err(Error::OutOfMemory);
        match result {
            Err(Error::Value(_) | Error::Invalid(_)) => Ok(false),
            result => result,
        }
    }

    /// Adds `batch` to counts that only one job uses, and that it discards after an error. Returns
    /// `None`, and adds nothing, if the batch must be counted alone. It does not need the GIL.
    pub fn add_streaming(
        &self,
        batch: &impl CountBatch<S>,
        threads: Threads,
    ) -> Option<Result<()>> {
        let (state, job) = (self.get_drained(), batch.get_job());
        if job.weight.is_some() || !can_use_counter(batch, &state) {
            return None;
        }
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let counter = open_counter(&mut pending, batch, &state).cloned();
        drop(pending);
        Some(counter.and_then(|counter| counter.add_batch(job, BatchMode::Streaming(threads))))
    }

    /// Drains the counter in parallel, after the last call of `add_streaming`.
    pub fn finish_streaming(&self, threads: Threads) -> Result<()> {
        self.drain(&mut self.pending.lock().unwrap_or_else(PoisonError::into_inner), threads)
    }
}

fn is_small_batch(job: &Job, cell_count: usize) -> bool {
    let max_work =
        cell_count.saturating_mul(WORK_PER_CELL).clamp(SMALL_BATCH_WORK, MAX_ATOMIC_WORK);
    (1..=max_work).contains(&job.estimate_work())
}

fn can_use_counter<S: CountState>(batch: &impl CountBatch<S>, state: &S) -> bool {
    let totals = state.get_counts().totals;
    totals.counted.row_count.max(totals.dropped_count).max(totals.label_count) < MAX_ROW_COUNT
        && totals.magnitude < MAX_MAGNITUDE
        && batch.is_compatible(state)
}

fn open_counter<'a, S: CountState>(
    pending: &'a mut Pending<S::Counts>,
    batch: &impl CountBatch<S>,
    state: &S,
) -> Result<&'a Arc<dyn BatchCounter<S::Counts>>> {
    pending.is_weighted = batch.get_job().weight.is_some();
    Ok(match &mut pending.counter {
        Some(counter) => counter,
        none => none.insert(batch.make_counter(state)?.into()),
    })
}
