//! Per-row scoring of multilabel input, for `average='samples'` and subset accuracy.
//!
//! A row's score depends only on its pattern: its tp, fn and fp counts, packed into one integer.
//! With the pattern as its single label, a row is counted, grouped and resampled like a
//! single-label row.

use std::ops::Range;
use std::sync::Arc;

use super::block::{Block, LabelOutcome, Pairs, Reader, Source, SourceKind};
use super::indicators::find_column_index;
use crate::column::{Column, Rounding};
use crate::encode::{LabelPolicy, Vocabulary};
use crate::error::{Error, Result};
use crate::kernel::number::DenseRange;
use crate::label::{self, Label};
use crate::memory::{self, Scratch};
use crate::strategy::{FastPaths, InputStats};

/// Bits for each of tp, fn and fp in a pattern.
const BITS_PER_COUNT: usize = 21;
/// The pattern of a row of weight 0. As in scikit-learn, it has no labels, and so no score.
pub const ZERO_WEIGHT_PATTERN: Label = Label::Int(-1);

/// Returns the `[tp, fn, fp]` packed in `pattern`.
pub fn unpack_pattern(pattern: &Label) -> [u64; 3] {
    let bits = pattern.as_integer().unwrap_or(0).max(0) as u64;
    [2, 1, 0].map(|field_index| (bits >> (BITS_PER_COUNT * field_index)) % (1 << BITS_PER_COUNT))
}

pub struct SamplewiseSource {
    source: Arc<dyn Source>,
    weight: Option<Column>,
    /// The labels to score, sorted. A repeated label counts once per occurrence.
    labels: Option<Vec<Label>>,
    /// The labels to skip, sorted.
    exclude: Vec<Label>,
}

impl SamplewiseSource {
    pub fn new(
        source: Arc<dyn Source>,
        weight: Option<Column>,
        mut labels: Option<Vec<Label>>,
        exclude: Vec<Label>,
        policy: &LabelPolicy,
    ) -> Result<Self> {
        labels.iter_mut().for_each(|labels| labels.sort_unstable());
        let mut requested_labels = labels.iter().flatten();
        match source.width() {
            Some(width) => requested_labels
                .chain(&exclude)
                .try_for_each(|label| find_column_index(label, width).map(drop)),
            None => requested_labels.try_for_each(|label| policy.validate_class(label, "labels")),
        }?;
        Ok(Self { source, weight, labels, exclude })
    }

    fn get_input_stats(&self) -> InputStats {
        InputStats { row_count: self.source.row_count(), multilabel: true, ..InputStats::default() }
    }

    /// Returns an error if an option has text labels and the data's `label` is a number, or vice
    /// versa.
    fn validate_label_kind(&self, label: &Label) -> Result<()> {
        let data_labels = std::slice::from_ref(label);
        label::validate_same_kind(
            self.labels.as_deref().unwrap_or_default(),
            data_labels,
            "labels and the data",
        )?;
        label::validate_same_kind(&self.exclude, data_labels, "exclude and the data")?;
        self.source.label_policy().map_or(Ok(()), |policy| policy.validate_label_kind(data_labels))
    }

    fn get_multiplicity(&self, label: &Label) -> u64 {
        let count_occurrences = |labels: &Vec<Label>| {
            labels.partition_point(|other| other <= label)
                - labels.partition_point(|other| other < label)
        };
        if self.exclude.binary_search(label).is_ok() {
            0
        } else {
            self.labels.as_ref().map_or(1, count_occurrences) as u64
        }
    }
}

impl Source for SamplewiseSource {
    fn kind(&self) -> SourceKind {
        SourceKind::Samplewise
    }

    fn columns(&self) -> Vec<&Column> {
        self.source.columns()
    }

    fn row_count(&self) -> usize {
        self.source.row_count()
    }

    fn estimate_row_cost(&self, _: FastPaths) -> usize {
        4 + self.source.estimate_row_cost(FastPaths::default())
    }

    fn make_reader(&self, _: FastPaths) -> Result<Box<dyn Reader + '_>> {
        let (stats, buffers) = (self.get_input_stats(), Default::default());
        let dense_range: DenseRange = self.source.choose_dense_range(stats)?;
        let (reader, labels) =
            (self.source.make_reader(FastPaths::default())?, Vocabulary::new(dense_range, stats));
        Ok(Box::new(PatternReader {
            samplewise: self,
            reader,
            labels,
            multiplicities: vec![0],
            buffers,
        }))
    }
}

struct PatternReader<'a> {
    samplewise: &'a SamplewiseSource,
    reader: Box<dyn Reader + 'a>,
    labels: Vocabulary,
    /// The multiplicity of each code of `labels`.
    multiplicities: Vec<u64>,
    buffers: [Scratch; 2],
}

impl Reader for PatternReader<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        let Block::Entries(lists) = self.reader.read(rows.clone(), &mut self.labels)? else {
            unreachable!("a multilabel reader without fast paths returns Block::Entries");
        };
        if self.multiplicities.len() == 1 && self.labels.code_count() > 1 {
            self.samplewise.validate_label_kind(&self.labels.get_label(1))?;
        }
        for code in self.multiplicities.len()..self.labels.code_count() {
            memory::push(
                &mut self.multiplicities,
                self.samplewise.get_multiplicity(&self.labels.get_label(code as u32)),
            )?;
        }
        let ([codes, weights], weight) = (&mut self.buffers, self.samplewise.weight.as_ref());
        let weights = weight
            .map(|column| column.read_floats(rows.clone(), Rounding::Nearest, weights))
            .transpose()?;
        let codes = codes.get_slice_mut::<u32>(rows.len())?;
        for (row, code) in codes.iter_mut().enumerate() {
            let mut sums = [0; 4];
            lists.row(row).iter().for_each(|&entry| {
                sums[entry as usize % 4] += self.multiplicities[entry as usize / 4]
            });
            let [tp, fn_, fp, _] = sums;
            *code = match weights.map(|weights| weights[row]) {
                _ if lists.row(row).last() == Some(&LabelOutcome::DROPPED) => 0,
                Some(0.0) => classes.encode_label(ZERO_WEIGHT_PATTERN)?,
                _ if (tp | fn_ | fp) >> BITS_PER_COUNT == 0 => classes.encode_integer(
                    (((tp << BITS_PER_COUNT | fn_) << BITS_PER_COUNT) | fp) as i64,
                )?,
                _ => {
                    let problem = format!("row {} has 2**21 or more labels", rows.start + row);
                    return Err(Error::invalid(
                        problem,
                        "per-row scoring supports at most 2**21 - 1 labels per row",
                    ));
                }
            };
        }
        Ok(Block::Codes(Pairs { truth: codes, pred: codes, has_no_code: true }))
    }
}
