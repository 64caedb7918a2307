//! The bidirectional mapping between labels and codes.
//!
//! ```text
//! code 0                          NO_CODE
//! codes 1..=dense_range.len       integers in the dense range: value - dense_range.low + 1
//! later codes                     all other labels, hashed, in order of first occurrence
//! ```
//!
//! Cost: expected O(1) per lookup, plus the length of a string label.

use hashbrown::HashMap;

use super::dense_range;
use super::interner::StringInterner;
use super::ranks::{self, SortedCodes};
use crate::error::{ElementError, Error, Result};
use crate::kernel::number::{DenseRange, Number};
use crate::kernel::{Code, get_level, linear_search, recode};
use crate::label::Label;
use crate::memory;
use crate::strategy::{CodePath, Environment, InputStats, Trace, choose_encoding};

/// The limit at which an index with four counter slots per class still fits in a `u32`.
pub const MAX_CODE_COUNT: usize = 1 << 30;

#[derive(Default)]
pub struct Vocabulary {
    dense_range: DenseRange,
    /// Statistics of the whole input, which limit the length of the dense range.
    stats: InputStats,
    /// The labels outside `dense_range`, in code order.
    hashed_labels: Vec<Label>,
    /// Codes of hashed integers, keyed by their bits: one map for values up to `i64::MAX`, and one
    /// for greater values.
    integer_codes: [HashMap<u64, u32>; 2],
    /// Codes of strings, keyed by their UTF-8 bytes.
    interner: Option<Box<StringInterner>>,
    /// Whether the labels are strings, or `None` if there are no labels yet.
    contains_text: Option<bool>,
    /// The replacement of each code, cached by `merge_ignored_codes`.
    merged_codes: Vec<u32>,
}

impl Vocabulary {
    /// Creates a vocabulary with an initial `dense_range`, which may be empty. The label of a code
    /// never changes.
    pub fn new(dense_range: DenseRange, stats: InputStats) -> Self {
        Self {
            dense_range,
            stats,
            contains_text: (dense_range.len > 0).then_some(false),
            ..Self::default()
        }
    }

    /// Makes it an error to encode a number if `label` is a string, or a string if it is a number.
    pub fn require_kind_of(&mut self, label: &Label) -> Result<()> {
        match self.contains_text == Some(label.is_text()) {
            true => Ok(()),
            false => self.encode_label(label.clone()).map(drop),
        }
    }

    /// Returns whether every code of `other` has the same label in `self`.
    pub fn covers(&self, other: &Self) -> bool {
        let (left, right) = (&self.dense_range, &other.dense_range);
        match other.hashed_labels.is_empty() {
            true => left.low == right.low && left.len >= right.len,
            false => {
                (left.low, left.len) == (right.low, right.len)
                    && self.hashed_labels == other.hashed_labels
            }
        }
    }

    /// Returns whether another thread is likely to have the same codes, which is the case if at
    /// most one label is outside the dense range.
    pub fn has_shareable_codes(&self) -> bool {
        self.hashed_labels.len() <= 1
    }

    /// Returns the greatest code in use plus 1.
    pub fn code_count(&self) -> usize {
        1 + self.dense_range.len as usize + self.hashed_labels.len()
    }

    pub fn dense_range(&self) -> &DenseRange {
        &self.dense_range
    }

    /// Returns whether `C` can represent every code assigned so far.
    pub fn fits<C: Code>(&self) -> bool {
        self.code_count() <= C::MISSING.into() as usize
    }

    /// Creates or extends the dense range to cover `values`, if that is cheap and changes no
    /// existing code. Returns whether the range changed.
    pub fn extend<T: Number>(&mut self, values: &[T]) -> Result<bool> {
        let (previous_range, stats) =
            (self.dense_range, InputStats { label_count: self.code_count(), ..self.stats });
        if self.code_count() == 1 {
            *self = Self::new(dense_range::choose_range(values, stats)?, stats);
        } else if self.hashed_labels.is_empty() && !stats.multilabel {
            self.dense_range = dense_range::extend_range(
                &previous_range,
                values,
                choose_encoding(stats, Environment::current()).max_range_len,
            )
            .unwrap_or(previous_range);
        }
        Ok(self.dense_range != previous_range)
    }

    #[inline(always)]
    pub fn encode_integer(&mut self, value: i64) -> Result<u32> {
        self.find_integer(value).map_or_else(|| self.encode_label(Label::Int(value)), Ok)
    }

    #[inline(always)]
    fn find_integer(&self, value: i64) -> Option<u32> {
        self.dense_range.find_code(value).or_else(|| self.find_bits((value as u64, false)))
    }

    #[inline(always)]
    fn find_bits(&self, (bits, is_large): (u64, bool)) -> Option<u32> {
        self.integer_codes[usize::from(is_large)].get(&bits).copied()
    }

    /// Returns the hashed labels as an array, if `linear_search::find` should be used for them.
    fn get_linear_search_labels(&self) -> Option<[i64; linear_search::MAX_SEARCHED_LABELS]> {
        let plan = choose_encoding(
            InputStats { code_count: self.code_count(), ..self.stats },
            Environment::current(),
        );
        let mut labels =
            plan.use_linear_search.then_some([0; linear_search::MAX_SEARCHED_LABELS])?;
        for (slot, label) in labels.iter_mut().zip(&self.hashed_labels) {
            *slot = label.as_integer().filter(|&value| value != i64::MIN)?;
        }
        Some(labels)
    }

    /// Writes to `out` the code of each of `values` that is a hashed integer, and `NO_CODE` for the
    /// others. Returns whether any is `NO_CODE`. The dense range must be empty.
    #[inline(never)]
    pub fn find_hashed<T: Number, C: Code>(&self, values: &[T], out: &mut [C]) -> bool {
        if let Some(labels) = self.get_linear_search_labels() {
            Trace::record_path(CodePath::LinearSearch);
            return linear_search::find(
                get_level(),
                values,
                &labels[..self.hashed_labels.len()],
                out,
            );
        }
        let mut has_no_code = false;
        for (slot, value) in out.iter_mut().zip(values) {
            let code = value.to_raw_bits().and_then(|bits| self.find_bits(bits));
            *slot = code.map_or(C::NO_CODE, |code| C::truncate(code.into()));
            has_no_code |= code.is_none();
        }
        has_no_code
    }

    /// Makes `value` the dense range's outlier if it is a hashed integer, so that the vectorized
    /// loop encodes its later occurrences.
    pub fn set_outlier(&mut self, value: i64) {
        if let Some(code) = self.find_bits((value as u64, false)) {
            self.dense_range.outlier = (value, code);
        }
    }

    pub fn encode_label(&mut self, label: Label) -> Result<u32> {
        let (bits, is_large) = match &label {
            Label::Int(value) => (*value as u64, false),
            Label::Large(value) => (*value, true),
            Label::Text(text) => return self.encode_text(text.as_bytes()),
            Label::Null => return Ok(u32::MISSING),
        };
        if let Some(code) = self.find(&label) {
            return Ok(code);
        }
        self.integer_codes[usize::from(is_large)].try_reserve(1)?;
        let code = self.insert_label(label)?;
        self.integer_codes[usize::from(is_large)].insert(bits, code);
        Ok(code)
    }

    #[inline(always)]
    pub fn encode_text(&mut self, utf8: &[u8]) -> Result<u32> {
        let cached_code = self.interner.as_mut().and_then(|interner| interner.find_cached(utf8));
        cached_code.map_or_else(|| self.insert_text(utf8), Ok)
    }

    #[cold]
    fn insert_text(&mut self, utf8: &[u8]) -> Result<u32> {
        self.with_interner(|interner, insert_label| {
            interner.intern(utf8, || insert_label(Label::from_utf8(utf8)?))
        })
    }

    /// Calls `callback` with the string interner and a function that inserts a new label and
    /// returns its code.
    #[inline(always)]
    pub(super) fn with_interner<T>(
        &mut self,
        callback: impl FnOnce(&mut StringInterner, &mut dyn FnMut(Label) -> Result<u32>) -> T,
    ) -> T {
        let mut interner = self.interner.take().unwrap_or_default();
        let result = callback(&mut interner, &mut |label| self.insert_label(label));
        self.interner = Some(interner);
        result
    }

    pub fn find(&self, label: &Label) -> Option<u32> {
        match label {
            Label::Null => Some(u32::MISSING),
            Label::Int(value) => self.find_integer(*value),
            Label::Large(value) => self.find_bits((*value, true)),
            Label::Text(text) => self.find_text(text.as_bytes()),
        }
    }

    pub fn find_text(&self, utf8: &[u8]) -> Option<u32> {
        self.interner.as_ref()?.find(utf8)
    }

    /// Assigns the next code to `label`. The caller adds it to the hash table.
    fn insert_label(&mut self, label: Label) -> Result<u32> {
        if *self.contains_text.get_or_insert(label.is_text()) != label.is_text() {
            return Err(ElementError::MixedKinds.into());
        }
        if self.code_count() >= MAX_CODE_COUNT {
            return Err(Error::invalid("more than 2**30 distinct labels cannot be counted", ""));
        }
        memory::check_free_memory_periodically(self.hashed_labels.len())?;
        memory::push(&mut self.hashed_labels, label)?;
        Ok(self.code_count() as u32 - 1)
    }

    /// Returns the label of `code`. `NO_CODE` is the group of missing keys, `Label::Null`.
    #[inline(always)]
    pub fn get_label(&self, code: u32) -> Label {
        match code.checked_sub(1) {
            None => Label::Null,
            Some(offset) if offset < self.dense_range.len => {
                Label::Int(self.dense_range.low + i64::from(offset))
            }
            Some(offset) => self.hashed_labels[(offset - self.dense_range.len) as usize].clone(),
        }
    }

    /// Returns the sorted labels of `codes`, which must be ascending, and `codes` in label order.
    #[inline(always)]
    pub fn sort_codes(&self, mut codes: Vec<u32>) -> Result<SortedCodes> {
        let DenseRange { low, len, .. } = self.dense_range;
        if codes.first() == Some(&0) {
            codes.rotate_left(1); // the missing key sorts last
        } else if codes.last() <= Some(&len) {
            let to_label = |&code| Label::Int(low + i64::from(code - 1));
            return Ok((memory::collect(codes.iter().map(to_label))?, codes));
        }
        ranks::sort_by_label(
            memory::collect(codes.iter().map(|&code| self.get_label(code)))?,
            codes,
        )
    }

    /// Replaces the codes of all `labels`, which must be sorted, with a single code in `columns`.
    /// Returns that code, or `NO_CODE` if the vocabulary has none of `labels`.
    pub fn merge_ignored_codes<C: Code>(
        &mut self,
        labels: &[Label],
        columns: &mut [&mut [C]],
    ) -> Result<C> {
        // For few labels, one vectorized pass per label is faster than one lookup per row.
        if labels.len() <= 8 {
            let mut codes = labels
                .iter()
                .filter_map(|label| self.find(label))
                .map(|code| C::truncate(code.into()));
            let merged_code = codes.next().unwrap_or(C::NO_CODE);
            for code in codes {
                columns
                    .iter_mut()
                    .for_each(|column| recode::replace(get_level(), column, code, merged_code));
            }
            return Ok(merged_code);
        }
        // No label has code 0, so `merged_codes[0]` stores the code shared by all `labels`.
        for code in self.merged_codes.len() as u32..self.code_count() as u32 {
            let is_ignored = labels.binary_search(&self.get_label(code)).is_ok();
            if is_ignored && self.merged_codes[0] == 0 {
                self.merged_codes[0] = code;
            }
            let merged_code = if is_ignored { self.merged_codes[0] } else { code };
            memory::push(&mut self.merged_codes, merged_code)?;
        }
        for code in columns.iter_mut().flat_map(|column| &mut **column) {
            *code = self
                .merged_codes
                .get((*code).into() as usize)
                .map_or(*code, |&merged_code| C::truncate(merged_code.into()));
        }
        Ok(C::truncate(self.merged_codes[0].into()))
    }
}
