//! The general accumulator of `ScoreCounts`. It uses sort-based aggregation, or a histogram
//! for `ScoreSelection::Buckets`.
//!
//! ```text
//! for each selected row:
//!     count it in its bucket or in the tie table, or else append it to its class's list
//! on flush:
//!     sort both lists, merge them, and sum the rows with equal scores
//! ```
//!
//! The cost is O(rows), plus O(n log n) for the n rows in the lists.

use super::counts::ScoreCounts;
use super::ties::TieTable;
use crate::count::accumulator::{Accumulator, Codes, WeightedBlock};
use crate::count::merge::Merge;
use crate::count::weighted_count::WeightedCount;
use crate::error::Result;
use crate::kernel::counter::Counter;
use crate::kernel::scores::{self, BucketScale};
use crate::kernel::table_shape::TableShape;
use crate::kernel::{get_level, histogram, search};
use crate::memory::{self, Scratch};
use crate::source::Block;
use crate::strategy::{CodePath, Trace};

/// The histogram's shape: each bucket has slots for negative, positive and dropped rows.
const BUCKET_TABLE: TableShape = TableShape { code_count: 3, table_row_count: 1, log2_replicas: 1 };

/// Which rows to count, and under which keys.
#[derive(Clone, Copy)]
pub enum ScoreSelection<'a> {
    /// All rows, keyed by score. With `bounded`, scores are quantized if too many are distinct.
    All { bounded: bool },
    /// The positive rows, keyed by score.
    Positives,
    /// All rows, keyed by bucket index. The fields are the scale and the bucket count.
    Buckets(BucketScale, usize),
    /// The rows whose bucket is `marked`, keyed by score. All marked buckets lie within `range`.
    Within { scale: BucketScale, marked: &'a [bool], range: [f64; 2] },
}

pub(super) struct ScoreAccumulator<'a, A: Counter> {
    selection: ScoreSelection<'a>,
    has_frequencies: bool,
    /// The metadata of the result, with no scores.
    empty_counts: ScoreCounts,
    buckets: Vec<A>,
    ties: Option<TieTable<A>>,
    /// The (key, weight) pairs of the negative rows and of the positive rows.
    sparse_entries: [Vec<(i64, A::Weight)>; 2],
    dropped: A,
    buffers: [Scratch; 2],
}

impl<'a, A: Counter> ScoreAccumulator<'a, A> {
    pub fn new(
        selection: ScoreSelection<'a>,
        hashes_ties: bool,
        has_frequencies: bool,
        empty_counts: &ScoreCounts,
    ) -> Result<Self> {
        let bucket_count =
            if let ScoreSelection::Buckets(_, bucket_count) = selection { bucket_count } else { 0 };
        let buckets =
            memory::allocate_zeroed(
                BUCKET_TABLE.compute_counter_index(bucket_count as u32, 0, 0) as usize
            )?;
        Ok(Self {
            selection,
            has_frequencies,
            empty_counts: empty_counts.clone(),
            buckets,
            ties: hashes_ties.then(TieTable::new).transpose()?,
            sparse_entries: Default::default(),
            dropped: A::zeroed(),
            buffers: Default::default(),
        })
    }
}

impl<A: Counter> Accumulator for ScoreAccumulator<'_, A> {
    type Counter = A;
    type Counts = ScoreCounts;

    fn add(&mut self, batch: WeightedBlock<A>) -> Result<usize> {
        let (Block::Scores { classes, scores, negative }, weights) = (&batch.block, batch.weights)
        else {
            unreachable!("a score job has a source of scores");
        };
        self.empty_counts.record_negative_label(*negative)?;
        self.empty_counts.any_negative_weight |= batch.find_negative_weight_rows().next().is_some();
        let ([mask, rows], len) = (&mut self.buffers, scores.len());
        self.sparse_entries.iter_mut().try_for_each(|entries| entries.try_reserve(len))?;
        let mut push_entry = |row: usize| match self.sparse_entries.get_mut(classes[row] as usize) {
            Some(entries) => entries.push((scores::score_to_key(scores[row]), weights[row])),
            None => self.dropped.add(weights[row]),
        };
        match (self.selection, &mut self.ties) {
            (ScoreSelection::Buckets(scale, _), _) => {
                Trace::record_path(CodePath::ScoreBuckets);
                let counter_indices = mask.get_slice_mut(len)?;
                scores::compute_bucket_indices(
                    get_level(),
                    scale,
                    BUCKET_TABLE,
                    scores,
                    classes,
                    counter_indices,
                );
                histogram::scatter(
                    get_level(),
                    counter_indices,
                    weights,
                    BUCKET_TABLE,
                    &mut self.buckets,
                    batch.prefetcher,
                );
            }
            (ScoreSelection::Within { scale, marked, range }, _) => {
                let (mask, rows) =
                    (mask.get_slice_mut(len)?, rows.get_slice_mut(len + search::OUTPUT_PADDING)?);
                scores::mark_within(get_level(), scores, classes, range, mask);
                let match_count = search::find_at_least(get_level(), mask, 1, rows);
                let rows = rows[..match_count].iter().map(|&row| row as usize);
                rows.filter(|&row| marked[scale.find_bucket(scores[row]) as usize])
                    .for_each(push_entry);
            }
            (ScoreSelection::Positives, _) => {
                let (mask, rows) = (
                    mask.get_slice_mut::<u32>(len)?,
                    rows.get_slice_mut(len + search::OUTPUT_PADDING)?,
                );
                for (flag, &class) in mask.iter_mut().zip(*classes) {
                    *flag = u32::from(class == scores::POSITIVE);
                }
                let match_count = search::find_at_least(get_level(), mask, 1, rows);
                rows[..match_count].iter().map(|&row| row as usize).for_each(push_entry);
            }
            (_, Some(ties)) => {
                Trace::record_path(CodePath::HashTies);
                let try_count_tie = |row: usize| {
                    classes[row] != scores::DROPPED
                        && ties.add(scores::score_to_key(scores[row]), classes[row], weights[row])
                };
                (0..len)
                    .zip((0..len).map(try_count_tie))
                    .filter(|(_, is_counted)| !is_counted)
                    .for_each(|(row, _)| push_entry(row));
            }
            _ => (0..len).for_each(push_entry),
        }
        Ok(len)
    }

    fn sparse_entry_count(&self) -> usize {
        self.sparse_entries.iter().map(Vec::len).sum()
    }

    fn drain(mut self, _: &Codes) -> Result<ScoreCounts> {
        let mut counts = self.empty_counts.aggregate_entries::<A>(&mut self.sparse_entries)?;
        if !self.buckets.is_empty() {
            counts = counts.with_capacity_like(self.buckets.len(), A::WEIGHTED)?;
            for (bucket, counters) in (0..).zip(self.buckets.as_chunks::<6>().0) {
                counts.push(
                    bucket,
                    [0, 2].map(|class| {
                        WeightedCount::from_counter(&counters[class])
                            + WeightedCount::from_counter(&counters[class + 1])
                    }),
                );
                counters[4..].iter().for_each(|&dropped| self.dropped.merge_from(dropped));
            }
        }
        let mut dropped = WeightedCount::from_counter(&self.dropped);
        counts.quantizer = None;
        if let Some(ties) = self.ties.map(TieTable::into_sorted) {
            let mut tie_counts = counts.with_capacity_like(ties.len(), A::WEIGHTED)?;
            ties.for_each(|(key, weighted_counts)| tie_counts.push(key, weighted_counts));
            counts = counts.merge(&tie_counts)?;
        }
        if self.has_frequencies {
            (counts, dropped) = (
                counts.map_weighted_counts(WeightedCount::weight_to_rows)?,
                dropped.weight_to_rows(),
            );
        }
        (counts.dropped_count, counts.quantizer) = (dropped.row_count, self.empty_counts.quantizer);
        counts.quantize()
    }
}
