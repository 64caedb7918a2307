//! The trait that the driver requires of an accumulator, and its arguments.

use super::class_sums::ClassSums;
use super::merge::Merge;
use crate::encode::{Groups, Vocabulary};
use crate::error::Result;
use crate::kernel::Prefetcher;
use crate::kernel::counter::Counter;
use crate::source::Block;
use crate::strategy::{FastPaths, InputStats};

/// One thread's mappings from class codes to labels and from group codes to keys.
#[derive(Default)]
pub struct Codes {
    pub classes: Vocabulary,
    pub groups: Groups,
}

/// A block of a source, with its rows' groups and weights.
pub struct WeightedBlock<'a, A: Counter> {
    pub block: Block<'a>,
    pub groups: Option<&'a [u32]>,
    /// One weight per row. Unweighted input has zero-sized weights.
    pub weights: &'a [A::Weight],
    /// Whether any weight may be negative.
    pub has_negative_weights: bool,
    pub prefetcher: Prefetcher,
}

impl<A: Counter> WeightedBlock<'_, A> {
    #[inline(always)]
    pub fn group(&self, row: usize) -> u32 {
        self.groups.map_or(0, |groups| groups[row])
    }

    /// Returns the indices of the counted rows that have a negative weight.
    pub fn find_negative_weight_rows(&self) -> impl Iterator<Item = usize> {
        let weights: &[f64] =
            if self.has_negative_weights { bytemuck::cast_slice(self.weights) } else { &[] };
        (0..weights.len()).filter(|&row| weights[row] < 0.0 && self.block.is_counted(row))
    }
}

/// One thread's counters, indexed by code.
pub trait Accumulator: Sized + Send {
    type Counter: Counter;
    type Counts: Merge;

    /// Counts a prefix of `batch` and returns its length. That is the whole batch, unless the block
    /// contains unencoded values and one of them has no code yet.
    fn add(&mut self, batch: WeightedBlock<Self::Counter>) -> Result<usize>;
    /// Returns the fast paths that this accumulator supports.
    fn paths(&self) -> FastPaths {
        FastPaths::default()
    }
    /// Returns the statistics for which to allocate a larger accumulator, or `None` if this one has
    /// capacity for the codes in `stats`.
    fn compute_resize(&self, _stats: InputStats) -> Option<InputStats> {
        None
    }
    /// Returns the number of entries stored individually, which only a flush aggregates.
    fn sparse_entry_count(&self) -> usize;
    /// Adds the counters of `other`, which must use the same codes. Returns false, and adds
    /// nothing, if the two are incompatible.
    fn merge_from(&mut self, _other: &mut Self) -> Result<bool> {
        Ok(false)
    }
    /// Prepares to be the argument of `merge_from` on another thread. Returns whether that merge is
    /// cheaper than a flush.
    fn prepare_merge(&mut self) -> bool {
        false
    }
    /// Returns the tp, fn and fp of each class over all rows, if the counters have them.
    fn read_class_sums(&mut self, _: &Codes) -> Option<Result<ClassSums>> {
        None
    }
    /// Converts the counters to counts by label, decoding them with `codes`.
    fn drain(self, codes: &Codes) -> Result<Self::Counts>;
}
