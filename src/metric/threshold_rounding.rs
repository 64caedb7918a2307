//! Lowering a threshold so that float32 and float16 scores still reach it after they are printed.
//!
//! The float32 nearest to 0.8 is 0.800000011920929. A text file stores it as `0.8`, which is parsed
//! as a smaller float64. The threshold is therefore the lowest decimal that denotes its score. That
//! decimal is above every lower score of the same format, and above their decimals.

use crate::column::{Column, NumberType, Rounding, Values};
use crate::error::Result;
use crate::memory::Scratch;
use crate::{interrupt, threads};

/// The significant digits that identify any float64.
const MAX_DIGIT_COUNT: usize = 17;
const BLOCK_LEN: usize = 4096;

#[derive(Clone, Copy)]
enum FloatFormat {
    Float16,
    Float32,
}

impl FloatFormat {
    /// Returns the nearest value that has the precision of this format.
    #[inline]
    fn round(self, value: f64) -> f64 {
        match self {
            Self::Float32 => f64::from(value as f32),
            Self::Float16 => {
                // float16 has 10 fraction bits, and is subnormal below the exponent -14.
                let biased_exponent = (value.abs().to_bits() >> 52).max(1023 - 14);
                let spacing = f64::from_bits((biased_exponent - 10) << 52);
                (value / spacing).round_ties_even() * spacing
            }
        }
    }

    #[inline]
    fn represents(self, value: f64) -> bool {
        self.round(value) == value || value.is_nan()
    }

    /// Returns whether the type or else the values of `scores` have the precision of this format.
    fn represents_column(self, scores: &Column) -> Result<bool> {
        let is_narrow_type = |values: &Values| match values {
            Values::Numbers(numbers) => matches!(
                (numbers.number_type(), self),
                (NumberType::F16, _) | (NumberType::BF16 | NumberType::F32, Self::Float32)
            ),
            _ => false,
        };
        if scores.chunks.iter().all(|chunk| is_narrow_type(&chunk.values)) {
            return Ok(true);
        }
        let mut scratch = Scratch::default();
        for rows in threads::split_into_blocks(0..scores.len, BLOCK_LEN) {
            interrupt::check_interrupt()?;
            let block = scores.read_floats(rows, Rounding::Down, &mut scratch)?;
            if !block.iter().all(|&score| self.represents(score)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the lowest rounding of `score`, to any number of digits, that denotes `score`.
    fn find_lowest_decimal(self, score: f64) -> f64 {
        (0..MAX_DIGIT_COUNT)
            .filter_map(|precision| format!("{score:.precision$e}").parse().ok())
            .filter(|&decimal| self.round(decimal) == score)
            .fold(score, f64::min)
    }
}

/// Returns the threshold for `score`, one of all the distinct or repeated `scores`.
pub fn lower_among_scores(score: f64, scores: impl Iterator<Item = f64> + Clone) -> Result<f64> {
    lower_threshold(score, |format| Ok(scores.clone().all(|other| format.represents(other))))
}

/// Same as `lower_among_scores`, for a column of `scores`.
pub fn lower_in_column(score: f64, scores: &Column) -> Result<f64> {
    lower_threshold(score, |format| format.represents_column(scores))
}

fn lower_threshold(
    score: f64,
    represents_all_scores: impl Fn(FloatFormat) -> Result<bool>,
) -> Result<f64> {
    // A whole number may be an integer score, which is printed exactly.
    if score.trunc() == score {
        return Ok(score);
    }
    for format in [FloatFormat::Float16, FloatFormat::Float32] {
        if format.represents(score)
            && let decimal = format.find_lowest_decimal(score)
            && decimal < score
            && represents_all_scores(format)?
        {
            return Ok(decimal);
        }
    }
    Ok(score)
}
