//! Accurate floating-point summation: compensated, exact and pairwise.

use std::ops::{Add, AddAssign, Neg, Sub};

use bytemuck::{Pod, Zeroable};

/// Knuth's TwoSum: returns the rounded `a + b` and its exact rounding error, in six operations.
#[inline(always)]
pub fn two_sum<T: Copy + Add<Output = T> + Sub<Output = T>>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let b_virtual = sum - a;
    (sum, (a - (sum - b_virtual)) + (b - b_virtual))
}

/// Compensated summation (Kahan-Babuska), with about twice the precision of a float64.
///
/// ```text
/// add(term): (rounded, e) = two_sum(rounded, term); error += e
/// ```
///
/// Cost: seven floating-point operations per term.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CompensatedSum {
    rounded: f64,
    error: f64,
}

impl CompensatedSum {
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.rounded + self.error
    }

    /// Returns the float64 nearest to the sum, and the remainder.
    pub fn components(self) -> [f64; 2] {
        two_sum(self.rounded, self.error).into()
    }
}

impl From<f64> for CompensatedSum {
    fn from(rounded: f64) -> Self {
        let error = 0.0;
        Self { rounded, error }
    }
}

impl From<u64> for CompensatedSum {
    fn from(count: u64) -> Self {
        let low_bits = count & 0xffff_ffff;
        let (rounded, error) = two_sum((count - low_bits) as f64, low_bits as f64);
        Self { rounded, error }
    }
}

impl AddAssign<f64> for CompensatedSum {
    #[inline(always)]
    fn add_assign(&mut self, term: f64) {
        let (rounded, error) = two_sum(self.rounded, term);
        self.rounded = rounded;
        self.error += error;
    }
}

impl Add for CompensatedSum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (rounded, error) = two_sum(self.rounded, other.rounded);
        Self { rounded, error: self.error + (error + other.error) }
    }
}

impl Neg for CompensatedSum {
    type Output = Self;

    fn neg(self) -> Self {
        let (rounded, error) = (-self.rounded, -self.error);
        Self { rounded, error }
    }
}

/// Exact summation (Shewchuk's expansions): subtracting a term restores the previous sum exactly.
///
/// ```text
/// add(carry):
///     for each partial: (carry, partial) = two_sum(carry, partial)
///     remove the zero partials and append carry
/// ```
///
/// `partials` are non-overlapping floats in ascending magnitude. Integer terms, above all the
/// default weight of 1, are added to `integer_part` instead. Cost: O(partials) per term.
#[derive(Clone, Debug, Default)]
pub struct ExactSum {
    integer_part: i64,
    partials: Vec<f64>,
}

impl ExactSum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        if term.abs() == 1.0 {
            self.integer_part += term as i64;
        } else {
            self.add_partial(term);
        }
    }

    fn add_partial(&mut self, mut carry: f64) {
        if self.partials.is_empty() && carry.abs() < 1e9 && carry as i64 as f64 == carry {
            self.integer_part += carry as i64;
            return;
        }
        self.partials.retain_mut(|partial| {
            (carry, *partial) = two_sum(carry, *partial);
            *partial != 0.0
        });
        if carry != 0.0 {
            self.partials.push(carry);
        }
    }

    /// Returns floats whose exact sum equals this sum.
    pub fn terms(&self) -> impl Iterator<Item = f64> {
        let integer_part = (self.integer_part != 0).then_some(self.integer_part as f64);
        self.partials.iter().copied().chain(integer_part)
    }

    /// Returns the sum if it is a non-negative integer with no partials.
    #[inline(always)]
    pub fn as_count(&self) -> Option<u64> {
        u64::try_from(self.integer_part).ok().filter(|_| self.partials.is_empty())
    }

    #[inline]
    pub fn sum(&self) -> CompensatedSum {
        // Largest first, so that `integer_part` cancels before the small partials are added.
        let mut sum = CompensatedSum::from(self.integer_part as f64);
        self.partials.iter().rev().for_each(|&partial| sum += partial);
        sum
    }
}

/// Pairwise summation of `term(i)` over `range`, in the same order as numpy.
///
/// ```text
/// more than 128 terms: sum each half recursively
/// otherwise: sum in 8 interleaved lanes, then add the lanes and the remaining terms
/// ```
///
/// Cost: O(n). The rounding error is O(log n), and a mean rounds as in scikit-learn, which
/// determines the last printed digit of a report.
pub fn sum_pairwise(range: std::ops::Range<usize>, term: &impl Fn(usize) -> f64) -> f64 {
    let (start, len) = (range.start, range.len());
    if len > 128 {
        let middle = start + len / 16 * 8;
        return sum_pairwise(start..middle, term) + sum_pairwise(middle..range.end, term);
    }
    let tail_start = start + len / 8 * 8;
    let mut lanes = [0.0; 8];
    for row in (start..tail_start).step_by(8) {
        lanes = std::array::from_fn(|lane| lanes[lane] + term(row + lane));
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    (tail_start..range.end).fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, i| sum + term(i))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compensated_sum_does_not_accumulate_rounding_error() {
        let mut sum = CompensatedSum::default();
        (0..1_000_000).for_each(|_| sum += 0.1);
        assert_eq!(sum.value(), 100_000.0);
    }

    #[test]
    fn compensated_sum_converts_u64_exactly() {
        assert_eq!(CompensatedSum::from((1u64 << 62) + 1).components(), [2f64.powi(62), 1.0]);
    }

    #[test]
    fn exact_sum_cancels_terms_exactly() {
        let mut sum = ExactSum::default();
        for term in [1e300, 1e-300, 1e150, 1.0, 0.1, -1e300, -1.0, -1e150, -0.1] {
            sum.add(term);
        }
        assert_eq!(sum.sum().value(), 1e-300);
    }
}
