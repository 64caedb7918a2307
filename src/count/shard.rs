//! The state of one thread of the driver. It borrows no input, so it can take batch after batch.

use super::accumulator::{Accumulator, Codes};
use super::merge::Merge;
use crate::error::Result;

pub struct Shard<T: Accumulator> {
    pub(super) codes: Codes,
    pub(super) accumulator: Option<T>,
    /// An upper bound on the row count in any counter of `accumulator`.
    pub(super) unflushed_count: usize,
    /// The rows that have been flushed from `accumulator`.
    pub(super) counts: Option<T::Counts>,
}

impl<T: Accumulator> Shard<T> {
    pub(super) fn new(codes: Codes) -> Self {
        Self { codes, accumulator: None, unflushed_count: 0, counts: None }
    }

    /// Flushes the accumulator and returns the counts, or `None` if there were no rows.
    pub fn into_counts(mut self) -> Result<Option<T::Counts>> {
        self.flush().map(|()| self.counts)
    }

    /// Returns the accumulator and its codes, or `None` if any rows have been flushed.
    pub fn get_unflushed_accumulator(&mut self) -> Option<(&mut T, &Codes)> {
        self.accumulator
            .as_mut()
            .filter(|_| self.counts.is_none())
            .map(|accumulator| (accumulator, &self.codes))
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.unflushed_count = 0;
        let drained_counts = self
            .accumulator
            .take()
            .map(|accumulator| accumulator.drain(&self.codes))
            .transpose()?;
        self.merge_counts(drained_counts)
    }

    fn merge_counts(&mut self, new_counts: Option<T::Counts>) -> Result<()> {
        self.counts = match (self.counts.take(), new_counts) {
            (Some(left), Some(right)) => Some(left.merge(&right)?),
            (left, right) => left.or(right),
        };
        Ok(())
    }

    /// Flushes an accumulator that `merge` will not add directly, so that flushes run in parallel.
    pub(super) fn prepare_merge(mut self) -> Result<Self> {
        let has_shareable_codes =
            self.codes.classes.has_shareable_codes() && self.codes.groups.has_shareable_codes();
        if !(has_shareable_codes && self.accumulator.as_mut().is_some_and(T::prepare_merge)) {
            self.flush()?;
            // Many shards may be waiting to be merged, so the unused codes are freed now.
            self.codes = Codes::default();
        }
        Ok(self)
    }

    /// Merges two shards. Accumulators with compatible codes are added without a flush.
    pub(super) fn merge(mut self, mut other: Self) -> Result<Self> {
        if self.codes.classes.code_count() < other.codes.classes.code_count() {
            std::mem::swap(&mut self, &mut other);
        }
        if let (Some(left), Some(right)) = (&mut self.accumulator, &mut other.accumulator)
            && self.codes.classes.covers(&other.codes.classes)
            && self.codes.groups.covers(&other.codes.groups)
            && self.unflushed_count + other.unflushed_count <= u32::MAX as usize
            && left.merge_from(right)?
        {
            (self.unflushed_count, other.accumulator) =
                (self.unflushed_count + other.unflushed_count, None);
        }
        other.flush()?;
        self.merge_counts(other.counts).map(|()| self)
    }
}
