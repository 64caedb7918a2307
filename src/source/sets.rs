//! Multilabel input: per-row set intersection of truth and prediction, with generation stamps.
//!
//! ```text
//! for each row:
//!     generation += 2
//!     stamp the predicted codes with generation - 1
//!     for each true code: emit tp if it has that stamp, else fn; stamp it with generation
//!     for each predicted code not stamped with generation: emit fp; stamp it
//! ```
//!
//! Cost: O(labels in the row). Multisets, and blocks with missing or ignored values, sort each row
//! instead, in O(n log n).

use std::ops::Range;
use std::sync::Arc;

use super::block::{Block, LabelOutcome, Lists, Reader, Source, SourceKind};
use super::dense_indicators::DenseIndicatorSums;
use super::indicator_values::{IGNORED, MISSING};
use crate::column::{Column, make_shape_mismatch_error};
use crate::encode::{LabelPolicy, Missing, Vocabulary};
use crate::error::{Error, Result};
use crate::kernel::number::DenseRange;
use crate::memory::{self, Scratch};
use crate::strategy::{FastPath, FastPaths, InputStats};

/// A column that has a set of labels in each row.
pub trait SetColumn: Send + Sync {
    fn values(&self) -> &Column;
    fn row_count(&self) -> usize;
    /// Returns the number of labels, if they are the columns of a matrix.
    fn width(&self) -> Option<usize> {
        None
    }
    /// Returns a dense range for the labels, if they are integers.
    fn choose_dense_range(&self, _: InputStats) -> Result<DenseRange> {
        Ok(DenseRange::default())
    }
    fn make_reader(&self) -> Result<Box<dyn SetReader + '_>>;
    /// For a dense matrix, returns its entries and its `[absent, present]` values.
    fn as_dense(&self) -> Option<(&Column, [f64; 2])> {
        None
    }
}

pub trait SetReader {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<SetBlock<'_>>;
}

pub struct SetBlock<'a> {
    /// The codes of each row, unordered and possibly repeated.
    pub lists: Lists<'a>,
    /// Block-relative indices of the null rows, ascending.
    pub null_rows: &'a [usize],
    /// Whether any code may have the `MISSING` or `IGNORED` bit.
    pub has_flagged_codes: bool,
}

pub struct LabelSetSource {
    /// Truth, prediction, and optionally another model's prediction, whose missing values also
    /// apply to the first.
    columns: Vec<Arc<dyn SetColumn>>,
    kind: SourceKind,
    policy: LabelPolicy,
}

impl LabelSetSource {
    pub fn make_source(
        columns: Vec<Arc<dyn SetColumn>>,
        kind: SourceKind,
        policy: &LabelPolicy,
    ) -> Result<Arc<dyn Source>> {
        let sets = Self { columns, kind, policy: policy.clone() };
        let (truth, width) = (&sets.columns[0], sets.width());
        for other in &sets.columns[1..] {
            let names = [truth, other].map(|column| column.values().name);
            if other.row_count() != truth.row_count() {
                return Err(make_shape_mismatch_error(
                    (names[0], &[truth.row_count()]),
                    (names[1], &[other.row_count()]),
                ));
            } else if other.width().is_some() && other.width() != width {
                return Err(Error::invalid(
                    "pred_a and pred_b have different numbers of columns",
                    "pass matrices of one shape",
                ));
            }
        }
        Ok(Arc::new(sets))
    }

    /// Returns truth and prediction if `DenseIndicatorSums` can count them.
    fn as_dense(&self, paths: FastPaths) -> Option<[(&Column, [f64; 2]); 2]> {
        (paths.contains(FastPath::IndicatorRows) && self.policy == LabelPolicy::default())
            .then_some(())?;
        Some([self.columns[0].as_dense()?, self.columns[1].as_dense()?])
    }
}

impl Source for LabelSetSource {
    fn kind(&self) -> SourceKind {
        self.kind
    }

    fn columns(&self) -> Vec<&Column> {
        self.columns.iter().map(|column| column.values()).collect()
    }

    fn row_count(&self) -> usize {
        self.columns[0].row_count()
    }

    fn width(&self) -> Option<usize> {
        self.columns.iter().find_map(|column| column.width())
    }

    fn label_policy(&self) -> Option<&LabelPolicy> {
        // Label sets that are compared with a matrix validate the kind of `ignore` themselves.
        let same_width = self.columns.iter().all(|column| column.width() == self.width());
        same_width.then_some(&self.policy)
    }

    fn estimate_row_cost(&self, paths: FastPaths) -> usize {
        let cost_per_row = |column: &&Column| {
            column.len.saturating_mul(column.read_cost()) / self.row_count().max(1)
        };
        let max_cost = self.columns().iter().map(cost_per_row).max().unwrap_or(0);
        // The dense path reads one SIMD vector at a time, and returns its sums once per block.
        if self.as_dense(paths).is_some() { 1 + (max_cost / 32).min(64) } else { 2 + max_cost }
    }

    fn choose_dense_range(&self, stats: InputStats) -> Result<DenseRange> {
        self.width().map_or_else(
            || self.columns[0].choose_dense_range(stats),
            |width| Ok(DenseRange::new(0, width as u32)),
        )
    }

    fn make_reader(&self, paths: FastPaths) -> Result<Box<dyn Reader + '_>> {
        if let Some(matrices) = self.as_dense(paths) {
            return Ok(Box::new(DenseIndicatorSums::new(matrices, paths)));
        }
        let readers = memory::try_collect(self.columns.iter().map(|column| column.make_reader()))?;
        let (stamps, ends, entries) = Default::default();
        Ok(Box::new(SetMatcher { sets: self, readers, stamps, generation: 0, ends, entries }))
    }
}

struct SetMatcher<'a> {
    sets: &'a LabelSetSource,
    readers: Vec<Box<dyn SetReader + 'a>>,
    /// For each code, the generation in which it was last seen. `generation` only increases, so the
    /// stamps never need clearing.
    stamps: Vec<u64>,
    generation: u64,
    ends: Scratch,
    entries: Scratch,
}

impl Reader for SetMatcher<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        let blocks = memory::try_collect(
            self.readers.iter_mut().map(|reader| reader.read(rows.clone(), classes)),
        )?;
        let code_count = classes.code_count();
        self.stamps.try_reserve(code_count - self.stamps.len())?;
        self.stamps.resize(code_count, 0);
        let ends = self.ends.get_slice_mut(rows.len() + 1)?;
        let entries = self.entries.get_slice_mut(
            rows.len() + blocks.iter().map(|block| block.lists.items.len()).sum::<usize>(),
        )?;
        let can_use_stamps = self.sets.kind != SourceKind::Multisets
            && blocks.iter().all(|block| block.null_rows.is_empty() && !block.has_flagged_codes);
        let (mut len, mut occurrences) = (0, Vec::new());
        ends[0] = 0;
        for (row, end) in ends[1..].iter_mut().enumerate() {
            let out = &mut entries[len..];
            len += if can_use_stamps {
                self.generation += 2;
                match_sets(
                    [0, 1].map(|column_index| blocks[column_index].lists.row(row)),
                    &mut self.stamps,
                    self.generation,
                    out,
                )
            } else {
                match_by_sorting(self.sets, &blocks, row, &mut occurrences, out)?
            };
            *end = len;
        }
        Ok(Block::Entries(Lists { ends, items: &entries[..len] }))
    }
}

/// Writes the outcomes of one row to `out` and returns their number. All `stamps` must be less than
/// `generation - 1`.
#[inline(always)]
fn match_sets(
    [truth, pred]: [&[u32]; 2],
    stamps: &mut [u64],
    generation: u64,
    out: &mut [u32],
) -> usize {
    let (predicted_stamp, mut len) = (generation - 1, 0);
    pred.iter().for_each(|&code| stamps[code as usize] = predicted_stamp);
    // Branchless append: always store, then advance `len` conditionally, to avoid mispredictions.
    for &code in truth {
        let stamp = std::mem::replace(&mut stamps[code as usize], generation);
        out[len] = LabelOutcome::Tp.with_code(code) + u32::from(stamp != predicted_stamp);
        len += usize::from(stamp != generation);
    }
    for &code in pred {
        out[len] = LabelOutcome::Fp.with_code(code);
        len += usize::from(std::mem::replace(&mut stamps[code as usize], generation) != generation);
    }
    out[len] = LabelOutcome::COUNTED;
    len + 1
}

/// Same as `match_sets`, for multisets and for rows with missing or ignored values. `occurrences`
/// is a scratch buffer of `(code, column index or SKIP)`.
fn match_by_sorting(
    sets: &LabelSetSource,
    blocks: &[SetBlock],
    row: usize,
    occurrences: &mut Vec<(u32, usize)>,
    out: &mut [u32],
) -> Result<usize> {
    const SKIP: usize = 2;
    let drops_row = |column_index: usize| column_index == 0 || sets.policy.missing == Missing::Drop;
    out[0] = LabelOutcome::DROPPED;
    occurrences.clear();
    for (column_index, block) in blocks.iter().enumerate() {
        if block.null_rows.binary_search(&row).is_err() {
            occurrences.try_reserve(block.lists.row(row).len())?;
            occurrences.extend(block.lists.row(row).iter().filter_map(|&item| {
                match item & (MISSING | IGNORED) {
                    0 => (column_index < 2).then_some((item, column_index)),
                    flag => {
                        (if flag == MISSING { drops_row(column_index) } else { column_index == 0 })
                            .then_some((item - flag, SKIP))
                    }
                }
            }));
        } else if drops_row(column_index) {
            return Ok(1);
        }
    }
    occurrences.sort_unstable();
    let max_count = if sets.kind == SourceKind::Multisets { usize::MAX } else { 1 };
    let mut len = 0;
    let mut skipped_count = 0;
    for code_group in occurrences.chunk_by(|a, b| a.0 == b.0) {
        let [truth, pred, skip_count] = [0, 1, SKIP].map(|column_index| {
            code_group
                .iter()
                .filter(|occurrence| occurrence.1 == column_index)
                .count()
                .min(max_count)
        });
        let tp = truth.min(pred);
        let outcome_counts =
            if skip_count > 0 { [0, 0, 0, 1] } else { [tp, truth - tp, pred - tp, 0] };
        for (outcome, count) in
            [LabelOutcome::Tp, LabelOutcome::Fn, LabelOutcome::Fp, LabelOutcome::Skipped]
                .into_iter()
                .zip(outcome_counts)
        {
            out[len..len + count].fill(outcome.with_code(code_group[0].0));
            len += count;
        }
        skipped_count += outcome_counts[3];
    }
    // Drop a row in which every label is skipped.
    let (len, terminator) = if Some(skipped_count) == sets.width() {
        (0, LabelOutcome::DROPPED)
    } else {
        (len, LabelOutcome::COUNTED)
    };
    out[len] = terminator;
    Ok(len + 1)
}
