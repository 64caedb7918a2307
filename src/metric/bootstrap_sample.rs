//! Counts grouped into the units that a bootstrap resamples: cells, rows, buckets or clusters.

use std::sync::Arc;

use crate::column::Rounding;
use crate::count::{Counts, Job, SENTINEL_CODE};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::label::{self, Label, Union};
use crate::memory::{self, Scratch};
use crate::source::synthetic_keys::{self, BUCKET_COUNT};
use crate::threads::Threads;

/// Maximum number of rows or clusters that are resampled individually. More are put in buckets.
pub const MAX_UNIT_COUNT: usize = 2 * BUCKET_COUNT;

/// The number of weights that are compared at a time.
const WEIGHT_BLOCK_ROWS: usize = 1 << 12;

/// What each group of a sample's counts represents.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    /// No groups: each cell counts unweighted rows.
    Cells,
    /// Each group is one row, or identical copies of one row.
    Rows,
    /// Each group is a bucket of randomly assigned rows.
    Buckets,
    Clusters,
}

/// Each model's counts of the same rows, grouped into units.
pub struct BootstrapSample {
    pub counts: Vec<Arc<Counts>>,
    pub grouping: Grouping,
}

impl BootstrapSample {
    /// Counts `jobs`, one per model. The key columns of the jobs, if any, identify the clusters.
    pub fn from_jobs(jobs: &[Job], seed: u64, threads: Threads) -> Result<Self> {
        let (first_job, row_count) = (&jobs[0], jobs[0].row_count());
        // Equal weights cancel in every score, so such rows are resampled as unweighted rows.
        let weight = if has_equal_weights(first_job)? { None } else { first_job.weight.clone() };
        let can_resample_cells = jobs.len() == 1
            && !first_job.source.kind().is_multilabel()
            && (weight.is_none() || first_job.has_frequencies());
        let (grouping, keys) = match can_resample_cells {
            _ if !first_job.keys.is_empty() => (Grouping::Clusters, first_job.keys.clone()),
            true => (Grouping::Cells, Vec::new()),
            false if row_count <= MAX_UNIT_COUNT || first_job.has_frequencies() => {
                (Grouping::Rows, vec![synthetic_keys::make_key_column(row_count, None)])
            }
            false => {
                (Grouping::Buckets, vec![synthetic_keys::make_key_column(row_count, Some(seed))])
            }
        };
        let count_job = |job: &Job| {
            Job { keys: keys.clone(), weight: weight.clone(), ..job.clone() }
                .count(grouping == Grouping::Cells, threads)
                .map(Arc::new)
        };
        Ok(Self { counts: jobs.iter().map(count_job).collect::<Result<_>>()?, grouping })
    }

    /// Wraps `counts`, which are either ungrouped or grouped by cluster.
    pub fn from_counts(counts: Arc<Counts>) -> Result<Self> {
        if counts.groups.width == 0 && (counts.is_weighted() || counts.kind.is_multilabel()) {
            return Err(Error::invalid(
                "a weighted or multilabel matrix does not store the contribution of each row, so \
                 its rows cannot be resampled",
                "pass y_true, y_pred and any sample_weight instead, or slices such as \
                 by=hash(row) % 1000; \
                 if the weights say how often each row occurs, count them as frequency=",
            ));
        }
        Ok(Self {
            grouping: if counts.groups.width > 0 { Grouping::Clusters } else { Grouping::Cells },
            counts: vec![counts],
        })
    }

    /// Pairs two models' clusters by key. Returns `None` unless both have the same keys and the
    /// same number of true rows of each class in each cluster, as counts of the same rows do.
    pub fn pair_clusters(&self, other: &Self) -> Result<Option<Self>> {
        let (left, right) = (&self.counts[0], &other.counts[0]);
        let is_paired = self.grouping == Grouping::Clusters
            && (left.kind, left.groups.width) == (right.kind, right.groups.width)
            && left.groups.labels == right.groups.labels
            && list_true_rows(left)? == list_true_rows(right)?;
        let counts = vec![left.clone(), right.clone()];
        Ok(is_paired.then_some(Self { counts, grouping: Grouping::Clusters }))
    }

    /// Returns the union of the classes of all models.
    pub fn list_classes(&self) -> Result<Vec<Label>> {
        let [first, last] = [0, self.counts.len() - 1].map(|model| &self.counts[model].labels);
        label::validate_same_kind(first, last, "the labels of pred_a and pred_b")?;
        Ok(Union::new(first, last)?.labels)
    }
}

/// Returns whether all rows of `job` have the same positive, finite sample weight.
fn has_equal_weights(job: &Job) -> Result<bool> {
    let Some(column) = job.weight.as_ref().filter(|_| !job.has_frequencies()) else {
        return Ok(false);
    };
    let (mut scratch, mut first_weight) = (Scratch::default(), None);
    for start in (0..column.len).step_by(WEIGHT_BLOCK_ROWS) {
        interrupt::check_interrupt()?;
        let rows = start..column.len.min(start + WEIGHT_BLOCK_ROWS);
        // Counting reports an invalid weight, with its row.
        let Ok(weights) = column.read_floats(rows, Rounding::Nearest, &mut scratch) else {
            return Ok(false);
        };
        let expected = *first_weight.get_or_insert(weights[0]);
        if weights.iter().any(|&weight| weight != expected) {
            return Ok(false);
        }
    }
    Ok(first_weight.is_some_and(|weight| weight > 0.0 && weight.is_finite()))
}

type GroupAndClass<'a> = (u32, Option<&'a Label>);

/// Lists the true rows of each (group, class). The class `None` has all multilabel rows.
fn list_true_rows(counts: &Counts) -> Result<Vec<(GroupAndClass<'_>, u64)>> {
    let mut true_rows: Vec<(_, u64)> = Vec::new();
    for (cell, count) in counts.entries() {
        let class = match (cell.truth, cell.pred) {
            (0, SENTINEL_CODE) => None,
            (0 | SENTINEL_CODE, _) | (_, SENTINEL_CODE) => continue,
            (truth, _) => Some(&counts.labels[truth as usize - 1]),
        };
        match true_rows.last_mut() {
            Some((key, row_count)) if *key == (cell.group, class) => *row_count += count.row_count,
            _ => memory::push(&mut true_rows, ((cell.group, class), count.row_count))?,
        }
    }
    Ok(true_rows)
}
