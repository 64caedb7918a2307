//! The independent units of one slice or class: rows or clusters, with their tp, fn and fp.

use std::ops::Range;

use super::paired_rows::{Entry, FN, FP, PairedRows, PairedSums, TP, add_sums, merge_entries};
use crate::error::Result;
use crate::kernel::sort;
use crate::{interrupt, memory};

#[derive(Clone)]
pub(super) struct Unit {
    /// Sorted by class.
    pub entries: Range<usize>,
    /// The number of identical units.
    pub copies: f64,
    pub element_count: f64,
    pub weight: f64,
    pub cluster: Option<u32>,
}

/// The weights of single rows, or of single elements of masks.
#[derive(Clone, Copy)]
pub(super) struct RowWeights {
    pub max: f64,
    /// The mean over the rows that have a true class.
    pub true_mean: f64,
}

#[derive(Default)]
pub(super) struct Sample {
    pub units: Vec<Unit>,
    pub entries: Vec<Entry>,
}

impl Sample {
    /// Returns the units of `row_indices`, each of which is one row. They are ordered by cluster.
    pub fn from_rows(
        rows: &PairedRows,
        clusters: Option<&[u32]>,
        row_indices: &[u32],
    ) -> Result<Self> {
        let mut keys = memory::collect(row_indices.iter().map(|&row| {
            let cluster = clusters.map_or(0, |clusters| clusters[row as usize]);
            [cluster, rows.outcome_by_row[row as usize]]
        }))?;
        let cluster_count = keys.iter().map(|key| key[0] as usize + 1).max().unwrap_or(1);
        sort::radix_sort_by_keys(&mut keys, [cluster_count, rows.outcomes.len()], |&key| key)?;
        let mut sample = Self::default();
        for equal_keys in keys.chunk_by(|a, b| a == b) {
            let [cluster, outcome] = equal_keys[0];
            let outcome = &rows.outcomes[outcome as usize];
            let unit = Unit {
                entries: 0..0,
                copies: outcome.copies * equal_keys.len() as f64,
                element_count: outcome.element_count,
                weight: outcome.weight,
                cluster: clusters.map(|_| cluster),
            };
            if unit.copies > 0.0 {
                sample.push_unit(&unit, rows.entries[outcome.entries.clone()].iter().copied())?;
            }
        }
        Ok(sample)
    }

    /// Appends a unit like `unit` that has `entries`.
    pub fn push_unit(&mut self, unit: &Unit, entries: impl Iterator<Item = Entry>) -> Result<()> {
        interrupt::check_interrupt_periodically(self.units.len())?;
        let start = self.entries.len();
        entries.into_iter().try_for_each(|entry| memory::push(&mut self.entries, entry))?;
        merge_entries(&mut self.entries, start);
        memory::push(&mut self.units, Unit { entries: start..self.entries.len(), ..unit.clone() })
    }

    pub fn iter_units(&self) -> impl Iterator<Item = (&Unit, &[Entry])> + Clone {
        self.units.iter().map(|unit| (unit, &self.entries[unit.entries.clone()]))
    }

    /// Returns the sum of `get_value` over all copies of the units.
    pub fn sum_units(&self, get_value: impl Fn(&Unit) -> f64) -> f64 {
        self.units.iter().map(|unit| unit.copies * get_value(unit)).sum()
    }

    pub fn find_row_weights(&self) -> RowWeights {
        let (mut max, mut true_weight, mut true_count) = (0f64, 0.0, 0.0);
        for (unit, entries) in self.iter_units() {
            max = max.max(unit.weight.abs() / unit.element_count);
            if entries.iter().any(|entry| get_support(&entry.sums) != 0.0) {
                true_weight += unit.copies * unit.weight;
                true_count += unit.copies * unit.element_count;
            }
        }
        RowWeights { max, true_mean: if true_count > 0.0 { true_weight / true_count } else { 0.0 } }
    }

    /// Returns the same units, with `convert` of each entry. It may change the class.
    pub fn filter_map_entries(&self, convert: impl Fn(&Entry) -> Option<Entry>) -> Result<Self> {
        let mut sample = Self::default();
        for (unit, entries) in self.iter_units() {
            sample.push_unit(unit, entries.iter().filter_map(&convert))?;
        }
        Ok(sample)
    }

    /// Returns the sums of each of `class_count` classes.
    pub fn sum_classes(&self, class_count: usize) -> Result<Vec<PairedSums>> {
        let mut totals = memory::allocate_zeroed::<PairedSums>(class_count)?;
        for (unit, entries) in self.iter_units() {
            for entry in entries {
                add_sums(&mut totals[entry.class as usize], &entry.sums, unit.copies);
            }
        }
        Ok(totals)
    }

    pub fn do_models_agree(&self) -> bool {
        self.entries.iter().all(|entry| entry.sums[0] == entry.sums[1])
    }

    pub fn has_true_positive(&self) -> bool {
        self.entries.iter().any(|entry| entry.sums.iter().any(|sums| sums[TP] != 0.0))
    }

    /// Returns one class whose recall is the share of the rows that have no false positive.
    pub fn to_false_positive_share(&self) -> Result<Self> {
        let mut sample = Self::default();
        for (unit, entries) in self.iter_units() {
            let sums = [0, 1].map(|model| {
                let fp: f64 = entries.iter().map(|entry| entry.sums[model][FP]).sum();
                let fp = if fp.abs() < unit.weight.abs() { fp } else { unit.weight };
                [unit.weight - fp, fp, 0.0]
            });
            sample.push_unit(unit, std::iter::once(Entry { class: 0, sums }))?;
        }
        Ok(sample)
    }

    /// Returns one unit for each cluster, or `None` if the units have no clusters.
    pub fn merge_clusters(&self) -> Result<Option<Self>> {
        if self.units.first().is_none_or(|unit| unit.cluster.is_none()) {
            return Ok(None);
        }
        let mut sample = Self::default();
        for units in self.units.chunk_by(|a, b| a.cluster == b.cluster) {
            // A unit without a cluster stands for rows that do not affect the difference.
            if let [unit @ Unit { cluster: None, .. }] = units {
                sample.push_unit(unit, self.entries[unit.entries.clone()].iter().copied())?;
                continue;
            }
            let entries = units.iter().flat_map(|unit| {
                self.entries[unit.entries.clone()].iter().map(|entry| Entry {
                    class: entry.class,
                    sums: entry.sums.map(|sums| sums.map(|sum| unit.copies * sum)),
                })
            });
            sample.push_unit(&Unit { copies: 1.0, ..units[0].clone() }, entries)?;
        }
        Ok(Some(sample))
    }
}

/// Returns the weight of the true rows of `sums`, which is the same for both models.
pub(super) fn get_support(sums: &PairedSums) -> f64 {
    sums[0][TP] + sums[0][FN]
}
