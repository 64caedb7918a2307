//! A copy of a column with fixed-width values, from which rows can be gathered and compared.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::hash_join::NO_ROW;
use crate::column::{
    Chunk, Column, DictionaryValues, NumberType, Numbers, Rounding, RowShape, StoredNumbers,
    Strided, Values, make_list_shape, make_validity, store_indices,
};
use crate::encode::{Encoder, Vocabulary, dense_range};
use crate::error::Result;
use crate::kernel::{Code, get_level, recode};
use crate::label::Label;
use crate::memory::{self, Scratch};
use crate::strategy::InputStats;
use crate::{interrupt, threads};

enum PackedValues {
    /// Each value's index in the dictionary. The index of a missing value is 0.
    Codes(Vec<u32>, Arc<DictionaryValues>),
    /// A missing value is NaN. Single precision is kept because it decides how thresholds round.
    F32(Vec<f32>),
    F64(Vec<f64>),
}

pub struct PackedColumn {
    values: PackedValues,
    /// If the rows are lists: the offset of each row and of the end, and the null rows, sorted.
    lists: Option<(Vec<usize>, Vec<usize>)>,
    row_count: usize,
}

/// Returns the code of each value of `column`, and the label of each code. Code 0 is missing, and
/// the label of an unused code is null.
fn encode_labels(column: &Column) -> Result<(Vec<u32>, Vec<Label>)> {
    let stats = InputStats { row_count: column.len, ..InputStats::default() };
    let mut vocabulary = Vocabulary::new(dense_range::sample_range(&[column], stats)?, stats);
    let mut encoder = Encoder::new(column);
    let mut codes = memory::allocate_zeroed::<u32>(column.len)?;
    let mut is_used = Vec::new();
    for rows in threads::split_into_blocks(0..column.len, interrupt::STEPS_PER_CHECK) {
        interrupt::check_interrupt()?;
        let block_codes = &mut codes[rows.clone()];
        if encoder.encode(rows.start, &mut vocabulary, block_codes)? {
            recode::replace(get_level(), block_codes, u32::MISSING, 0);
        }
        is_used.try_reserve(vocabulary.code_count() - is_used.len())?;
        is_used.resize(vocabulary.code_count(), false);
        block_codes.iter().for_each(|&code| is_used[code as usize] = true);
    }
    let get_label = |code| {
        if is_used.get(code as usize) == Some(&true) {
            vocabulary.get_label(code)
        } else {
            Label::Null
        }
    };
    Ok((codes, memory::collect((0..vocabulary.code_count() as u32).map(get_label))?))
}

fn read_floats<T>(column: &Column, convert: impl Fn(f64) -> T) -> Result<Vec<T>> {
    let (mut floats, mut scratch) =
        (memory::allocate_with_capacity(column.len)?, Scratch::default());
    for rows in threads::split_into_blocks(0..column.len, interrupt::STEPS_PER_CHECK) {
        interrupt::check_interrupt()?;
        floats.extend(
            column
                .read_floats(rows, Rounding::Down, &mut scratch)?
                .iter()
                .map(|&value| convert(value)),
        );
    }
    Ok(floats)
}

impl PackedColumn {
    /// Copies `column`, as labels or else as numbers. A row with several axes is flattened.
    pub fn new(column: &Column, has_labels: bool) -> Result<Self> {
        let is_f32 = |chunk: &Chunk| match &chunk.values {
            Values::Numbers(numbers) => numbers.number_type() == NumberType::F32,
            values => matches!(values, Values::Nulls),
        };
        let values = if has_labels {
            let (codes, labels) = encode_labels(column)?;
            PackedValues::Codes(
                codes,
                DictionaryValues::from_labels(memory::collect(labels.into_iter().map(Ok))?)?,
            )
        } else if column.chunks.iter().all(is_f32) {
            PackedValues::F32(read_floats(column, |value| value as f32)?)
        } else {
            PackedValues::F64(read_floats(column, |value| value)?)
        };
        let (row_count, mut lists) = (column.row_count(), None);
        if !matches!(column.row_shape, RowShape::Flat) {
            let (mut offsets, mut null_rows) =
                (memory::allocate_zeroed(row_count + 1)?, Vec::new());
            column.read_offsets(0, &mut Scratch::default(), &mut offsets)?;
            column.find_null_rows(0..row_count, &mut Scratch::default(), &mut null_rows)?;
            lists = Some((offsets, null_rows));
        }
        Ok(Self { values, lists, row_count })
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the indices of the values of `row`, or `None` if it is absent or a null list.
    #[inline(always)]
    fn get_value_range(&self, row: u32) -> Option<Range<usize>> {
        let row = Some(row as usize).filter(|&row| row < self.row_count)?;
        match &self.lists {
            None => Some(row..row + 1),
            Some((offsets, null_rows)) => {
                null_rows.binary_search(&row).is_err().then(|| offsets[row]..offsets[row + 1])
            }
        }
    }

    /// Returns whether two rows have equal values. With `ignores_order`, lists of labels are sets.
    pub fn are_rows_equal(&self, rows: [u32; 2], ignores_order: bool) -> bool {
        let [Some(left), Some(right)] = rows.map(|row| self.get_value_range(row)) else {
            return self.get_value_range(rows[0]) == self.get_value_range(rows[1]);
        };
        fn are_floats_equal<T: Copy + Into<f64>>(left: &[T], right: &[T]) -> bool {
            let to_key = |&value: &T| Some(value.into()).filter(|value: &f64| !value.is_nan());
            left.iter().map(to_key).eq(right.iter().map(to_key))
        }
        match &self.values {
            PackedValues::Codes(codes, _) if ignores_order => {
                let [mut left, mut right] = [left, right].map(|range| codes[range].to_vec());
                left.sort_unstable();
                right.sort_unstable();
                left == right
            }
            PackedValues::Codes(codes, _) => codes[left] == codes[right],
            PackedValues::F32(values) => are_floats_equal(&values[left], &values[right]),
            PackedValues::F64(values) => are_floats_equal(&values[left], &values[right]),
        }
    }

    /// Returns the column of `rows`. `NO_ROW` gives a null list, a missing label or `fill_value`.
    pub fn gather(&self, rows: &[u32], fill_value: f64) -> Result<Column> {
        let chunk = match &self.values {
            PackedValues::Codes(codes, dictionary) => {
                let codes = self.gather_values(codes, rows, 0)?;
                Chunk::new(
                    codes.len(),
                    Values::Dictionary(store_indices(codes), dictionary.clone()),
                    None,
                )
            }
            PackedValues::F32(values) => {
                self.gather_floats(values, NumberType::F32, rows, fill_value as f32)?
            }
            PackedValues::F64(values) => {
                self.gather_floats(values, NumberType::F64, rows, fill_value)?
            }
        };
        if self.lists.is_none() {
            return Ok(Column::new(vec![chunk], RowShape::Flat));
        }
        let mut offsets = memory::allocate_zeroed::<i64>(rows.len() + 1)?;
        let mut validity = memory::allocate_zeroed::<u8>(rows.len())?;
        for (index, range) in rows.iter().map(|&row| self.get_value_range(row)).enumerate() {
            validity[index] = range.is_some().into();
            offsets[index + 1] = offsets[index] + range.map_or(0, |range| range.len() as i64);
        }
        Ok(Column::new(vec![chunk], make_list_shape(offsets, validity)))
    }

    fn gather_floats<T: Pod + Send + Sync + Into<f64>>(
        &self,
        values: &[T],
        number_type: NumberType,
        rows: &[u32],
        fill_value: T,
    ) -> Result<Chunk> {
        let floats = self.gather_values(values, rows, fill_value)?;
        let is_present = |&value: &T| !value.into().is_nan();
        let validity = match floats.iter().all(is_present) {
            true => None,
            false => {
                make_validity(memory::collect(floats.iter().map(|value| is_present(value).into()))?)
            }
        };
        let len = floats.len();
        let numbers = Numbers::Stored(StoredNumbers::new(number_type, Strided::from_vec(floats)));
        Ok(Chunk::new(len, Values::Numbers(numbers), validity))
    }

    fn gather_values<T: Copy>(&self, values: &[T], rows: &[u32], fill_value: T) -> Result<Vec<T>> {
        if self.lists.is_none() {
            const { assert!(NO_ROW == u32::MAX, "it must be past every row") };
            return memory::collect(
                rows.iter().map(|&row| values.get(row as usize).copied().unwrap_or(fill_value)),
            );
        }
        let mut gathered = Vec::new();
        for (index, range) in rows.iter().filter_map(|&row| self.get_value_range(row)).enumerate() {
            interrupt::check_interrupt_periodically(index)?;
            gathered.try_reserve(range.len())?;
            gathered.extend_from_slice(&values[range]);
        }
        Ok(gathered)
    }
}
