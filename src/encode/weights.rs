//! Reads and validates a block of sample weights or frequencies.

use std::ops::Range;

use crate::column::{Column, Rounding};
use crate::error::{Argument, ElementError, Error, ErrorKind, Result};
use crate::kernel::counter::Counter;
use crate::kernel::{convert, get_level};
use crate::memory::Scratch;

pub struct Weights<'a> {
    column: Option<&'a Column>,
    scratch: Scratch,
}

impl<'a> Weights<'a> {
    pub fn new(column: Option<&'a Column>) -> Self {
        Self { column, scratch: Scratch::default() }
    }

    /// Returns the weights of `rows` as `A::Weight`, and whether any may be negative. If
    /// `should_validate` is false, the caller must detect negative and non-finite sample weights.
    pub fn read<A: Counter>(
        &mut self,
        rows: Range<usize>,
        should_validate: bool,
    ) -> Result<(&[A::Weight], bool)> {
        let Some(column) = self.column else {
            return Ok((bytemuck::cast_slice(&[(); usize::MAX][..rows.len()]), false));
        };
        let start = rows.start;
        let weights = column.read_floats(rows, Rounding::Nearest, &mut self.scratch)?;
        let has_negative_weights =
            should_validate && !convert::are_all_non_negative_finite(get_level(), weights);
        let invalid_row = match column.name {
            Argument::Frequency => weights.iter().position(|&weight| !is_valid_frequency(weight)),
            _ => weights
                .iter()
                .take_while(|_| has_negative_weights)
                .position(|weight| !weight.is_finite()),
        };
        invalid_row.map_or(Ok((bytemuck::cast_slice(weights), has_negative_weights)), |row| {
            Err(make_weight_error(column, start + row, weights[row]))
        })
    }
}

fn is_valid_frequency(value: f64) -> bool {
    (0.0..2f64.powi(53)).contains(&value) && value as i64 as f64 == value
}

fn make_weight_error(column: &Column, index: usize, weight: f64) -> Error {
    let name = column.name;
    let (problem, remedy) = match name {
        _ if weight.is_nan() && column.is_null(index) => {
            ("is missing".into(), "fill it in, or drop the row")
        }
        Argument::Frequency => (
            format!("is {weight}"),
            "expected whole numbers from 0 to 2**53 - 1; pass other numbers as sample_weight",
        ),
        // These messages match scikit-learn's, because programs match on their text.
        _ if weight.is_nan() => return Error::invalid(format!("Input {name} contains NaN."), ""),
        _ => {
            let problem = "contains infinity or a value too large for dtype('float64').";
            return Error::invalid(format!("Input {name} {problem}"), "");
        }
    };
    column.make_element_error(index, ElementError::other(ErrorKind::Weight, problem, remedy))
}
