//! Detection of a one-hot truth array, which must not be scored as a mask.

use crate::column::{Column, Rounding};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Scratch;
use crate::threads;

/// Returns an error if `truth` is one-hot along axis 1 or the last axis. Scored element by element,
/// it would have only the classes 0 and 1.
pub fn reject_one_hot(truth: &Column) -> Result<()> {
    for axis in [1, truth.dimensions().len() - 1] {
        if is_one_hot(truth, axis).unwrap_or(false) {
            return Err(Error::from_kind(
                ErrorKind::Ambiguous,
                format!("y_true is one-hot along axis {axis}, which is ambiguous"),
                format!(
                    "wrap both sides in fbeta.argmax(..., axis={axis}) to score its \
                     classes, or pass \
                     multilabel=True to score the channels of axis 1, or multilabel=False to \
                     compare the zeros and ones element by element"
                ),
            ));
        }
    }
    Ok(())
}

/// Returns whether `array` is one-hot along `axis`. Exits at the first block of pixels that is not,
/// which for a class mask is the first block.
fn is_one_hot(array: &Column, axis: usize) -> Result<bool> {
    let channel_count = array.dimensions()[axis];
    let pixel_count = array.dimensions()[axis + 1..].iter().product::<usize>();
    let (mut scratch, mut sums) = (Scratch::default(), [0.0; 256]);
    if channel_count < 2 || array.len == 0 {
        return Ok(false);
    }
    for image_start in (0..array.len).step_by(channel_count * pixel_count) {
        for block in threads::split_into_blocks(image_start..image_start + pixel_count, sums.len())
        {
            sums.fill(0.0);
            for start in (0..channel_count).map(|channel| block.start + channel * pixel_count) {
                let values = array.read_floats(
                    start..start + block.len(),
                    Rounding::Nearest,
                    &mut scratch,
                )?;
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum += value;
                    if (value != 0.0 && value != 1.0) || *sum > 1.0 {
                        return Ok(false);
                    }
                }
            }
            if sums[..block.len()].contains(&0.0) {
                return Ok(false);
            }
            crate::interrupt::check_interrupt()?;
        }
    }
    Ok(true)
}
