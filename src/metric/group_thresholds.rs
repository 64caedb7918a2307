//! The best threshold of each group, with the groups searched in parallel.

use super::threshold::{ThresholdObjective, ThresholdResult, find_best, find_best_in_rows};
use crate::count::Merge;
use crate::count::scores::{
    GroupRows, GroupedScoreCounts, RowChunk, RowsByGroup, ScoreCounts, ScoreJob,
};
use crate::error::{ErrorKind, Result};
use crate::label::Keys;
use crate::memory;
use crate::threads::Threads;

/// A smaller group is sorted, which is faster than setting up a search by buckets.
const MIN_BUCKETED_ROWS: usize = 1024;
/// The cost of starting one search, as a `Work::row_cost`.
const SEARCH_COST: usize = 1024;

/// The result of each group, or `None` if it has no positive row or cannot reach a minimum.
pub type GroupThresholds = Vec<Option<ThresholdResult>>;

fn suppress_no_threshold(result: Result<ThresholdResult>) -> Result<Option<ThresholdResult>> {
    use ErrorKind::{NoCountedRows, NoPositives, UnmetMinimum};
    match result {
        Err(error)
            if matches!(error.to_detail().kind, NoCountedRows | NoPositives | UnmetMinimum) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

pub fn find_best_by_group(
    counts: &GroupedScoreCounts,
    objective: ThresholdObjective,
    threads: Threads,
) -> Result<GroupThresholds> {
    let group_cost = SEARCH_COST + 4 * counts.estimate_merge_cost() / counts.counts.len().max(1);
    threads.map_items(memory::collect(counts.counts.iter())?, group_cost, |counts| {
        suppress_no_threshold(find_best(counts, objective))
    })
}

/// Returns the groups of `score_job`, which has keys, and the result of each.
pub fn find_best_in_rows_by_group(
    score_job: &ScoreJob,
    objective: ThresholdObjective,
    threads: Threads,
) -> Result<(Keys, GroupThresholds)> {
    let job = &score_job.job;
    let chunks = RowChunk::read_all(job, &RowChunk::list_ranges(job, threads), threads)?;
    let mut template = ScoreCounts::empty(score_job.scores.positive_label.clone(), false);
    for chunk in &chunks {
        template.record_negative_label(chunk.negative_label.as_ref())?;
    }
    let rows = RowsByGroup::new(&chunks, Keys { labels: Vec::new(), width: job.keys.len() })?;
    let group_threads = Threads((threads.0 / rows.groups.count().max(1)).max(1));
    let search_group = |_, rows: GroupRows| {
        suppress_no_threshold(match rows.row_count() {
            ..MIN_BUCKETED_ROWS => find_best(&rows.count_exactly(&template)?, objective),
            _ => find_best_in_rows(&rows.into_job(&template)?, objective, group_threads),
        })
    };
    let results = rows.map_groups(0..rows.groups.count(), threads, search_group)?;
    Ok((rows.groups, results))
}
