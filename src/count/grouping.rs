//! Group operations on `Counts`: selecting a group, regrouping, and expanding frequencies.

use std::ops::Range;

use super::cell::Cell;
use super::counts::Counts;
use super::merge::Merge;
use super::weighted_count::{Totals, WeightedCount};
use crate::encode::{RowGroups, sort_keys};
use crate::error::Result;
use crate::kernel::sort;
use crate::label::Keys;
use crate::source::SourceKind;
use crate::{interrupt, memory};

/// Finds the classes in a range of cells, at a cost independent of the total class count.
pub struct PresentClassFinder {
    /// Visited flags by class code. The flag of code 0 (no class) is always set.
    seen: Vec<bool>,
    classes: Vec<usize>,
}

impl PresentClassFinder {
    pub fn new(counts: &Counts) -> Result<Self> {
        let mut seen = memory::allocate_zeroed(counts.labels.len() + 1)?;
        seen[0] = true;
        Ok(Self { classes: memory::allocate_zeroed(seen.len())?, seen })
    }

    /// Returns the label indices, in ascending order, of the classes in `entries`.
    #[inline(always)]
    pub fn find_classes(&mut self, counts: &Counts, entries: Range<usize>) -> &[usize] {
        let mut class_count = 0;
        for cell in &counts.cells[entries] {
            for code in [cell.truth as usize, cell.pred as usize] {
                self.classes[class_count] = code.wrapping_sub(1);
                class_count += usize::from(
                    self.seen.get_mut(code).is_some_and(|seen| !std::mem::replace(seen, true)),
                );
            }
        }
        let classes = &mut self.classes[..class_count];
        classes.iter().for_each(|&class| self.seen[class + 1] = false);
        classes.sort_unstable();
        classes
    }
}

impl Counts {
    /// Returns the range of entry indices of each group in `groups`.
    pub fn iter_group_ranges(
        &self,
        groups: Range<usize>,
    ) -> impl ExactSizeIterator<Item = Range<usize>> {
        let mut end = self.cells.partition_point(|cell| (cell.group as usize) < groups.start);
        groups.map(move |group| {
            let start = end;
            end +=
                self.cells[start..].iter().take_while(|cell| cell.group as usize == group).count();
            start..end
        })
    }

    #[inline(always)]
    pub fn compute_totals_in(&self, entries: Range<usize>) -> Totals {
        let mut totals = Totals::default();
        self.entries_in(entries).for_each(|(cell, weighted_count)| {
            totals.add_cell(self.kind.is_multilabel(), cell, weighted_count)
        });
        totals
    }

    /// Returns the entries of `group` as ungrouped counts.
    pub fn select_group(&self, group: usize) -> Result<Self> {
        let entries = self.iter_group_ranges(group..group + 1).next().unwrap_or_default();
        let entries = self
            .entries_in(entries)
            .map(|(cell, weighted_count)| (Cell { group: 0, ..cell }, weighted_count));
        self.build_subset(&Keys::default(), memory::collect(entries)?, self.is_weighted())
    }

    /// Builds counts from sorted `entries`, with only the labels and `keys` that they refer to.
    fn build_subset(
        &self,
        keys: &Keys,
        entries: Vec<(Cell, WeightedCount)>,
        weighted: bool,
    ) -> Result<Self> {
        let mut classes = memory::allocate_with_capacity(2 * entries.len())?;
        match self.kind {
            SourceKind::Indicators => classes = memory::collect(0..self.labels.len())?,
            _ => classes.extend(entries.iter().flat_map(|(cell, _)| cell.class_indices())),
        }
        sort::sort_unstable(&mut classes, &usize::cmp)?;
        classes.dedup();
        let get_rank = |code: u32| {
            classes
                .binary_search(&(code as usize).wrapping_sub(1))
                .map_or(code, |rank| rank as u32 + 1)
        };
        let labels = memory::collect(classes.iter().map(|&class| self.labels[class].clone()))?;
        let subset_keys =
            Keys { labels: memory::allocate_with_capacity(keys.labels.len())?, width: keys.width };
        let mut subset =
            Self::with_capacity(self.kind, subset_keys, labels, weighted, entries.len())?;
        for (group, entries) in (0..).zip(entries.chunk_by(|a, b| a.0.group == b.0.group)) {
            subset.groups.labels.extend_from_slice(keys.get(entries[0].0.group as usize));
            for &(cell, weighted_count) in entries {
                interrupt::check_interrupt_periodically(subset.cells.len())?;
                subset.push(
                    Cell { group, truth: get_rank(cell.truth), pred: get_rank(cell.pred) },
                    weighted_count,
                );
            }
        }
        subset.totals.validate().map(|_| subset)
    }

    /// Returns the counts with group `i` assigned the key `keys.get(i)`. Keys may be unsorted, and
    /// groups with equal keys are merged. If `keys.width` is 0, all groups are merged.
    pub fn regroup(&self, keys: Keys) -> Result<Self> {
        let (groups, new_group_indices) = sort_keys(&keys, self.groups.count())?;
        let regrouped_entries = self.entries().map(|(cell, weighted_count)| {
            (Cell { group: new_group_indices[cell.group as usize], ..cell }, weighted_count)
        });
        Self::from_entries(
            self.kind,
            groups,
            &self.labels,
            memory::collect(regrouped_entries)?,
            self.is_weighted(),
        )
    }

    /// Returns unweighted counts, interpreting each weight as a row frequency.
    pub(super) fn weights_to_rows(&self) -> Result<Self> {
        let mut entries = memory::collect(
            self.entries().map(|(cell, weighted_count)| (cell, weighted_count.weight_to_rows())),
        )?;
        // A row with frequency 0 contributes no label and no key.
        entries.retain(|(_, weighted_count)| weighted_count.row_count > 0);
        self.build_subset(&self.groups, entries, false)
    }
}

/// Merging concatenates the rows.
impl Merge for RowGroups {
    fn estimate_merge_cost(&self) -> usize {
        self.indices.len() + self.groups.labels.len()
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        self.concatenate(other)
    }

    fn validate_merge(&self, _: &Self) -> Result<()> {
        Ok(())
    }

    fn compute_totals(&self) -> Result<Totals> {
        Ok(Totals::default())
    }
}
