//! Dictionary encoding of one block of a column, in a vectorized and a scalar pass.
//!
//! ```text
//! out = vectorized lookup of values, with NO_CODE for each unresolved value
//! out[row] = MISSING for each missing row
//! for each row where out[row] == NO_CODE:
//!     out[row] = vocabulary.encode_label(values[row])
//! ```
//!
//! Cost: expected O(1) per row. Only the scalar pass inserts labels into the hash tables.

use std::ops::Range;
use std::sync::Arc;

use super::interner::{EncodeText, StringInterner};
use super::vocabulary::Vocabulary;
use crate::column::{
    Chunk, Column, DictionaryValues, Item, Numbers, Slice, Text, Values, with_slice,
};
use crate::error::{ElementError, Error, Result};
use crate::kernel::number::{DenseRange, Number};
use crate::kernel::{Code, convert, get_level, recode, search};
use crate::label::Label;
use crate::memory::{self, Scratch};

pub struct Encoder<'a> {
    pub column: &'a Column,
    /// Codes of fixed-width strings, whose stored bytes differ from the vocabulary's UTF-8 keys.
    interner: Option<Box<StringInterner>>,
    dictionary: Option<DictionaryCodeCache>,
    value_scratch: Scratch,
    flag_scratch: Scratch,
    code_scratch: Scratch,
}

/// The codes of the dictionary entries used so far. Entry `i` is at `codes[i + 2]`. `codes[0]` is
/// for out-of-range indices, and `codes[1]` is for index -1 (missing).
struct DictionaryCodeCache {
    entries: Arc<DictionaryValues>,
    codes: Vec<u32>,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(column: &'a Column) -> Self {
        let (interner, value_scratch, flag_scratch, code_scratch) = Default::default();
        Self { column, interner, dictionary: None, value_scratch, flag_scratch, code_scratch }
    }

    /// Writes the codes of the rows from `start` to `out`, and returns whether any is `MISSING`.
    /// The codes are valid only if `vocabulary.fits::<C>()` is true afterwards.
    pub fn encode<C: Code>(
        &mut self,
        start: usize,
        vocabulary: &mut Vocabulary,
        out: &mut [C],
    ) -> Result<bool> {
        let mut is_nullable = false;
        self.column.fill(start, out, |chunk, rows, out| {
            let is_integer = matches!(
                &chunk.values,
                Values::Numbers(Numbers::Stored(stored)) if !stored.number_type.is_float()
            );
            is_nullable |= chunk.validity.is_some() || !is_integer;
            self.encode_chunk(chunk, rows, vocabulary, out)
        })?;
        if let Some(empty_string_code) =
            self.column.empty_string_is_missing.then(|| vocabulary.find_text(b"")).flatten()
        {
            recode::replace(get_level(), out, C::truncate(empty_string_code.into()), C::MISSING);
        }
        Ok(is_nullable && search::contains(get_level(), out, C::MISSING))
    }

    /// Returns the error for the first `MISSING` in `codes`, whose first element is row `start`.
    pub fn make_missing_value_error<C: Code>(&self, start: usize, codes: &[C]) -> Error {
        let row = codes.iter().position(|&code| code == C::MISSING).unwrap_or(0);
        self.column.make_element_error(start + row, ElementError::Missing)
    }

    fn encode_chunk<C: Code>(
        &mut self,
        chunk: &Chunk,
        rows: Range<usize>,
        vocabulary: &mut Vocabulary,
        out: &mut [C],
    ) -> Result<()> {
        let Self { interner, dictionary, value_scratch, flag_scratch, code_scratch, .. } = self;
        let validity = match &chunk.validity {
            Some(validity) => Some((
                validity.flags.read_flags(rows.clone(), flag_scratch)?,
                validity.marks_present,
            )),
            None => None,
        };
        let mark_missing = |out: &mut [C]| {
            if let Some((flags, marks_present)) = validity {
                recode::mark_missing(get_level(), flags, marks_present, out);
            }
        };
        match &chunk.values {
            Values::Numbers(numbers) => with_slice!(numbers.read(rows, value_scratch)?, values => {
                encode_numbers(values, vocabulary, &mark_missing, out)
            }),
            Values::Text(text) => {
                out.fill(C::NO_CODE);
                mark_missing(out);
                let start = rows.start;
                if let Text::Padded { .. } = text {
                    let encode_new_string =
                        &mut |bytes: &[u8]| vocabulary.encode_label(text.decode(bytes)?);
                    let interner = interner.get_or_insert_default();
                    return text.visit(EncodeText { start, interner, encode_new_string, out });
                }
                vocabulary.with_interner(|interner, insert_label| {
                    let encode_new_string =
                        &mut |bytes: &[u8]| insert_label(Label::from_utf8(bytes)?);
                    text.visit(EncodeText { start, interner, encode_new_string, out })
                })
            }
            Values::Dictionary(indices, entries) => {
                let cache = match dictionary {
                    Some(cache) if Arc::ptr_eq(&cache.entries, entries) => cache,
                    _ => dictionary.insert(DictionaryCodeCache::new(entries)?),
                };
                let indices = indices.read(rows, value_scratch)?;
                let has_no_code = cache.translate(indices, code_scratch, out)?;
                mark_missing(out);
                if !has_no_code {
                    return Ok(());
                }
                with_slice!(indices, indices => encode_remaining_rows(out, |row| {
                    let index = indices[row].to_integer()
                        .or(indices[row].to_f64().is_nan().then_some(-1));
                    let index = index.ok_or(ElementError::Corrupt)?;
                    cache.encode_entry(index, vocabulary, code_scratch)
                }))
            }
            Values::Objects(objects) => {
                let mut encode_item = |item: Item| match item {
                    Item::Text(bytes) => vocabulary.encode_text(bytes),
                    Item::Other(label) => vocabulary.encode_label(label),
                };
                out.fill(C::NO_CODE);
                mark_missing(out);
                let codes = code_scratch.get_slice_mut::<u32>(out.len())?;
                (codes.iter_mut().zip(&*out)).for_each(|(code, &slot)| *code = slot.into());
                objects.encode(rows.start, &mut encode_item, codes)?;
                (out.iter_mut().zip(codes))
                    .for_each(|(slot, code)| *slot = C::truncate((*code).into()));
                Ok(())
            }
            Values::Decimals(decimals) => {
                out.fill(C::NO_CODE);
                mark_missing(out);
                encode_remaining_rows(out, |row| {
                    vocabulary.encode_label(decimals.read_label(rows.start + row)?)
                })
            }
            Values::Nulls => {
                out.fill(C::MISSING);
                Ok(())
            }
        }
    }
}

fn encode_numbers<T: Number, C: Code>(
    values: &[T],
    vocabulary: &mut Vocabulary,
    mark_missing: &dyn Fn(&mut [C]),
    out: &mut [C],
) -> Result<()> {
    let encode_vectorized = |vocabulary: &Vocabulary, out: &mut [C]| match vocabulary.dense_range()
    {
        DenseRange { len: 0, .. } => vocabulary.find_hashed(values, out),
        range => convert::encode(get_level(), values, range, out),
    };
    let is_vocabulary_empty = vocabulary.code_count() == 1;
    let mut has_no_code = is_vocabulary_empty || encode_vectorized(vocabulary, out);
    if has_no_code && (vocabulary.extend(values)? || is_vocabulary_empty) {
        has_no_code = encode_vectorized(vocabulary, out);
    }
    mark_missing(out);
    if has_no_code { encode_remaining_numbers(values, vocabulary, out) } else { Ok(()) }
}

fn encode_remaining_numbers<T: Number, C: Code>(
    values: &[T],
    vocabulary: &mut Vocabulary,
    out: &mut [C],
) -> Result<()> {
    let mut last_integer = 0;
    encode_remaining_rows(
        out,
        #[inline(always)]
        |row| match values[row].to_integer() {
            Some(value) => {
                last_integer = value;
                vocabulary.encode_integer(value)
            }
            None => vocabulary.encode_label(values[row].to_label()?),
        },
    )?;
    vocabulary.set_outlier(last_integer);
    Ok(())
}

/// Replaces each `NO_CODE` in `out` with `encode_row(row)`.
#[inline(always)]
fn encode_remaining_rows<C: Code>(
    out: &mut [C],
    mut encode_row: impl FnMut(usize) -> Result<u32>,
) -> Result<()> {
    const GROUP_LEN: usize = 64;
    for (start, group) in (0..).step_by(GROUP_LEN).zip(out.chunks_mut(GROUP_LEN)) {
        if group.iter().fold(false, |any, &code| any | (code == C::NO_CODE)) {
            for (row, slot) in (start..).zip(group).filter(|(_, slot)| **slot == C::NO_CODE) {
                *slot =
                    C::truncate(encode_row(row).map_err(|error| error.offset_index(row))?.into());
            }
        }
    }
    Ok(())
}

impl DictionaryCodeCache {
    fn new(entries: &Arc<DictionaryValues>) -> Result<Self> {
        let codes = memory::allocate_zeroed(entries.count() + 2)?;
        Ok(Self { entries: entries.clone(), codes })
    }

    /// Writes the cached code of each of `indices`, and returns whether any row is `NO_CODE`.
    fn translate<C: Code>(
        &self,
        indices: Slice,
        code_scratch: &mut Scratch,
        out: &mut [C],
    ) -> Result<bool> {
        let level = get_level();
        let range = DenseRange::new(-1, u32::try_from(self.codes.len() - 1).unwrap_or(u32::MAX));
        if size_of::<C>() == 1 && self.codes.len() <= 64 && !matches!(indices, Slice::F64(_)) {
            let (mut table, bytes) = ([0; 64], bytemuck::cast_slice_mut::<C, u8>(out));
            (table.iter_mut().zip(&self.codes)).for_each(|(byte, &code)| *byte = code as u8);
            with_slice!(indices, indices => convert::encode(level, indices, &range, bytes));
            return Ok(recode::translate(level, &table, bytes));
        }
        let cache_indices = code_scratch.get_slice_mut::<u32>(out.len())?;
        with_slice!(indices, indices => convert::encode(level, indices, &range, cache_indices));
        for (slot, &cache_index) in out.iter_mut().zip(&*cache_indices) {
            *slot = self
                .codes
                .get(cache_index as usize)
                .map_or(C::MISSING, |&code| C::truncate(code.into()));
        }
        Ok(search::contains(level, out, C::NO_CODE))
    }

    /// Returns the code of dictionary entry `index`, encoding and caching it on first use.
    fn encode_entry(
        &mut self,
        index: i64,
        vocabulary: &mut Vocabulary,
        scratch: &mut Scratch,
    ) -> Result<u32> {
        let cache_index = index.wrapping_add(2) as usize;
        if let Some(&code) = self.codes.get(cache_index).filter(|&&code| code != u32::NO_CODE) {
            return Ok(code);
        }
        let code = vocabulary.encode_label(self.entries.read_label(index, scratch)?)?;
        self.codes[cache_index] = code;
        Ok(code)
    }
}
