//! An incremental confusion matrix. Weight sums are exact, so adding and removing samples
//! accumulates no rounding error.
//!
//! ```text
//! add(truth, pred, w):
//!     if truth == pred: tp[truth] += w
//!     else: cell[truth, pred] += w; fn[truth] += w; fp[pred] += w
//! ```
//!
//! An update costs O(1) expected time. A class is identified by its index, here called its slot; the
//! caller stores the labels and allocates the slots. A weight is passed as `terms`: floats whose
//! exact sum it is.

use hashbrown::HashMap;

use super::class_sums::{ClassStats, ClassSums};
use super::weighted_count::{Totals, WeightedCount};
use crate::error::{Error, Result};
use crate::label::Label;
use crate::memory;
use crate::source::SourceKind;
use crate::sum::ExactSum;

#[derive(Clone, Debug, Default)]
pub struct ExactWeightedCount {
    pub sample_count: u64,
    pub weight: ExactSum,
}

impl ExactWeightedCount {
    #[inline(always)]
    fn add(&mut self, sample_count: i64, terms: &[f64]) {
        self.sample_count = self.sample_count.wrapping_add_signed(sample_count);
        for &term in terms {
            self.weight.add(term);
        }
    }

    #[inline(always)]
    pub fn to_weighted_count(&self) -> WeightedCount {
        WeightedCount { row_count: self.sample_count, weight: Some(self.weight.sum()) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct OnlineCounts {
    /// Each class's tp, fn and fp. The tp is also the class's diagonal cell.
    classes: Vec<[ExactWeightedCount; 3]>,
    off_diagonal_cells: HashMap<(u32, u32), ExactWeightedCount>,
    /// An upper bound on the absolute value of any sum, used to reject an update before it
    /// overflows.
    magnitude: f64,
    sample_count: u64,
}

impl OnlineCounts {
    /// Reserves capacity for `slot_count` classes and `new_cell_count` more cells, whose absolute
    /// weights sum to `magnitude`, so that the following `add` or `remove` cannot fail.
    #[inline(always)]
    pub fn reserve(
        &mut self,
        slot_count: usize,
        new_cell_count: usize,
        magnitude: f64,
        reverting: bool,
    ) -> Result<()> {
        // Updates are limited to under half the range, so that every sample can be reverted.
        let is_in_range = |current_magnitude: f64| {
            current_magnitude + magnitude <= f64::MAX * if reverting { 0.99 } else { 0.49 }
        };
        if !is_in_range(self.magnitude) {
            self.magnitude =
                self.cells().flat_map(|(_, cell)| cell.weight.terms()).map(f64::abs).sum();
            if !is_in_range(self.magnitude) {
                return Err(Error::invalid(
                    "the sum of w overflows float64",
                    "scale the weights down",
                ));
            }
        }
        if slot_count > self.classes.len() {
            self.classes.try_reserve(slot_count - self.classes.len())?;
            self.classes.resize_with(slot_count, Default::default);
        }
        self.off_diagonal_cells.try_reserve(new_cell_count)?;
        memory::check_free_memory_periodically(self.sample_count as usize)?;
        self.magnitude += magnitude;
        Ok(())
    }

    /// Returns an error if adding `sample_count` samples would overflow the counts.
    pub fn validate_capacity(&self, sample_count: u64) -> Result<()> {
        if self.sample_count.saturating_add(sample_count) > 1 << 62 {
            Err(Error::count_overflow())
        } else {
            Ok(())
        }
    }

    /// Adds `sample_count` samples whose total weight is the sum of `terms`. Call `reserve` first.
    #[inline(always)]
    pub fn add(&mut self, truth: u32, pred: u32, sample_count: i64, terms: &[f64]) {
        if truth != pred {
            match self.off_diagonal_cells.get_mut(&(truth, pred)) {
                Some(cell) => cell.add(sample_count, terms),
                None => self
                    .off_diagonal_cells
                    .entry((truth, pred))
                    .or_default()
                    .add(sample_count, terms),
            }
        }
        self.add_to_classes(truth, pred, sample_count, terms);
    }

    #[inline(always)]
    fn add_to_classes(&mut self, truth: u32, pred: u32, sample_count: i64, terms: &[f64]) {
        self.sample_count = self.sample_count.wrapping_add_signed(sample_count);
        if truth == pred {
            self.classes[truth as usize][0].add(sample_count, terms);
        } else {
            self.classes[truth as usize][1].add(sample_count, terms);
            self.classes[pred as usize][2].add(sample_count, terms);
        }
    }

    /// Removes one sample. Returns false if its cell is empty. Call `reserve` first.
    pub fn remove(&mut self, truth: u32, pred: u32, weight: f64) -> bool {
        match self.cell(truth, pred) {
            None | Some(ExactWeightedCount { sample_count: 0, .. }) => return false,
            // Removing the last sample subtracts the cell's whole weight, regardless of `weight`.
            Some(ExactWeightedCount { sample_count: 1, weight }) => {
                let terms: Vec<_> = weight.terms().map(|term| -term).collect();
                self.add_to_classes(truth, pred, -1, &terms);
                self.off_diagonal_cells.remove(&(truth, pred));
            }
            Some(_) => self.add(truth, pred, -1, &[-weight]),
        }
        true
    }

    pub fn cell(&self, truth: u32, pred: u32) -> Option<&ExactWeightedCount> {
        if truth == pred {
            self.classes.get(truth as usize).map(|sums| &sums[0])
        } else {
            self.off_diagonal_cells.get(&(truth, pred))
        }
    }

    /// Returns the non-empty cells, in unspecified order.
    pub fn cells(&self) -> impl Iterator<Item = ((u32, u32), &ExactWeightedCount)> {
        let diagonal_cells =
            (0..).zip(&self.classes).map(|(class, sums)| ((class, class), &sums[0]));
        diagonal_cells
            .filter(|(_, cell)| cell.sample_count > 0)
            .chain(self.off_diagonal_cells.iter().map(|(&pair, cell)| (pair, cell)))
    }

    #[inline(always)]
    pub fn has_samples(&self, class: u32) -> bool {
        self.classes
            .get(class as usize)
            .is_some_and(|sums| sums.iter().any(|sum| sum.sample_count > 0))
    }

    pub fn list_nonempty_classes(&self) -> impl Iterator<Item = u32> {
        (0..self.classes.len() as u32).filter(|&class| self.has_samples(class))
    }

    #[inline(always)]
    pub fn get_class_counts(&self, class: u32) -> [WeightedCount; 3] {
        self.classes[class as usize].each_ref().map(ExactWeightedCount::to_weighted_count)
    }

    #[inline(always)]
    pub fn get_class_stats(&self, class: u32) -> ClassStats {
        let sums = &self.classes[class as usize];
        match sums.each_ref().map(|sum| sum.weight.as_count()) {
            [Some(tp), Some(fn_), Some(fp)] => {
                ClassStats::from_weighted_counts([tp, fn_, fp].map(WeightedCount::from_row_count))
            }
            _ => ClassStats::from_weighted_counts(self.get_class_counts(class)),
        }
    }

    /// Returns `[tn, fp, fn, tp]` of `class`; `None` denotes a class with no samples.
    pub fn compute_quadrants(&self, class: Option<u32>) -> [WeightedCount; 4] {
        let [tp, fn_, fp] = class.map(|class| self.get_class_counts(class)).unwrap_or_default();
        let total: WeightedCount = self
            .list_nonempty_classes()
            .flat_map(|class| self.get_class_counts(class).into_iter().take(2))
            .sum();
        [total.subtract(tp + fn_ + fp), fp, fn_, tp]
    }

    /// Overwrites `class_stats` with the statistics of the classes that have samples.
    pub fn list_class_stats(&self, class_stats: &mut Vec<ClassStats>) -> Result<()> {
        class_stats.clear();
        self.list_nonempty_classes()
            .try_for_each(|class| memory::push(class_stats, self.get_class_stats(class)))
    }
}

/// Builds `ClassSums` from each class's `[tp, fn, fp]`, with its index as its label.
pub fn compute_class_sums(
    classes: impl ExactSizeIterator<Item = [WeightedCount; 3]>,
) -> Result<ClassSums> {
    let labels = memory::collect((0..classes.len()).map(|index| Label::Int(index as i64)))?;
    let mut sums = ClassSums::zeroed(SourceKind::Labels, labels, true, Totals::default())?;
    for (index, weighted_counts @ [tp, fn_, _]) in classes.enumerate() {
        sums.add(index, weighted_counts);
        sums.totals.add_counted(tp);
        sums.totals.add_counted(fn_);
    }
    Ok(sums)
}
