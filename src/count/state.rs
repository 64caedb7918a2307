//! What a matrix, slices and score counts have in common: counts, and the options of every batch.

use super::batch_counter::BatchCounter;
use super::job::Job;
use super::merge::Merge;
use super::tiered::TieredCounts;
use crate::column::Column;
use crate::error::Result;
use crate::threads::Threads;

/// The rows of one call, and the options that they were read with.
pub trait CountBatch<S>: Sized + Sync {
    fn get_job(&self) -> &Job;
    /// Returns a batch with the same options, and flat `columns` in place of this one's: the truth,
    /// the predictions or scores, any weights, and the keys.
    fn with_columns(&self, columns: Vec<Column>) -> Result<Self>;
    /// Counts these rows alone.
    fn count(&self, threads: Threads) -> Result<S>;
    /// Returns whether merging these rows into `state` could not fail or change its options,
    /// provided that a counter from `make_counter` accepts them.
    fn is_compatible(&self, state: &S) -> bool;
    /// Returns an empty counter for batches like this one, which is compatible with `state`.
    fn make_counter(&self, state: &S) -> Result<Box<dyn BatchCounter<S::Counts>>>
    where
        S: CountState;
}

pub trait CountState: Sized + Send + Sync {
    type Counts: Merge;

    fn get_counts(&self) -> &TieredCounts<Self::Counts>;
    /// Returns a state with the same options.
    fn with_counts(&self, counts: TieredCounts<Self::Counts>) -> Self;
    /// Merges the counts and the options of `self` and `other`.
    fn merge(&self, other: &Self) -> Result<Self>;
}
