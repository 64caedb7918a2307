//! An indicator matrix, dense or in compressed sparse row (CSR) format, read as a column of sets.

use std::ops::Range;

use super::block::Lists;
use super::indicator_values::read_flags;
use super::input::{InputFormat, SourceInput, make_ragged_rows_error};
use super::sets::{SetBlock, SetColumn, SetReader};
use crate::column::{Column, NumberType, Rounding, RowShape, with_slice};
use crate::encode::{LabelPolicy, MAX_CODE_COUNT, Vocabulary};
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::kernel::number::DenseRange;
use crate::kernel::{convert, get_level, search};
use crate::label::Label;
use crate::memory::Scratch;
use crate::{interrupt, threads};

pub struct Indicators {
    /// All entries of a dense matrix, with labels along the last axis, or the stored entries of a
    /// sparse matrix.
    values: Column,
    /// For a sparse matrix, whose `values` are ragged: the column index of each stored entry.
    columns: Option<Column>,
    pub shape: [usize; 2],
    /// The `[absent, present]` values: the first of each kind that occurs in the matrix.
    pub absent_and_present_values: [Option<f64>; 2],
    policy: LabelPolicy,
}

/// Returns the column index that `label` denotes, which must be less than `column_count`.
pub fn find_column_index(label: &Label, column_count: usize) -> Result<usize> {
    match *label {
        Label::Int(column) if (0..column_count as i64).contains(&column) => Ok(column as usize),
        _ => {
            let problem =
                format!("{label} is listed, but the labels of a matrix are column numbers");
            Err(Error::from_kind(
                ErrorKind::Column,
                problem,
                format!("pass column indices from 0 to {}", column_count.max(1) - 1),
            ))
        }
    }
}

impl Indicators {
    pub fn from_input(input: &SourceInput, policy: &LabelPolicy) -> Result<Self> {
        let column = match &input.format {
            InputFormat::Sparse(shape, columns) => {
                return Self::new(input.values.clone(), Some((**columns).clone()), *shape, policy);
            }
            _ => input.values.clone().into_dense()?,
        };
        let (name, shape) = (column.name, column.dimensions().to_vec());
        let values = match shape.len() {
            _ if column.is_ragged() => return Err(make_ragged_rows_error(name)),
            1 => {
                let problem = format!(
                    "{name} is 1-D, but multilabel input (multilabel=True or average='samples') \
                     has several values a row"
                );
                return Err(Error::from_kind(ErrorKind::NotMultilabel, problem, ""));
            }
            2 => column,
            // The labels are the channels of axis 1, and each pixel is a row.
            axis_count => column
                .transpose(&[0].into_iter().chain(2..axis_count).chain([1]).collect::<Vec<_>>())
                .ok_or_else(|| {
                    Error::invalid(
                        format!("{name} has {axis_count} dimensions and is not a numeric array"),
                        "pass it as a numeric array",
                    )
                })?,
        };
        let row_count = values.len / shape[1].max(1);
        Self::new(values, None, [row_count, shape[1]], policy)
    }

    pub fn new(
        values: Column,
        columns: Option<Column>,
        shape: [usize; 2],
        policy: &LabelPolicy,
    ) -> Result<Self> {
        if !(1..MAX_CODE_COUNT).contains(&shape[1]) {
            let problem = format!("{} has {} columns", values.name, shape[1]);
            return Err(Error::invalid(problem, "pass a matrix with 1 to 2**30 - 1 columns"));
        }
        let has_zeros = columns.is_some() && values.len < shape[0].saturating_mul(shape[1]);
        let mut absent_and_present_values = [has_zeros.then_some(0.0), None];
        if values.number_type().is_some_and(NumberType::is_bool) {
            absent_and_present_values = [Some(0.0), Some(1.0)];
        }
        let mut scratch = Scratch::default();
        for block in threads::split_into_blocks(0..values.len, 1024) {
            // Invalid values are reported later, during counting.
            let (true, Ok(block_values)) = (
                absent_and_present_values.contains(&None),
                values.read_floats(block, Rounding::Nearest, &mut scratch),
            ) else {
                break;
            };
            let is_not_ignored =
                |value: &f64| Label::from_float(*value).is_ok_and(|label| !policy.ignores(&label));
            let find_first = |predicate: fn(&f64) -> bool| {
                block_values.iter().copied().filter(predicate).find(is_not_ignored)
            };
            absent_and_present_values[0] = absent_and_present_values[0]
                .or_else(|| find_first(|&value| value == 0.0 || value == -1.0));
            absent_and_present_values[1] =
                absent_and_present_values[1].or_else(|| find_first(|&value| value > 0.0));
            interrupt::check_interrupt()?;
        }
        Ok(Self { values, columns, shape, absent_and_present_values, policy: policy.clone() })
    }

    fn get_indicator_values(&self) -> [f64; 2] {
        [
            self.absent_and_present_values[0].unwrap_or(0.0),
            self.absent_and_present_values[1].unwrap_or(1.0),
        ]
    }
}

impl SetColumn for Indicators {
    fn values(&self) -> &Column {
        &self.values
    }

    fn row_count(&self) -> usize {
        self.shape[0]
    }

    fn width(&self) -> Option<usize> {
        Some(self.shape[1])
    }

    fn make_reader(&self) -> Result<Box<dyn SetReader + '_>> {
        Ok(Box::new(IndicatorReader { matrix: self, buffers: Default::default() }))
    }

    fn as_dense(&self) -> Option<(&Column, [f64; 2])> {
        self.columns.is_none().then(|| (&self.values, self.get_indicator_values()))
    }
}

struct IndicatorReader<'a> {
    matrix: &'a Indicators,
    buffers: [Scratch; 4],
}

impl SetReader for IndicatorReader<'_> {
    fn read(&mut self, rows: Range<usize>, _: &mut Vocabulary) -> Result<SetBlock<'_>> {
        let Self { matrix, buffers: [scratch, flags, ends, codes] } = self;
        let Indicators { values, shape: [_, width], policy, .. } = *matrix;
        let len = rows.len();
        let ends = ends.get_slice_mut(len + 1)?;
        match matrix.columns {
            Some(_) => values.read_offsets(rows.start, scratch, ends)?,
            None => ends.iter_mut().zip(rows.start..).for_each(|(end, row)| *end = row * width),
        }
        let (first, value_count) = (ends[0], ends[len] - ends[0]);
        ends.iter_mut().for_each(|end| *end -= first);
        let (flags, codes) = (
            flags.get_slice_mut::<u8>(value_count + 64)?,
            codes.get_slice_mut::<u32>(value_count + 64)?,
        );
        let has_flagged_codes = read_flags(
            values,
            matrix.get_indicator_values(),
            policy,
            first,
            scratch,
            &mut flags[..value_count],
        );
        if let Some(columns) = &matrix.columns {
            let indices =
                columns.read_numbers(first..first + value_count, Rounding::Nearest, scratch)?;
            let column_range = DenseRange::new(0, *width as u32);
            if with_slice!(indices, indices => {
                convert::encode(get_level(), indices, &column_range, &mut codes[..value_count])
            }) || !matches!(columns.row_shape, RowShape::Flat)
            {
                let entry = codes.iter().position(|&code| code == 0).unwrap_or(0);
                return Err(values.make_element_error(first + entry, ElementError::Corrupt));
            }
        }
        let get_column_index = |index: usize| vec![codes[index - first] as usize - 1];
        let has_flagged_codes = has_flagged_codes.map_err(|error| match matrix.columns {
            Some(_) => error.map_location(|location| {
                (location.within_row, location.in_list) = (get_column_index(location.index), false)
            }),
            None => error,
        })?;
        if matrix.columns.is_none() && !has_flagged_codes {
            search::list_flags(get_level(), flags, *width, ends, codes);
        } else if has_flagged_codes || search::contains(get_level(), &flags[..value_count], 0) {
            let (mut start, mut write_index) = (0, 0);
            for end in &mut ends[1..] {
                for entry in start..*end {
                    let code = if matrix.columns.is_some() {
                        codes[entry]
                    } else {
                        (entry - start) as u32 + 1
                    };
                    codes[write_index] = code | u32::from(flags[entry] & !1) << 24;
                    write_index += usize::from(flags[entry] != 0);
                }
                (start, *end) = (*end, write_index);
            }
        }
        Ok(SetBlock {
            lists: Lists { ends, items: &codes[..ends[len]] },
            null_rows: &[],
            has_flagged_codes,
        })
    }
}
