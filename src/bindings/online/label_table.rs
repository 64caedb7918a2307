//! Online counts, with the hash table that maps each label to its class slot.
//!
//! Hashing, comparing or dropping a label can run Python code, which can switch threads. All three
//! therefore happen outside the lock, with optimistic concurrency control:
//!
//! ```text
//! lock; look the label up by identity or string equality
//! if absent, for each entry with the same hash:
//!     unlock; compare with ==; lock
//!     if the table's version changed: restart
//! ```
//!
//! A lookup costs O(1) expected time.

#![allow(unsafe_code)]

use hashbrown::HashTable;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};
use spin::{Mutex, MutexGuard};

use crate::bindings::errors::{make_type_error, make_value_error};
use crate::bindings::labels;
use crate::count::ClassStats;
use crate::count::online::OnlineCounts;
use crate::error::Result;
use crate::memory;

/// A label and its Python hash, mixed so that the high bits vary, as `HashTable` requires.
#[derive(Clone, Copy)]
pub struct HashedLabel<'a, 'py>(&'a Bound<'py, PyAny>, u64);

impl<'a, 'py> HashedLabel<'a, 'py> {
    #[inline(always)]
    pub fn new(label: &'a Bound<'py, PyAny>, name: &str) -> PyResult<Self> {
        // SAFETY: the label is alive. PyO3's own call is not inlined, and returns through memory.
        match unsafe { ffi::PyObject_Hash(label.as_ptr()) } {
            -1 => Err(make_hash_error(label, name)),
            hash => Ok(Self(label, (hash as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))),
        }
    }
}

#[cold]
fn make_hash_error(label: &Bound<PyAny>, name: &str) -> PyErr {
    match PyErr::fetch(label.py()) {
        error if error.is_instance_of::<pyo3::exceptions::PyTypeError>(label.py()) => {
            make_type_error(name, "a hashable label", label)
        }
        error => error,
    }
}

struct ClassEntry {
    label: Py<PyAny>,
    hash: u64,
    slot: u32,
}

#[derive(Default)]
pub struct OnlineState {
    pub counts: OnlineCounts,
    table: HashTable<ClassEntry>,
    /// The hash of each slot's label.
    hashes: Vec<u64>,
    /// The slots whose class was removed, available for reuse.
    free_slots: Vec<u32>,
    /// Incremented whenever a class is inserted or removed.
    version: u64,
    /// Scratch buffers for scoring.
    pub class_stats: Vec<ClassStats>,
    pub scores: Vec<f64>,
}

impl OnlineState {
    #[inline(always)]
    fn find_identical(&self, HashedLabel(label, hash): HashedLabel) -> Option<u32> {
        // Comparing two objects of exact type `str` runs no Python code.
        let is_equal_string = |class: &ClassEntry| {
            let is_exact_string = |object: &Bound<PyAny>| object.is_exact_instance_of::<PyString>();
            let stored_label = class.label.bind(label.py());
            // SAFETY: both are live strings.
            class.hash == hash
                && is_exact_string(stored_label)
                && is_exact_string(label)
                && unsafe { ffi::PyUnicode_Compare(stored_label.as_ptr(), label.as_ptr()) } == 0
        };
        self.table
            .find(hash, |class| class.label.is(label) || is_equal_string(class))
            .map(|class| class.slot)
    }

    /// Reserves capacity for `new_class_count` more classes and `new_cell_count` more cells.
    #[inline(always)]
    pub fn reserve(
        &mut self,
        new_class_count: usize,
        new_cell_count: usize,
        magnitude: f64,
    ) -> Result<()> {
        if new_class_count > 0 {
            self.table.try_reserve(new_class_count, |class| class.hash)?;
            self.hashes.try_reserve(new_class_count)?;
            self.free_slots.try_reserve(self.table.len() + new_class_count)?;
        }
        self.counts.reserve(self.hashes.len() + new_class_count, new_cell_count, magnitude, false)
    }

    /// Inserts a new label and returns its slot. Call `reserve` first.
    pub fn insert_label(&mut self, HashedLabel(label, hash): HashedLabel) -> u32 {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.hashes.push(0);
            self.hashes.len() as u32 - 1
        });
        self.hashes[slot as usize] = hash;
        self.table.insert_unique(
            hash,
            ClassEntry { label: label.clone().unbind(), hash, slot },
            |class| class.hash,
        );
        self.version += 1;
        slot
    }

    /// Frees `slot` if its class has no samples, and returns the label to be dropped outside the
    /// lock.
    fn release_slot(&mut self, slot: u32) -> Option<Py<PyAny>> {
        if self.counts.has_samples(slot) {
            return None;
        }
        let (class, _) = self
            .table
            .find_entry(self.hashes[slot as usize], |class| class.slot == slot)
            .ok()?
            .remove();
        self.free_slots.push(slot);
        self.version += 1;
        Some(class.label)
    }

    /// Returns the slot and label of each class that has samples, sorted by slot.
    pub fn list_classes<'py>(&self, py: Python<'py>) -> Result<Vec<(u32, Bound<'py, PyAny>)>> {
        let mut classes = memory::collect(
            self.table.iter().map(|class| (class.slot, class.label.bind(py).clone())),
        )?;
        classes.sort_unstable_by_key(|&(slot, _)| slot);
        Ok(classes)
    }
}

#[derive(Default)]
pub struct SharedOnlineState(Mutex<OnlineState>);

impl SharedOnlineState {
    /// Acquires the spin lock. No Python code runs under it, so with the GIL it is never contended.
    /// A blocking mutex would account for a fifth of an update's time.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, OnlineState> {
        self.0.lock()
    }

    /// Runs `operation` under the lock. An error is converted to an exception only after unlocking.
    #[inline(always)]
    pub fn with_state<T>(
        &self,
        operation: impl FnOnce(&mut OnlineState) -> Result<T>,
    ) -> Result<T> {
        operation(&mut self.lock())
    }

    /// Reports the labels to the garbage collector, since a label may refer to this matrix.
    pub fn traverse(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        self.0.try_lock().map_or(Ok(()), |state| {
            state.table.iter().try_for_each(|class| visit.call(&class.label))
        })
    }

    pub fn clear(&self) {
        let old = std::mem::take(&mut *self.lock());
        drop(old);
    }

    /// Locks the state, and writes the slot of each of `labels` to `slots`, or `None` if it is
    /// absent.
    #[inline(always)]
    pub fn lock_and_find_slots(
        &self,
        labels: &[HashedLabel],
        slots: &mut [Option<u32>],
    ) -> PyResult<MutexGuard<'_, OnlineState>> {
        let state = self.lock();
        (slots.iter_mut().zip(labels))
            .for_each(|(slot, &label)| *slot = state.find_identical(label));
        if slots.contains(&None) { self.find_equal_slots(state, labels, slots) } else { Ok(state) }
    }

    fn find_equal_slots<'s>(
        &'s self,
        mut state: MutexGuard<'s, OnlineState>,
        labels: &[HashedLabel],
        slots: &mut [Option<u32>],
    ) -> PyResult<MutexGuard<'s, OnlineState>> {
        'retry: loop {
            let version = state.version;
            for (slot, &HashedLabel(label, hash)) in slots.iter_mut().zip(labels) {
                let mut compared_count = 0;
                while slot.is_none() {
                    let Some(class) = state
                        .table
                        .iter_hash(hash)
                        .filter(|class| class.hash == hash)
                        .nth(compared_count)
                    else {
                        break;
                    };
                    let (candidate, candidate_slot) =
                        (class.label.bind(label.py()).clone(), class.slot);
                    drop(state);
                    *slot = (candidate.is(label) || candidate.eq(label)?).then_some(candidate_slot);
                    drop(candidate);
                    (state, compared_count) = (self.lock(), compared_count + 1);
                    if state.version != version {
                        slots.fill(None);
                        continue 'retry;
                    }
                }
            }
            return Ok(state);
        }
    }

    #[inline(always)]
    pub fn update(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        weight: f64,
    ) -> PyResult<()> {
        let labels = [HashedLabel::new(y_true, "y_true")?, HashedLabel::new(y_pred, "y_pred")?];
        let mut slots = [None; 2];
        let mut state = self.lock_and_find_slots(&labels, &mut slots)?;
        let [Some(truth), Some(pred)] = slots else {
            drop(state);
            return self.update_with_new_label(y_true, y_pred, weight);
        };
        if let Err(error) = state.reserve(0, 1, weight.abs()) {
            drop(state);
            return Err(error.into());
        }
        state.counts.add(truth, pred, 1, &[weight]);
        Ok(())
    }

    /// Same as `update`, for a sample with a label that has no slot yet.
    #[cold]
    fn update_with_new_label(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        weight: f64,
    ) -> PyResult<()> {
        let (y_true, y_pred, mut slots) =
            (normalize_missing_label(y_true)?, normalize_missing_label(y_pred)?, [None; 2]);
        let labels @ [truth, pred] =
            [HashedLabel::new(&y_true, "y_true")?, HashedLabel::new(&y_pred, "y_pred")?];
        // Two new labels may be equal, and must then share a slot.
        let is_same_class = truth.1 == pred.1 && (y_true.is(&y_pred) || y_true.eq(&y_pred)?);
        let mut state = self.lock_and_find_slots(&labels, &mut slots)?;
        let result = state.reserve(2, 1, weight.abs()).map(|()| {
            let truth_slot = slots[0].unwrap_or_else(|| state.insert_label(truth));
            let pred_slot = slots[1].unwrap_or_else(|| {
                if is_same_class { truth_slot } else { state.insert_label(pred) }
            });
            state.counts.add(truth_slot, pred_slot, 1, &[weight]);
        });
        drop(state);
        Ok(result?)
    }

    pub fn revert(
        &self,
        y_true: &Bound<PyAny>,
        y_pred: &Bound<PyAny>,
        weight: f64,
    ) -> PyResult<()> {
        let labels = [HashedLabel::new(y_true, "y_true")?, HashedLabel::new(y_pred, "y_pred")?];
        let mut slots = [None; 2];
        let mut state = self.lock_and_find_slots(&labels, &mut slots)?;
        let released_labels = state.counts.reserve(0, 1, weight.abs(), true).map(|()| {
            let (truth_slot, pred_slot) =
                slots[0].zip(slots[1]).filter(|&(truth_slot, pred_slot)| {
                    state.counts.remove(truth_slot, pred_slot, weight)
                })?;
            Some([truth_slot, pred_slot].map(|slot| state.release_slot(slot)))
        });
        drop(state);
        if released_labels?.is_some() {
            return Ok(());
        }
        let (truth, pred) = (normalize_missing_label(y_true)?, normalize_missing_label(y_pred)?);
        if !(truth.is(y_true) && pred.is(y_pred)) {
            return self.revert(&truth, &pred, weight);
        }
        let pair = format!("y_true={} and y_pred={}", y_true.repr()?, y_pred.repr()?);
        Err(make_value_error(
            format!("no sample with {pair} is counted, so none can be reverted"),
            "",
        ))
    }
}

/// Return the class of a new `label`: `None` if it is a missing value, else `label`.
#[pyfunction]
pub fn normalize_missing_label<'py>(label: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    if labels::is_missing(label) {
        return Ok(label.py().None().into_bound(label.py()));
    } else if label.rich_compare(label, CompareOp::Ne)?.is_truthy()? {
        return Err(make_value_error(
            "y_true or y_pred is NaN, which equals no label, not even itself",
            "skip such samples",
        ));
    }
    Ok(label.clone())
}

/// Parses the `w` argument, which must be a finite number and defaults to 1.
#[inline(always)]
pub fn parse_weight(w: Option<&Bound<PyAny>>) -> PyResult<f64> {
    let Some(w) = w else {
        return Ok(1.0);
    };
    match w.extract::<f64>() {
        Ok(weight) if weight.is_finite() => Ok(weight),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(w.py()) => {
            Err(make_type_error("w", "a number", w))
        }
        _ => Err(make_value_error(format!("w must be a finite number, got {w}"), "")),
    }
}
