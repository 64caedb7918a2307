//! `ScoreCounts` for each group, within one budget of bins.
//!
//! Each group may have the budget divided by the number of groups, rounded up to a power of two.
//! Groups are only added, so a group's bins do not depend on the order or the batches of the rows.

use std::sync::Arc;

use super::counts::{MAX_SCORE_COUNT, ScoreCounts};
use super::grouped_rows::{GroupRows, RowChunk, RowsByGroup};
use crate::count::merge::Merge;
use crate::count::weighted_count::Totals;
use crate::encode::sort_keys;
use crate::error::{Error, Result};
use crate::label::Keys;
use crate::threads::Threads;
use crate::{interrupt, memory};

#[derive(Clone)]
pub struct GroupedScoreCounts {
    pub groups: Keys,
    pub counts: Vec<Arc<ScoreCounts>>,
    /// The labels of all groups, with no rows. It has a quantizer if the counts are bounded.
    pub template: ScoreCounts,
    /// The entries of all groups together.
    pub max_total_bins: usize,
    totals: Totals,
    entry_count: usize,
}

impl GroupedScoreCounts {
    pub fn empty(template: ScoreCounts, key_count: usize, max_total_bins: usize) -> Self {
        let groups = Keys { labels: Vec::new(), width: key_count };
        let (counts, totals, entry_count) = Default::default();
        Self { groups, counts, template, max_total_bins, totals, entry_count }
    }

    /// Returns counts with the same labels and budget, and no groups.
    pub fn empty_like(&self) -> Self {
        Self::empty(self.template.clone(), self.groups.width, self.max_total_bins)
    }

    /// Returns these empty counts with the sorted `groups` and their `counts`.
    fn with_groups(self, groups: Keys, counts: Vec<Arc<ScoreCounts>>) -> Result<Self> {
        let mut totals = Totals::default();
        for (group, counts) in counts.iter().enumerate() {
            interrupt::check_interrupt_periodically(group)?;
            totals = totals.merge(counts.compute_validated_totals()?)?;
        }
        let entry_count = counts.iter().map(|counts| counts.keys.len()).sum();
        Ok(Self { groups, counts, totals, entry_count, ..self })
    }

    /// Returns these empty counts with `counts[i]` under the key `keys.get(i)`. Keys may be
    /// unsorted, and groups with equal keys are merged.
    pub fn with_unsorted_groups(
        mut self,
        keys: &Keys,
        counts: &[Arc<ScoreCounts>],
    ) -> Result<Self> {
        let (groups, new_indices) = sort_keys(keys, counts.len())?;
        let max_bin_count = self.compute_max_bin_count(groups.count());
        let mut sorted = memory::collect((0..groups.count()).map(|_| None::<Arc<ScoreCounts>>))?;
        for (counts, index) in counts.iter().zip(new_indices) {
            let slot = &mut sorted[index as usize];
            *slot = Some(match slot {
                Some(earlier) => merge_group(Some(earlier), Some(counts), max_bin_count)?,
                None => counts.clone(),
            });
            let negative_label = &mut self.template.negative_label;
            *negative_label = negative_label.take().or_else(|| counts.negative_label.clone());
        }
        self.with_groups(groups, sorted.into_iter().flatten().collect())
    }

    fn compute_max_bin_count(&self, group_count: usize) -> usize {
        match self.template.quantizer {
            Some(_) => (self.max_total_bins / group_count.next_power_of_two()).min(MAX_SCORE_COUNT),
            None => usize::MAX,
        }
    }

    /// Returns these counts with the rows of `chunks` added. Each group is freed as it is replaced.
    pub fn add_chunks(self, chunks: &[Arc<RowChunk>], threads: Threads) -> Result<Self> {
        let mut result = self.empty_like();
        for chunk in chunks {
            result.template.record_negative_label(chunk.negative_label.as_ref())?;
        }
        let rows = RowsByGroup::new(chunks, self.groups.clone())?;
        let max_bin_count = result.compute_max_bin_count(rows.groups.count());
        let earlier =
            scatter_counts(self.counts, rows.groups.find_subset(&self.groups)?, &rows.groups)?;
        let add_rows = |earlier: Option<Arc<ScoreCounts>>, rows: GroupRows| {
            if rows.row_count() == 0 {
                return merge_group(earlier.as_ref(), None, max_bin_count);
            }
            let mut counts = rows.count_exactly(&result.template)?.validate()?;
            if let Some(earlier) = earlier {
                counts = earlier.merge_unquantized(&counts)?;
            }
            Ok(Arc::new(counts.quantize_to(max_bin_count)?.shrink_to_fit()))
        };
        let mut counts = rows.map_groups(earlier.into_iter(), threads, add_rows)?;
        // A row with frequency 0 contributes no key.
        let has_rows =
            |counts: &Arc<ScoreCounts>| !counts.keys.is_empty() || counts.dropped_count > 0;
        let mut groups = rows.groups;
        let mut group_indices = (0..).map(|index| index / groups.width);
        groups
            .labels
            .retain(|_| group_indices.next().is_some_and(|group| has_rows(&counts[group])));
        counts.retain(has_rows);
        result.with_groups(groups, counts)
    }

    /// Returns the sum of all groups.
    pub fn compute_total(&self) -> Result<ScoreCounts> {
        fn sum_counts(
            counts: &[Arc<ScoreCounts>],
            empty_counts: &ScoreCounts,
        ) -> Result<ScoreCounts> {
            match counts {
                [] => Ok(empty_counts.clone()),
                [only] => Ok(ScoreCounts::clone(only)),
                _ => {
                    interrupt::check_interrupt()?;
                    let (left, right) = counts.split_at(counts.len() / 2);
                    sum_counts(left, empty_counts)?.merge(&sum_counts(right, empty_counts)?)
                }
            }
        }
        sum_counts(&self.counts, &self.template)
    }
}

/// Returns one element for each of `groups`, with `counts[i]` at `indices[i]`.
fn scatter_counts<T>(
    counts: impl IntoIterator<Item = T>,
    indices: Vec<u32>,
    groups: &Keys,
) -> Result<Vec<Option<T>>> {
    let mut scattered = memory::collect((0..groups.count()).map(|_| None))?;
    for (counts, index) in counts.into_iter().zip(indices) {
        scattered[index as usize] = Some(counts);
    }
    Ok(scattered)
}

/// Returns the sum of one group's counts, of which there is at least one, in `max_bin_count` bins.
fn merge_group(
    left: Option<&Arc<ScoreCounts>>,
    right: Option<&Arc<ScoreCounts>>,
    max_bin_count: usize,
) -> Result<Arc<ScoreCounts>> {
    let counts = match (left.zip(right), left.or(right).expect("each group has some counts")) {
        (Some((left, right)), _) => left.merge_unquantized(right)?,
        (None, only) if only.keys.len() <= max_bin_count => return Ok(only.clone()),
        (None, only) => ScoreCounts::clone(only),
    };
    Ok(Arc::new(counts.quantize_to(max_bin_count)?.shrink_to_fit()))
}

impl Merge for GroupedScoreCounts {
    fn estimate_merge_cost(&self) -> usize {
        4 * self.entry_count + 16 * self.counts.len()
    }

    fn compute_totals(&self) -> Result<Totals> {
        Ok(self.totals)
    }

    fn validate_merge(&self, other: &Self) -> Result<()> {
        let widths = [self.groups.width, other.groups.width];
        if widths[0] != widths[1] {
            let problem =
                format!("counts with {} and {} key columns cannot be merged", widths[0], widths[1]);
            return Err(Error::invalid(problem, "count both by the same keys"));
        }
        self.template.validate_merge(&other.template)
    }

    fn merge(&self, other: &Self) -> Result<Self> {
        self.validate_merge(other)?;
        let mut merged = self.empty_like();
        merged.template.record_negative_label(other.template.negative_label.as_ref())?;
        let (groups, [left_indices, right_indices]) = self.groups.union(&other.groups)?;
        let max_bin_count = merged.compute_max_bin_count(groups.count());
        let left = scatter_counts(&self.counts, left_indices, &groups)?;
        let right = scatter_counts(&other.counts, right_indices, &groups)?;
        let counts = left.into_iter().zip(right).map(|(left, right)| {
            if left.is_some() && right.is_some() {
                interrupt::check_interrupt()?;
            }
            merge_group(left, right, max_bin_count)
        });
        merged.with_groups(groups, memory::try_collect(counts)?)
    }
}
