//! Size-tiered compaction, as in a log-structured merge tree: a stack of sorted counts, each much
//! smaller than the one below.
//!
//! ```text
//! push the batch
//! while size(second tier from the top) <= 3 * size(top tier):
//!     merge those two tiers
//! ```
//!
//! Each cell is rewritten O(log n) times, so the amortized cost of adding a batch is proportional
//! to the batch's size, up to that factor.

use std::sync::Arc;

use super::merge::Merge;
use super::weighted_count::Totals;
use crate::error::Result;

pub struct TieredCounts<T> {
    /// Never empty.
    tiers: Vec<Arc<T>>,
    pub totals: Totals,
}

// Not derived, since the tiers are shared and `T` need not be `Clone`.
impl<T> Clone for TieredCounts<T> {
    fn clone(&self) -> Self {
        Self { tiers: self.tiers.clone(), totals: self.totals }
    }
}

impl<T: Merge> TieredCounts<T> {
    pub fn new(counts: T) -> Result<Self> {
        Self::from_shared(Arc::new(counts))
    }

    pub fn from_shared(counts: Arc<T>) -> Result<Self> {
        Ok(Self { totals: counts.compute_totals()?, tiers: vec![counts] })
    }

    pub fn tiers(&self) -> &[Arc<T>] {
        &self.tiers
    }

    pub fn estimate_merge_cost(&self) -> usize {
        self.tiers.iter().map(|tier| tier.estimate_merge_cost()).sum()
    }

    pub fn merge(&self, other: &Self) -> Result<Self> {
        let mut merged =
            Self { tiers: self.tiers.clone(), totals: self.totals.merge(other.totals)? };
        for batch in &other.tiers {
            merged.tiers.iter().try_for_each(|tier| tier.validate_merge(batch))?;
            merged.tiers.push(batch.clone());
            merged.merge_top_tiers(|below, top| {
                below.estimate_merge_cost() <= 3 * top.estimate_merge_cost()
            })?;
        }
        Ok(merged)
    }

    /// Returns the same counts merged into one tier.
    pub fn compact(&self) -> Result<Self> {
        let mut compacted = self.clone();
        compacted.merge_top_tiers(|_, _| true).map(|()| compacted)
    }

    /// Returns the sum of all tiers, which is copied only if it is shared.
    pub fn into_compacted(mut self) -> Result<T>
    where
        T: Clone,
    {
        self.merge_top_tiers(|_, _| true).map(|()| Arc::unwrap_or_clone(self.tiers.remove(0)))
    }

    fn merge_top_tiers(&mut self, should_merge: impl Fn(&T, &T) -> bool) -> Result<()> {
        while let [.., below, top] = &mut self.tiers[..]
            && should_merge(below, top)
        {
            *below = if below.estimate_merge_cost() == 0 && top.estimate_merge_cost() > 0 {
                top.clone()
            } else {
                Arc::new(below.merge(top)?)
            };
            self.tiers.pop();
        }
        Ok(())
    }
}
