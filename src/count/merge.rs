//! The trait of counts that can be merged.

use super::weighted_count::Totals;
use crate::error::Result;

/// Counts indexed by label, not by code, so that counts from any threads or calls can be merged.
pub trait Merge: Sized + Send + Sync {
    /// Returns the approximate cost of merging these counts, or 0 if they are empty.
    fn estimate_merge_cost(&self) -> usize;
    fn merge(&self, other: &Self) -> Result<Self>;
    /// Returns the error that `merge` would return for incompatible counts, in constant time.
    fn validate_merge(&self, other: &Self) -> Result<()>;
    fn compute_totals(&self) -> Result<Totals>;
}
