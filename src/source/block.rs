//! The `Source` and `Reader` traits, and the blocks of rows that a reader returns to the driver.

use std::ops::Range;

use crate::column::Column;
use crate::encode::{LabelPolicy, Vocabulary};
use crate::error::Result;
use crate::kernel::number::DenseRange;
use crate::label::Label;
use crate::strategy::{FastPaths, InputStats};

/// The kind of rows in a source, which determines the metrics that its counts support.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SourceKind {
    /// One label per row.
    #[default]
    Labels,
    /// Several labels per row; the labels are the column indices of an indicator matrix.
    Indicators,
    /// Several labels per row; the labels are arbitrary values.
    Sets,
    /// Same as `Sets`, but a label may repeat within a row, so true negatives are undefined.
    Multisets,
    /// One label per row, which encodes the row's tp, fn and fp counts.
    Samplewise,
}

impl SourceKind {
    pub fn is_multilabel(self) -> bool {
        matches!(self, Self::Indicators | Self::Sets | Self::Multisets)
    }

    pub const ALL: [Self; 5] =
        [Self::Labels, Self::Indicators, Self::Sets, Self::Multisets, Self::Samplewise];

    pub fn name(self) -> &'static str {
        ["labels", "indicators", "sets", "bags", "patterns"][self as usize]
    }
}

/// The aligned input columns of one call.
pub trait Source: Send + Sync {
    fn kind(&self) -> SourceKind;
    /// Returns the columns, truth first.
    fn columns(&self) -> Vec<&Column>;
    /// Returns the truth column if each of its elements counts as one row. Weights and keys are
    /// then aligned with its elements.
    fn elements(&self) -> Option<&Column> {
        None
    }
    /// Returns the length of the first axis.
    fn row_count(&self) -> usize;
    /// Returns the number of labels, if they are the columns of a matrix.
    fn width(&self) -> Option<usize> {
        None
    }
    /// Returns the label policy, if its `ignore` labels must be of the same kind (text or number)
    /// as the labels that this source emits.
    fn label_policy(&self) -> Option<&LabelPolicy> {
        None
    }
    /// Returns the cost of reading one row, relative to reading one stored number.
    fn estimate_row_cost(&self, paths: FastPaths) -> usize;
    /// Returns the initial dense range of every thread's vocabulary.
    fn choose_dense_range(&self, _: InputStats) -> Result<DenseRange> {
        Ok(DenseRange::default())
    }
    /// Returns this source transposed to memory order, and that axis order. Returns `None` if no
    /// transposition applies.
    fn to_memory_order(&self) -> Option<(Box<dyn Source>, Vec<usize>)> {
        None
    }
    fn make_reader(&self, paths: FastPaths) -> Result<Box<dyn Reader + '_>>;
}

/// Per-thread state for reading a source.
pub trait Reader {
    /// Returns `rows` as codes of `classes`, with `ignore` and `missing` applied.
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>>;
    /// Returns the stored values of the rows, if an enabled fast path can count them without
    /// encoding.
    fn read_unencoded(
        &mut self,
        _rows: Range<usize>,
        _: &Vocabulary,
        _paths: FastPaths,
    ) -> Option<Block<'_>> {
        None
    }
}

pub enum Block<'a> {
    Bytes(Pairs<'a, u8>),
    Codes(Pairs<'a, u32>),
    /// Stored truth and prediction values, and a dense range that is expected to contain them.
    Int32([&'a [i32]; 2], DenseRange),
    Int64([&'a [i64]; 2], DenseRange),
    /// Stored truth and prediction bytes that are expected to be 0 or 1. `codes` are the codes of
    /// those two labels. If `booleans` is set, any nonzero byte means 1.
    Flags {
        sides: [&'a [u8]; 2],
        booleans: bool,
        codes: [u32; 2],
    },
    /// For each row, its encoded `LabelOutcome`s, ending in `COUNTED` or `DROPPED`.
    Entries(Lists<'a>),
    /// Sums over the rows, for each code from 1: all tp counts, then all fn, then all fp.
    Sums(&'a [u32]),
    /// For each row, its score and its class: `NEGATIVE`, `POSITIVE` or `DROPPED` from
    /// `kernel::scores`. `negative` is the negative label, if one has been seen.
    Scores {
        classes: &'a [u8],
        scores: &'a [f64],
        negative: Option<&'a Label>,
    },
}

impl Block<'_> {
    pub fn entry_count(&self) -> usize {
        if let Self::Entries(lists) = self { lists.items.len() } else { 0 }
    }

    /// Returns the fraction of the first 512 rows whose true label equals that of the previous row.
    pub fn estimate_repeat_fraction(&self) -> f32 {
        fn compute_repeat_fraction<C: PartialEq>(truth: &[C]) -> f32 {
            let pairs = truth.iter().zip(&truth[1..truth.len().min(512)]);
            pairs.clone().map(|(a, b)| u32::from(a == b)).sum::<u32>() as f32
                / pairs.len().max(1) as f32
        }
        match self {
            Self::Bytes(pairs) => compute_repeat_fraction(pairs.truth),
            Self::Codes(pairs) => compute_repeat_fraction(pairs.truth),
            Self::Int32([truth, _], _) => compute_repeat_fraction(truth),
            Self::Int64([truth, _], _) => compute_repeat_fraction(truth),
            // Every row increments the same row counter.
            Self::Entries(_) => 0.1,
            _ => 0.0,
        }
    }

    pub fn is_counted(&self, row: usize) -> bool {
        match self {
            Self::Bytes(pairs) => pairs.truth[row] != 0,
            Self::Codes(pairs) => pairs.truth[row] != 0,
            Self::Entries(lists) => lists.row(row).last() == Some(&LabelOutcome::COUNTED),
            Self::Scores { classes, .. } => classes[row] != crate::kernel::scores::DROPPED,
            _ => true,
        }
    }
}

/// Truth and prediction codes. A dropped row is `NO_CODE` in both columns. A row whose missing
/// prediction counts as incorrect is `NO_CODE` in `pred` only.
#[derive(Clone, Copy)]
pub struct Pairs<'a, C> {
    pub truth: &'a [C],
    pub pred: &'a [C],
    /// Whether any code may be `NO_CODE`.
    pub has_no_code: bool,
}

/// Variable-length rows: row `i` is `items[ends[i]..ends[i + 1]]`.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    pub ends: &'a [usize],
    pub items: &'a [u32],
}

impl<'a> Lists<'a> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [u32] {
        &self.items[self.ends[row]..self.ends[row + 1]]
    }
}

/// The outcome of one label in a multilabel row, encoded as `4 * code + outcome`.
#[derive(Clone, Copy)]
pub enum LabelOutcome {
    Tp,
    Fn,
    Fp,
    Skipped,
}

impl LabelOutcome {
    /// Row terminators use code 0, which no label has.
    pub const DROPPED: u32 = Self::Tp.with_code(0);
    pub const COUNTED: u32 = Self::Skipped.with_code(0);

    #[inline(always)]
    pub const fn with_code(self, code: u32) -> u32 {
        4 * code + self as u32
    }
}
