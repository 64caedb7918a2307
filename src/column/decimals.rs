//! Fixed-point decimals: a signed integer of 4 to 32 bytes, divided by `10^scale`.

use super::strided::Strided;
use crate::error::{ElementError, Result};
use crate::label::Label;

#[derive(Clone)]
pub struct Decimals {
    pub items: Strided,
    pub scale: i32,
}

impl Decimals {
    /// Returns `(low, high)` such that the unscaled integer at `row` is `high * 2^128 + low`.
    fn read_unscaled(&self, row: usize) -> (i128, i128) {
        let item = self.items.item(row);
        let mut bytes = [if item[item.len() - 1] >= 0x80 { 0xff } else { 0 }; 32];
        bytes[..item.len()].copy_from_slice(item);
        let [low, high] = bytemuck::pod_read_unaligned::<[i128; 2]>(&bytes);
        (low, high.saturating_add((low < 0).into()))
    }

    /// Returns the float nearest to the value at `row`, and whether it is known to be exact.
    pub fn read_float(&self, row: usize) -> (f64, bool) {
        let ((mut unscaled, high), mut scale) = (self.read_unscaled(row), self.scale);
        if high != 0 {
            return ((high as f64 * 2f64.powi(128) + unscaled as f64) / 10f64.powi(scale), false);
        }
        // A single division is correctly rounded if both operands are exactly representable.
        let has_exact_operands =
            |unscaled: i128, scale| unscaled.unsigned_abs() <= 1 << 53 && (0..=22).contains(&scale);
        while !has_exact_operands(unscaled, scale) && scale > 0 && unscaled % 10 == 0 {
            (unscaled, scale) = (unscaled / 10, scale - 1);
        }
        if !has_exact_operands(unscaled, scale) {
            return (format!("{unscaled}e{}", -scale).parse().unwrap_or(f64::NAN), false);
        }
        let (unscaled, power) = (unscaled as f64, 10f64.powi(scale));
        (unscaled / power, (unscaled / power).mul_add(power, -unscaled) == 0.0)
    }

    pub fn read_label(&self, row: usize) -> Result<Label> {
        let (low, high) = self.read_unscaled(row);
        let power = 10i128.checked_pow(self.scale.unsigned_abs());
        match power.filter(|_| high == 0).ok_or(ElementError::TooLarge)? {
            power if self.scale < 0 => Label::from_integer(low.saturating_mul(power)),
            power if low % power == 0 => Label::from_integer(low / power),
            _ => Err(ElementError::Fraction(self.read_float(row).0).into()),
        }
    }
}
