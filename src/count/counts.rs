//! A sparse confusion matrix per group, in sorted coordinate (COO) format, for any kind of input.
//!
//! Two counts are combined by a two-way merge, in O(cells + labels + groups):
//!
//! ```text
//! labels, groups = the sorted unions of both operands' labels and groups
//! while either operand has cells:
//!     append the smaller renumbered cell; if both are equal, add their counts
//! ```

use std::ops::Range;

use super::cell::{Cell, SENTINEL_CODE};
use super::merge::Merge;
use super::weighted_count::{Totals, WeightedCount, WeightedCounts};
use crate::error::{Error, Result};
use crate::kernel::sort;
use crate::label::{self, Keys, Label, Union};
use crate::source::SourceKind;
use crate::{interrupt, memory};

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub kind: SourceKind,
    /// The key of each group. Ungrouped counts have no keys, and use group 0.
    pub groups: Keys,
    /// Sorted. For indicators, all columns; for other kinds, only the labels that occur.
    pub labels: Vec<Label>,
    pub(super) cells: Vec<Cell>,
    pub(super) weighted_counts: WeightedCounts,
    pub totals: Totals,
}

impl Totals {
    /// Adds `weighted_count` to the totals that `cell` contributes to.
    #[inline(always)]
    pub fn add_cell(&mut self, multilabel: bool, cell: Cell, weighted_count: WeightedCount) {
        if multilabel && cell.truth | cell.pred != 0 && cell.pred != SENTINEL_CODE {
            self.label_count = self.label_count.saturating_add(weighted_count.row_count);
        }
        match (cell.truth, cell.pred) {
            (0, 0) => {
                self.dropped_count = self.dropped_count.saturating_add(weighted_count.row_count)
            }
            (SENTINEL_CODE, _) => self.any_weight = true,
            (0, SENTINEL_CODE) => self.add_counted(weighted_count),
            (1.., _) if !multilabel => self.add_counted(weighted_count),
            _ if weighted_count.weight.is_none() => {}
            _ if weighted_count.value().is_finite() => {
                self.any_weight |= weighted_count.value() != 0.0
            }
            _ => self.magnitude = f64::INFINITY,
        }
    }
}

impl Counts {
    pub fn empty(kind: SourceKind, width: usize) -> Self {
        Self { kind, groups: Keys { labels: Vec::new(), width }, ..Self::default() }
    }

    /// Returns counts with no cells and memory reserved for `capacity` cells.
    pub(super) fn with_capacity(
        kind: SourceKind,
        groups: Keys,
        labels: Vec<Label>,
        weighted: bool,
        capacity: usize,
    ) -> Result<Self> {
        let cells = memory::allocate_with_capacity(capacity)?;
        let weighted_counts = WeightedCounts::with_capacity(capacity, weighted)?;
        Ok(Self { kind, groups, labels, cells, weighted_counts, totals: Totals::default() })
    }

    /// Appends `cell`, which must sort after all existing cells.
    #[inline(always)]
    pub(super) fn push(&mut self, cell: Cell, weighted_count: WeightedCount) {
        self.cells.push(cell);
        self.weighted_counts.push(weighted_count);
        self.totals.add_cell(self.kind.is_multilabel(), cell, weighted_count);
    }

    /// Builds counts from `entries`, whose class codes are 1-based indices into `labels`. Neither
    /// needs to be sorted.
    pub fn from_entries(
        kind: SourceKind,
        groups: Keys,
        labels: &[Label],
        mut entries: Vec<(Cell, WeightedCount)>,
        weighted: bool,
    ) -> Result<Self> {
        let mut sorted_labels = memory::copy_slice(labels)?;
        sorted_labels.sort_unstable();
        sorted_labels.dedup();
        let ranks = memory::collect(
            label::find_indices(labels, &sorted_labels).map(|index| index.unwrap_or(0) as u32),
        )?;
        entries.iter_mut().for_each(|(cell, _)| *cell = cell.renumber(cell.group, &ranks));
        sort::sort_unstable(&mut entries, &|a, b| a.0.to_sort_key().cmp(&b.0.to_sort_key()))?;
        let mut counts = Self::with_capacity(kind, groups, sorted_labels, weighted, entries.len())?;
        for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
            counts.push(duplicates[0].0, duplicates.iter().map(|entry| entry.1).sum());
        }
        counts.totals.validate()?;
        Ok(counts)
    }

    pub fn is_weighted(&self) -> bool {
        self.weighted_counts.is_weighted()
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Cell, WeightedCount)> + Clone {
        self.entries_in(0..self.cells.len())
    }

    #[inline(always)]
    pub fn entries_in(
        &self,
        range: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (Cell, WeightedCount)> + Clone {
        range.map(|index| (self.cells[index], self.weighted_counts.get(index)))
    }

    /// Calls `write(row, column, weighted_count)` for each cell of the square table over
    /// `requested_labels`, or over all classes if that is `None`. A prediction that is missing or
    /// not requested has `column` equal to the table's dimension.
    pub fn project(
        &self,
        requested_labels: Option<&[Label]>,
        mut write: impl FnMut(usize, usize, WeightedCount),
    ) -> Result<()> {
        let dimension = requested_labels.unwrap_or(&self.labels).len();
        let mut index_by_class = memory::collect(
            (0..self.labels.len()).map(|class| requested_labels.map_or(class, |_| dimension)),
        )?;
        for (index, class) in
            label::find_indices(requested_labels.unwrap_or_default(), &self.labels).enumerate()
        {
            class.into_iter().for_each(|class| index_by_class[class] = index);
        }
        let get_index = |code: u32| {
            index_by_class.get((code as usize).wrapping_sub(1)).copied().unwrap_or(dimension)
        };
        for (cell, weighted_count) in
            self.entries().filter(|(cell, _)| get_index(cell.truth) < dimension)
        {
            write(get_index(cell.truth), get_index(cell.pred), weighted_count);
        }
        Ok(())
    }

    /// Returns whether `other` has the same groups and nonzero cells, compared by label value.
    pub fn has_same_cells(&self, other: &Self) -> bool {
        fn list_labeled_entries(
            counts: &Counts,
            exact: bool,
        ) -> impl Iterator<Item = impl PartialEq> {
            let label = |code: u32| counts.labels.get((code as usize).wrapping_sub(1)).ok_or(code);
            let counted = counts.entries().filter(|(cell, weighted_count)| {
                cell.truth | cell.pred != 0 && weighted_count.value() != 0.0
            });
            counted.map(move |(cell, weighted_count)| {
                (
                    cell.group,
                    [cell.truth, cell.pred].map(label),
                    weighted_count.to_comparison_key(exact),
                )
            })
        }
        let exact = !self.is_weighted() && !other.is_weighted();
        self.kind.is_multilabel() == other.kind.is_multilabel()
            && self.groups.labels == other.groups.labels
            && list_labeled_entries(self, exact).eq(list_labeled_entries(other, exact))
    }
}

impl Merge for Counts {
    fn compute_totals(&self) -> Result<Totals> {
        Ok(self.totals)
    }

    /// Empty counts are compatible with all counts that are equally single-label or multilabel.
    fn validate_merge(&self, other: &Self) -> Result<()> {
        let (label_counts, kinds) =
            ([self, other].map(|counts| counts.labels.len()), [self.kind, other.kind]);
        let problem = match kinds {
            [a, b] if a.is_multilabel() != b.is_multilabel() => {
                "single-label and multilabel counts cannot be merged".into()
            }
            _ if self.groups.width != other.groups.width => {
                format!(
                    "slices with {} and {} key columns cannot be merged",
                    self.groups.width, other.groups.width
                )
            }
            _ if label_counts.contains(&0) => return Ok(()),
            [SourceKind::Indicators, SourceKind::Indicators]
                if label_counts[0] != label_counts[1] =>
            {
                format!(
                    "multilabel counts of {} columns cannot take {} columns",
                    label_counts[0], label_counts[1]
                )
            }
            [a, b] if a != b => {
                format!("counts of {} and of {} cannot be merged", a.name(), b.name())
            }
            _ => {
                return label::validate_same_kind(
                    &self.labels,
                    &other.labels,
                    "the counts being merged",
                );
            }
        };
        Err(Error::invalid(problem, ""))
    }

    fn estimate_merge_cost(&self) -> usize {
        self.cells.len() + self.labels.len()
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        self.validate_merge(other)?;
        let totals = self.totals.merge(other.totals)?;
        let (groups, [left_groups, right_groups]) = self.groups.union(&other.groups)?;
        let classes = Union::new(&self.labels, &other.labels)?;
        let kind = if self.labels.is_empty() && other.estimate_merge_cost() > 0 {
            other.kind
        } else {
            self.kind
        };
        let weighted = self.is_weighted() || other.is_weighted();
        let cell_counts = [self.cells.len(), other.cells.len()];
        let mut merged = Self::with_capacity(
            kind,
            groups,
            classes.labels,
            weighted,
            cell_counts[0] + cell_counts[1],
        )?;
        // A union preserves the order of each operand, so the renumbered cells are still sorted.
        const END_SENTINEL: Cell = Cell { group: u32::MAX, truth: 0, pred: 0 };
        let get_renumbered_cell = |counts: &Self, index: usize, groups: &[u32], classes: &[u32]| {
            let group = |cell: &Cell| groups.get(cell.group as usize).copied().unwrap_or(0);
            counts.cells.get(index).map_or(END_SENTINEL, |cell| cell.renumber(group(cell), classes))
        };
        let (mut i, mut j) = (0, 0);
        while i < cell_counts[0] || j < cell_counts[1] {
            interrupt::check_interrupt_periodically(merged.cells.len())?;
            let left = get_renumbered_cell(self, i, &left_groups, &classes.left);
            let right = get_renumbered_cell(other, j, &right_groups, &classes.right);
            let order = left.to_sort_key().cmp(&right.to_sort_key());
            // The comparison is unpredictable, so a conditional move replaces the branch.
            let (cell, counts, index) =
                std::hint::select_unpredictable(order.is_le(), (left, self, i), (right, other, j));
            let weighted_count = counts.weighted_counts.get(index);
            merged.cells.push(cell);
            merged.weighted_counts.push(if order.is_eq() {
                weighted_count + other.weighted_counts.get(j)
            } else {
                weighted_count
            });
            (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
        }
        Ok(Self { totals, ..merged })
    }
}
