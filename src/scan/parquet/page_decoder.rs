//! Decoding plain and dictionary-encoded pages to column chunks, without expanding dictionaries.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result as ParquetResult;

use super::hybrid_decoder::{decode_hybrid, is_single_run};
use super::page_source::{CheckedPages, make_parquet_error};
use crate::column::{
    Chunk, Column, DictionaryValues, IndexType, NumberType, Numbers, RowShape, StoredNumbers,
    Strided, Text, Values, make_list_shape, make_validity, store_indices,
};
use crate::memory;

#[derive(Clone, Copy)]
pub enum ValueType {
    /// Numbers of 4 or 8 bytes.
    Number {
        number_type: NumberType,
        byte_count: usize,
    },
    String,
}

/// The type and the definition levels of one leaf of the schema.
#[derive(Clone, Copy)]
pub struct LeafLayout {
    pub value_type: ValueType,
    /// The definition level of a value that is not null.
    pub value_level: u8,
    /// For a list, the definition level of an empty list. Lower levels are null lists.
    pub empty_list_level: Option<u8>,
}

pub struct PageDecoder {
    pages: CheckedPages,
    layout: LeafLayout,
    dictionary: Option<Dictionary>,
    /// The decoded values that have not been returned yet, and their number.
    chunks: Vec<Chunk>,
    value_count: usize,
    /// For a list: where each of these rows starts among the values, and whether it is not null.
    list_starts: Vec<i64>,
    list_validity: Vec<u8>,
}

struct Dictionary {
    entries: Arc<DictionaryValues>,
    page: Bytes,
}

/// The three sections of a data page.
struct DataPage {
    repetition_levels: Bytes,
    definition_levels: Bytes,
    values: Bytes,
}

impl PageDecoder {
    pub fn new(pages: CheckedPages, layout: LeafLayout) -> Self {
        let (chunks, list_starts, list_validity) = Default::default();
        Self { pages, layout, dictionary: None, chunks, value_count: 0, list_starts, list_validity }
    }

    /// Returns the next `row_count` rows, or fewer at the end of the column chunk.
    pub fn read_rows(&mut self, row_count: usize) -> ParquetResult<Column> {
        let is_list = self.layout.empty_list_level.is_some();
        // A list may continue on the next page, so it is complete only once another has started.
        while (if is_list {
            self.list_starts.len() <= row_count
        } else {
            self.value_count < row_count
        }) && let Some(page) = self.pages.get_next_page()?
        {
            self.decode_page(&page)?;
        }
        let taken_values = match is_list {
            true => {
                self.list_starts.get(row_count).map_or(self.value_count, |&start| start as usize)
            }
            false => row_count.min(self.value_count),
        };
        let (pending, mut chunks) =
            (Column::new(std::mem::take(&mut self.chunks), RowShape::Flat), Vec::new());
        pending.slice_into(0..taken_values, &mut chunks)?;
        pending.slice_into(taken_values..self.value_count, &mut self.chunks)?;
        self.value_count -= taken_values;
        if !is_list {
            return Ok(Column::new(chunks, RowShape::Flat));
        }
        let row_count = row_count.min(self.list_starts.len());
        let mut offsets = memory::allocate_with_capacity(row_count + 1)?;
        offsets.extend(self.list_starts.drain(..row_count).chain([taken_values as i64]));
        self.list_starts.iter_mut().for_each(|start| *start -= taken_values as i64);
        let validity = memory::collect(self.list_validity.drain(..row_count))?;
        Ok(Column::new(chunks, make_list_shape(offsets, validity)))
    }

    fn decode_page(&mut self, page: &Page) -> ParquetResult<()> {
        let level_count = page.num_values() as usize;
        if let Page::DictionaryPage { buf, .. } = page {
            let chunks = vec![Chunk::new(level_count, self.decode_plain(buf, level_count)?, None)];
            let entries = Arc::new(DictionaryValues { chunks, parsed: Vec::new() });
            self.dictionary = Some(Dictionary { entries, page: buf.clone() });
            return Ok(());
        }
        let sections = self.split_data_page(page)?;
        let LeafLayout { value_level, empty_list_level, .. } = self.layout;
        let is_dense = value_level == 0
            || is_single_run(&sections.definition_levels, value_level, level_count);
        let level_bits = (u8::BITS - value_level.leading_zeros()) as usize;
        let mut levels = match is_dense {
            true => Vec::new(),
            false => decode_hybrid::<u8>(&sections.definition_levels, level_bits, level_count)?,
        };
        if let Some(empty_list_level) = empty_list_level {
            let repetitions = decode_hybrid::<u8>(&sections.repetition_levels, 1, level_count)?;
            self.append_lists(&repetitions, &levels, empty_list_level)?;
            levels.retain(|&level| level > empty_list_level);
        }
        let slot_count = if is_dense { level_count } else { levels.len() };
        levels.iter_mut().for_each(|level| *level = u8::from(*level == value_level));
        let validity = levels;
        let null_count = validity.iter().filter(|&&is_valid| is_valid == 0).count();
        let validity = if null_count == 0 { Vec::new() } else { validity };
        let values = match page.encoding() {
            _ if null_count == slot_count => Values::Nulls,
            Encoding::PLAIN => {
                self.decode_plain_page(&sections.values, slot_count - null_count, &validity)?
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                self.decode_dictionary_page(&sections.values, slot_count - null_count, &validity)?
            }
            _ => {
                return Err(make_parquet_error(
                    "a page has an encoding that the footer does not list",
                ));
            }
        };
        self.value_count += slot_count;
        Ok(memory::push(&mut self.chunks, Chunk::new(slot_count, values, make_validity(validity)))?)
    }

    fn split_data_page(&self, page: &Page) -> ParquetResult<DataPage> {
        let mut values = page.buffer().clone();
        let mut take_section = |is_present: bool, len: Option<u32>| {
            let truncated = || make_parquet_error("the levels of a page are truncated");
            // A version 1 page has the length before each section that is present.
            let len = match len {
                None if is_present => {
                    bytes::Buf::try_get_u32_le(&mut values).map_err(|_| truncated())?
                }
                len => len.unwrap_or(0),
            } as usize;
            (len <= values.len()).then(|| values.split_to(len)).ok_or_else(truncated)
        };
        let (has_repetitions, has_definitions) =
            (self.layout.empty_list_level.is_some(), self.layout.value_level > 0);
        let lens = match *page {
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                [Some(rep_levels_byte_len), Some(def_levels_byte_len)]
            }
            Page::DataPage { def_level_encoding, .. }
                if !has_definitions || def_level_encoding == Encoding::RLE =>
            {
                [None; 2]
            }
            _ => return Err(make_parquet_error("levels are not RLE-encoded")),
        };
        let repetition_levels = take_section(has_repetitions, lens[0])?;
        let definition_levels = take_section(has_definitions, lens[1])?;
        Ok(DataPage { repetition_levels, definition_levels, values })
    }

    /// Appends the rows that start in a page. `definitions` is empty if no value is null.
    fn append_lists(
        &mut self,
        repetitions: &[u8],
        definitions: &[u8],
        empty_list_level: u8,
    ) -> ParquetResult<()> {
        if self.list_starts.is_empty() && repetitions.first().is_some_and(|&level| level != 0) {
            return Err(make_parquet_error("a column starts in the middle of a list"));
        }
        let max_row_count = repetitions.iter().filter(|&&level| level == 0).count();
        self.list_starts.try_reserve(max_row_count).map_err(crate::error::Error::from)?;
        self.list_validity.try_reserve(max_row_count).map_err(crate::error::Error::from)?;
        // A null or empty list has a level but no value.
        let mut valueless_count = 0;
        for (chunk_index, chunk) in repetitions.chunks(64).enumerate() {
            let mut row_bits = crate::kernel::search::find_zero_bytes(chunk);
            while row_bits != 0 {
                let index = 64 * chunk_index + row_bits.trailing_zeros() as usize;
                let level = definitions.get(index).copied().unwrap_or(u8::MAX);
                self.list_starts.push((self.value_count + index - valueless_count) as i64);
                self.list_validity.push(u8::from(level >= empty_list_level));
                valueless_count += usize::from(level <= empty_list_level);
                row_bits &= row_bits - 1;
            }
        }
        if valueless_count != definitions.iter().filter(|&&level| level <= empty_list_level).count()
        {
            return Err(make_parquet_error("an empty list has several items"));
        }
        Ok(())
    }

    fn decode_plain(&self, bytes: &Bytes, value_count: usize) -> ParquetResult<Values> {
        let truncated = || make_parquet_error("the values of a page are truncated");
        if let ValueType::Number { number_type, byte_count } = self.layout.value_type {
            let items = Strided::from_bytes(bytes.clone(), byte_count, value_count)
                .ok_or_else(truncated)?;
            return Ok(Values::Numbers(Numbers::Stored(StoredNumbers::new(number_type, items))));
        }
        let (mut rest, mut data) = (&bytes[..], memory::allocate_with_capacity(bytes.len())?);
        let mut offsets = memory::allocate_with_capacity(1 + value_count.min(bytes.len()))?;
        offsets.push(0u32);
        for _ in 0..value_count {
            let (len, after_len) = rest.split_first_chunk().ok_or_else(truncated)?;
            rest = after_len;
            data.extend_from_slice(
                rest.split_off(..u32::from_le_bytes(*len) as usize).ok_or_else(truncated)?,
            );
            offsets.push(data.len() as u32);
        }
        let (offsets, data) = (Strided::from_vec(offsets), Strided::from_vec(data));
        Ok(Values::Text(Text::Offsets { offsets, is_large: false, data }))
    }

    /// A page stores only the values that are not null, so with nulls it becomes a dictionary.
    fn decode_plain_page(
        &self,
        bytes: &Bytes,
        value_count: usize,
        validity: &[u8],
    ) -> ParquetResult<Values> {
        let values = self.decode_plain(bytes, value_count)?;
        if validity.is_empty() {
            return Ok(values);
        }
        let chunks = vec![Chunk::new(value_count, values, None)];
        let entries = Arc::new(DictionaryValues { chunks, parsed: Vec::new() });
        self.look_up(
            memory::collect(0..value_count as u32)?,
            validity,
            &Dictionary { entries, page: bytes.clone() },
        )
    }

    fn decode_dictionary_page(
        &self,
        bytes: &[u8],
        value_count: usize,
        validity: &[u8],
    ) -> ParquetResult<Values> {
        let dictionary = self
            .dictionary
            .as_ref()
            .ok_or_else(|| make_parquet_error("the dictionary page is missing"))?;
        match bytes.split_first().map(|(&bit_width, runs)| (usize::from(bit_width), runs)) {
            Some((bits @ 0..=8, runs)) => {
                self.look_up(decode_hybrid::<u8>(runs, bits, value_count)?, validity, dictionary)
            }
            Some((bits @ 9..=16, runs)) => {
                self.look_up(decode_hybrid::<u16>(runs, bits, value_count)?, validity, dictionary)
            }
            Some((bits @ 17..=32, runs)) => {
                self.look_up(decode_hybrid::<u32>(runs, bits, value_count)?, validity, dictionary)
            }
            _ => Err(make_parquet_error("dictionary indices have an invalid bit width")),
        }
    }

    /// Returns the `dictionary` entries at `indices`, which skip the nulls of `validity`.
    fn look_up<I: IndexType + Into<u32> + Ord>(
        &self,
        mut indices: Vec<I>,
        validity: &[u8],
        dictionary: &Dictionary,
    ) -> ParquetResult<Values> {
        let max_index = indices.iter().fold(I::zeroed(), |max, &index| max.max(index));
        if max_index.into() as usize >= dictionary.entries.count() {
            return Err(make_parquet_error("a dictionary index is out of range"));
        }
        if !validity.is_empty() {
            let mut next = 0;
            indices = memory::collect(validity.iter().map(|&is_valid| {
                let index = indices[next.min(indices.len() - 1)];
                next += usize::from(is_valid);
                index
            }))?;
        }
        // Floats are scores or weights, which the kernels read as stored numbers.
        let (number_type, items) = match self.layout.value_type {
            ValueType::Number { number_type: NumberType::F32, .. } => {
                (NumberType::F32, gather::<I, 4>(&indices, &dictionary.page)?)
            }
            ValueType::Number { number_type: NumberType::F64, .. } => {
                (NumberType::F64, gather::<I, 8>(&indices, &dictionary.page)?)
            }
            _ => return Ok(Values::Dictionary(store_indices(indices), dictionary.entries.clone())),
        };
        Ok(Values::Numbers(Numbers::Stored(StoredNumbers::new(number_type, items))))
    }
}

/// Returns the items of `SIZE` bytes that are at `indices` of `page`.
fn gather<I: IndexType + Into<u32>, const SIZE: usize>(
    indices: &[I],
    page: &[u8],
) -> ParquetResult<Strided> {
    let entries = page.as_chunks::<SIZE>().0;
    Ok(Strided::from_vec(memory::collect(
        indices.iter().map(|&index| entries[index.into() as usize]),
    )?))
}
