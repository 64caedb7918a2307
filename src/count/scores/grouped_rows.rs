//! Rows of scores, ordered by group, so that each group can be processed on its own thread.
//!
//! ```text
//! for each chunk of the rows, in parallel: order its rows by group, with a counting sort
//! groups = the union of the chunks' groups
//! for each group, in parallel: gather its rows from every chunk that has some
//! ```
//!
//! Cost: O(rows), plus sorting each chunk's keys.

use std::ops::Range;
use std::sync::Arc;

use super::counts::ScoreCounts;
use super::job::ScoreJob;
use crate::column::{make_dictionary_column, make_float_column};
use crate::count::job::Job;
use crate::count::weighted_count::WeightedCount;
use crate::encode::{LabelPolicy, Missing, RowGroups, Vocabulary, Weights};
use crate::error::{Argument, Result};
use crate::kernel::counter::{Counter, WeightedCounter};
use crate::kernel::scores;
use crate::label::{Keys, Label};
use crate::source::{Block, ScoreSource};
use crate::strategy::FastPaths;
use crate::threads::{self, Threads};
use crate::{interrupt, memory};

const BLOCK_ROWS: usize = 1 << 13;
const MIN_CHUNK_ROWS: usize = 1 << 16;
const MAX_CHUNK_ROWS: usize = 1 << 19;
/// The cost of ordering or of counting one row, and of starting one group, as a `Work::row_cost`.
const ROW_COST: usize = 16;
const GROUP_COST: usize = 512;
/// The memory that a chunk takes for each group, with a short string as its key.
const GROUP_BYTES: usize = 64;

/// The class, the score and, if there are weights, the weight of each row.
#[derive(Default)]
pub struct GroupRows {
    classes: Vec<u8>,
    scores: Vec<f64>,
    weights: Vec<f64>,
    /// `SampleWeight` or `Frequency`, if there are weights.
    weight_name: Option<Argument>,
}

/// Consecutive rows of a job, ordered by group and otherwise in their original order.
pub struct RowChunk {
    groups: Keys,
    /// Group `i` has the rows `offsets[i]..offsets[i + 1]`.
    offsets: Vec<u32>,
    rows: GroupRows,
    pub negative_label: Option<Label>,
}

impl RowChunk {
    /// Divides the rows of `job` into the ranges of its chunks. Each chunk sorts its keys, so they are
    /// few. For weighted rows they do not depend on `threads`, and so neither does any rounding.
    pub fn list_ranges(job: &Job, threads: Threads) -> Vec<Range<usize>> {
        let chunk_count = if job.weight.is_some() { 8 } else { threads.0 };
        let chunk_rows =
            job.row_count().div_ceil(chunk_count).clamp(MIN_CHUNK_ROWS, MAX_CHUNK_ROWS);
        threads::split_into_blocks(0..job.row_count(), chunk_rows).collect()
    }

    /// Reads each of `ranges` of the rows of `job`, which has scores and keys.
    pub fn read_all(
        job: &Job,
        ranges: &[Range<usize>],
        threads: Threads,
    ) -> Result<Vec<Arc<Self>>> {
        let chunk_cost = ROW_COST * ranges.first().map_or(1, Range::len);
        threads.map_items(ranges.to_vec(), chunk_cost, |rows| Self::read(job, rows).map(Arc::new))
    }

    fn read(job: &Job, range: Range<usize>) -> Result<Self> {
        let RowGroups { groups, indices } = RowGroups::from_columns(&job.keys, range.clone())?;
        // While the rows are moved, `offsets[i + 1]` is the next position of group `i`.
        let mut offsets = memory::allocate_zeroed::<u32>(groups.count() + 1)?;
        indices.iter().for_each(|&group| offsets[group as usize + 1] += 1);
        offsets.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut rows = GroupRows {
            classes: memory::allocate_zeroed(range.len())?,
            scores: memory::allocate_zeroed(range.len())?,
            weights: memory::allocate_zeroed(job.weight.as_ref().map_or(0, |_| range.len()))?,
            weight_name: job.weight.as_ref().map(|weight| weight.name),
        };
        let (mut reader, mut vocabulary) =
            (job.source.make_reader(FastPaths::default())?, Vocabulary::default());
        let (mut weight_reader, mut negative_label) = (Weights::new(job.weight.as_ref()), None);
        let blocks = threads::split_into_blocks(range, BLOCK_ROWS);
        for (block, block_groups) in blocks.zip(indices.chunks(BLOCK_ROWS)) {
            interrupt::check_interrupt()?;
            let Block::Scores { classes, scores, negative } =
                reader.read(block.clone(), &mut vocabulary)?
            else {
                unreachable!("a score job has a source of scores");
            };
            let weights = match job.weight {
                Some(_) => weight_reader.read::<WeightedCounter>(block, true)?.0,
                None => &[],
            };
            negative_label = negative.cloned();
            for (row, &group) in block_groups.iter().enumerate() {
                let index = offsets[group as usize + 1] as usize;
                offsets[group as usize + 1] += 1;
                (rows.classes[index], rows.scores[index]) = (classes[row], scores[row]);
                if let Some(&weight) = weights.get(row) {
                    rows.weights[index] = weight;
                }
            }
        }
        Ok(Self { groups, offsets, rows, negative_label })
    }

    pub(super) fn estimate_bytes(&self) -> usize {
        let GroupRows { classes, scores, weights, .. } = &self.rows;
        classes.len() + 8 * (scores.len() + weights.len()) + GROUP_BYTES * self.groups.labels.len()
    }
}

/// The rows of several chunks, indexed by group.
pub struct RowsByGroup<'a> {
    pub groups: Keys,
    chunks: &'a [Arc<RowChunk>],
    /// Group `i` has `runs[offsets[i]..offsets[i + 1]]`, each a chunk and a range of its rows.
    offsets: Vec<usize>,
    runs: Vec<[u32; 3]>,
}

impl<'a> RowsByGroup<'a> {
    /// Indexes `chunks` by the union of their groups and `groups`.
    pub fn new(chunks: &'a [Arc<RowChunk>], mut groups: Keys) -> Result<Self> {
        for chunk in chunks {
            groups = groups.union_if_new(&chunk.groups)?;
        }
        let indices = chunks.iter().map(|chunk| groups.find_subset(&chunk.groups));
        let indices = memory::try_collect(indices)?;
        let mut offsets = memory::allocate_zeroed::<usize>(groups.count() + 1)?;
        indices.iter().flatten().for_each(|&group| offsets[group as usize + 1] += 1);
        let run_count =
            offsets.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut runs = memory::allocate_zeroed(run_count)?;
        for (chunk_index, (chunk, indices)) in (0..).zip(chunks.iter().zip(indices)) {
            interrupt::check_interrupt()?;
            for (&[start, end], group) in chunk.offsets.array_windows().zip(indices) {
                runs[offsets[group as usize + 1]] = [chunk_index, start, end];
                offsets[group as usize + 1] += 1;
            }
        }
        Ok(Self { groups, chunks, offsets, runs })
    }

    /// Returns `process(item, rows)` for each group and its element of `items`.
    pub fn map_groups<T: Send, R: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        threads: Threads,
        process: impl Fn(T, GroupRows) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let row_count: usize = self.chunks.iter().map(|chunk| chunk.rows.scores.len()).sum();
        let group_cost = GROUP_COST + ROW_COST * row_count / self.groups.count().max(1);
        threads.map_items(memory::collect(items.enumerate())?, group_cost, |(group, item)| {
            memory::check_free_memory_periodically(group)?;
            process(item, self.gather_rows(group)?)
        })
    }

    fn gather_rows(&self, group: usize) -> Result<GroupRows> {
        let runs = &self.runs[self.offsets[group]..self.offsets[group + 1]];
        let row_count = runs.iter().map(|[_, start, end]| (end - start) as usize).sum();
        let weight_name = self.chunks.first().and_then(|chunk| chunk.rows.weight_name);
        let mut rows = GroupRows {
            classes: memory::allocate_with_capacity(row_count)?,
            scores: memory::allocate_with_capacity(row_count)?,
            weights: memory::allocate_with_capacity(weight_name.map_or(0, |_| row_count))?,
            weight_name,
        };
        for &[chunk_index, start, end] in runs {
            let (source, range) =
                (&self.chunks[chunk_index as usize].rows, start as usize..end as usize);
            rows.classes.extend_from_slice(&source.classes[range.clone()]);
            rows.scores.extend_from_slice(&source.scores[range.clone()]);
            rows.weights.extend_from_slice(source.weights.get(range).unwrap_or_default());
        }
        Ok(rows)
    }
}

impl GroupRows {
    pub fn row_count(&self) -> usize {
        self.scores.len()
    }

    /// Returns the counts of each distinct score, with the labels and the quantizer of `template`.
    pub fn count_exactly(&self, template: &ScoreCounts) -> Result<ScoreCounts> {
        let (mut counts, mut dropped) = match self.weight_name {
            None => self.aggregate::<u32>(template, |_| ())?,
            Some(_) => self.aggregate::<WeightedCounter>(template, |row| self.weights[row])?,
        };
        if self.weight_name == Some(Argument::Frequency) {
            counts = counts.map_weighted_counts(WeightedCount::weight_to_rows)?;
            dropped = dropped.weight_to_rows();
        }
        let mut counted_weights = self.weights.iter().zip(&self.classes);
        counts.any_negative_weight =
            counted_weights.any(|(&weight, &class)| weight < 0.0 && class != scores::DROPPED);
        counts.negative_label.take_if(|_| !self.classes.contains(&scores::NEGATIVE));
        counts.dropped_count = dropped.row_count;
        Ok(counts)
    }

    /// Returns the counts of the counted rows, and the dropped rows.
    fn aggregate<A: Counter>(
        &self,
        template: &ScoreCounts,
        get_weight: impl Fn(usize) -> A::Weight,
    ) -> Result<(ScoreCounts, WeightedCount)> {
        let allocate = || memory::allocate_with_capacity(self.row_count());
        let (mut entries, mut dropped) = ([allocate()?, allocate()?], A::zeroed());
        for (row, (&class, &score)) in self.classes.iter().zip(&self.scores).enumerate() {
            match entries.get_mut(usize::from(class)) {
                Some(entries) => entries.push((scores::score_to_key(score), get_weight(row))),
                None => dropped.add(get_weight(row)),
            }
        }
        Ok((template.aggregate_entries::<A>(&mut entries)?, WeightedCount::from_counter(&dropped)))
    }

    /// Returns a job of these rows, with the labels of `template`.
    pub fn into_job(self, template: &ScoreCounts) -> Result<ScoreJob> {
        let positive_label = template.positive_label.clone();
        // The order is that of the classes NEGATIVE, POSITIVE and DROPPED.
        let negative_label = template.negative_label.clone().unwrap_or(Label::Null);
        let labels = [negative_label, positive_label.clone(), Label::Null].map(Ok);
        let source = ScoreSource {
            truth: make_dictionary_column(self.classes, labels.into())?.with_name(Argument::YTrue),
            scores: make_float_column(self.scores).with_name(Argument::YScore),
            positive_label,
            policy: LabelPolicy { missing: Missing::Drop, ..LabelPolicy::default() },
        };
        let weight = self.weight_name.map(|name| make_float_column(self.weights).with_name(name));
        ScoreJob::new(source, weight)
    }
}
