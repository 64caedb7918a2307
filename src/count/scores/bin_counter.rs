//! The accumulator of unweighted rows for bounded `ScoreCounts`.
//!
//! ```text
//! for each row:
//!     among the counter's first rows: append it to a list
//!     after those: sort the list and quantize it, then count rows in a `BinTable`
//! ```
//!
//! More rows can only make the quantizer coarser, so the one that the first rows need is never too
//! coarse for the result. The cost is O(rows), plus one sort and one drain for each thread.

use super::bin_table::BinTable;
use super::counts::ScoreCounts;
use super::quantizer::Quantizer;
use crate::count::accumulator::{Accumulator, Codes, WeightedBlock};
use crate::error::Result;
use crate::kernel::scores;
use crate::source::Block;
use crate::strategy::{CodePath, Trace};

/// A table is replaced after this many rows, so that its quantizer follows that of the result.
const MAX_BINNED_ROWS: usize = 1 << 25;

enum Stage {
    /// The keys of the negative rows and of the positive rows, with zero-sized weights.
    Buffering([Vec<(i64, ())>; 2]),
    Binning(BinTable),
}

pub(super) struct BinCounter {
    /// The rows of earlier stages, the negative label and the dropped rows.
    counts: ScoreCounts,
    stage: Stage,
    stage_row_count: usize,
    max_buffered_rows: usize,
}

impl BinCounter {
    pub fn new(empty_counts: &ScoreCounts, max_buffered_rows: usize) -> Self {
        let stage = Stage::Buffering(Default::default());
        Self { counts: empty_counts.clone(), stage, stage_row_count: 0, max_buffered_rows }
    }

    fn add_rows(&mut self, scores: &[f64], classes: &[u8]) -> Result<()> {
        let mut start = 0;
        while start < scores.len() {
            let is_full = match &self.stage {
                Stage::Buffering(_) => self.stage_row_count >= self.max_buffered_rows,
                Stage::Binning(table) => table.is_full() || self.stage_row_count >= MAX_BINNED_ROWS,
            };
            if is_full {
                Trace::record_path(CodePath::ScoreBins);
                self.flush_stage()?;
                let quantizer = self.counts.quantizer.unwrap_or(Quantizer::EXACT);
                self.stage = Stage::Binning(BinTable::new(quantizer, &self.counts.keys)?);
            }
            let (scores, classes) = (&scores[start..], &classes[start..]);
            let added_count = match &mut self.stage {
                Stage::Buffering(lists) => append_keys(lists, scores, classes)?,
                Stage::Binning(table) => table.add_tile(scores, classes)?,
            };
            start += added_count;
            self.stage_row_count += added_count;
        }
        Ok(())
    }

    /// Moves the rows of the current stage to `counts`.
    fn flush_stage(&mut self) -> Result<()> {
        self.stage_row_count = 0;
        let mut counts =
            match std::mem::replace(&mut self.stage, Stage::Buffering(Default::default())) {
                Stage::Buffering(mut lists) => self.counts.aggregate_entries::<u32>(&mut lists)?,
                Stage::Binning(table) => table.into_counts(&self.counts)?,
            };
        // `counts` has a copy of the metadata, whose dropped rows must not count twice.
        counts.dropped_count = 0;
        self.counts = counts.merge_into(&self.counts)?;
        Ok(())
    }
}

/// Appends the key of each row to the list of its class. Returns the number of rows.
fn append_keys(lists: &mut [Vec<(i64, ())>; 2], scores: &[f64], classes: &[u8]) -> Result<usize> {
    lists.iter_mut().try_for_each(|list| list.try_reserve(scores.len()))?;
    for (&score, &class) in scores.iter().zip(classes) {
        if let Some(list) = lists.get_mut(usize::from(class)) {
            list.push((scores::score_to_key(score), ()));
        }
    }
    Ok(scores.len())
}

impl Accumulator for BinCounter {
    type Counter = u32;
    type Counts = ScoreCounts;

    fn add(&mut self, batch: WeightedBlock<u32>) -> Result<usize> {
        let Block::Scores { classes, scores, negative } = batch.block else {
            unreachable!("a score job has a source of scores");
        };
        self.counts.record_negative_label(negative)?;
        self.counts.dropped_count += u64::from(
            classes.iter().map(|&class| u32::from(class == scores::DROPPED)).sum::<u32>(),
        );
        self.add_rows(scores, classes).map(|()| scores.len())
    }

    /// The counter flushes itself.
    fn sparse_entry_count(&self) -> usize {
        0
    }

    fn drain(mut self, _: &Codes) -> Result<ScoreCounts> {
        self.flush_stage().map(|()| self.counts)
    }
}
