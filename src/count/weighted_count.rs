//! An exact row count with an optional sum of weights, and arrays and totals of them.

use std::ops::Add;

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::counter::Counter;
use crate::kernel::{convert, get_level};
use crate::memory;
use crate::sum::CompensatedSum;

#[derive(Clone, Copy, Debug, Default)]
pub struct WeightedCount {
    pub row_count: u64,
    /// `None` if every row has weight 1.
    pub weight: Option<CompensatedSum>,
}

impl WeightedCount {
    #[inline(always)]
    pub fn from_counter<A: Counter>(counter: &A) -> Self {
        Self { row_count: counter.row_count(), weight: counter.weight() }
    }

    #[inline(always)]
    pub fn from_row_count(row_count: u64) -> Self {
        Self { row_count, weight: None }
    }

    #[inline(always)]
    pub fn sum(self) -> CompensatedSum {
        self.weight.unwrap_or_else(|| self.row_count.into())
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        self.weight.map_or(self.row_count as i64 as f64, CompensatedSum::value)
    }

    pub fn multiply(self, factor: u64) -> Self {
        let weight = self.weight.map(|weight| (weight.value() * factor as f64).into());
        Self { row_count: self.row_count.saturating_mul(factor), weight }
    }

    /// Returns an unweighted count, interpreting the weight as a row frequency.
    pub fn weight_to_rows(self) -> Self {
        let [rounded, compensation] = self.sum().components();
        Self::from_row_count(
            u64::try_from(rounded as i128 + compensation as i128).unwrap_or(u64::MAX),
        )
    }

    /// Returns `self - other`, where the rows of `other` are a subset of those of `self`.
    pub fn subtract(self, other: Self) -> Self {
        let row_count = self.row_count.saturating_sub(other.row_count);
        // The exact row count distinguishes a true zero from a rounding residue.
        let weight = self.weight.map(|total| {
            if row_count == 0 { CompensatedSum::default() } else { total + -other.sum() }
        });
        Self { row_count, weight }
    }

    /// Returns the key for equality tests: the value, and also the integer row count if `exact`.
    pub fn to_comparison_key(self, exact: bool) -> (f64, Option<u64>) {
        (self.value(), exact.then_some(self.row_count))
    }
}

impl std::iter::Sum for WeightedCount {
    fn sum<I: Iterator<Item = Self>>(weighted_counts: I) -> Self {
        weighted_counts.fold(Self::default(), Add::add)
    }
}

impl Add for WeightedCount {
    type Output = Self;

    /// Saturates, so that `Totals::validate` sees any overflow.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let weighted = self.weight.is_some() || other.weight.is_some();
        let weight = weighted.then(|| self.sum() + other.sum());
        Self { row_count: self.row_count.saturating_add(other.row_count), weight }
    }
}

/// An array of `WeightedCount` that allocates weights only if it is weighted.
#[derive(Clone, Debug, Default)]
pub struct WeightedCounts {
    row_counts: Vec<u64>,
    weights: Option<Vec<CompensatedSum>>,
}

impl WeightedCounts {
    pub fn zeroed(len: usize, weighted: bool) -> Result<Self> {
        let weights = weighted.then(|| memory::allocate_zeroed(len)).transpose()?;
        Ok(Self { row_counts: memory::allocate_zeroed(len)?, weights })
    }

    pub fn with_capacity(capacity: usize, weighted: bool) -> Result<Self> {
        let weights = weighted.then(|| memory::allocate_with_capacity(capacity)).transpose()?;
        Ok(Self { row_counts: memory::allocate_with_capacity(capacity)?, weights })
    }

    /// Stores `counter` at `index`. The array must be weighted if `counter` is.
    #[inline(always)]
    pub fn set<A: Counter>(&mut self, index: usize, counter: A) {
        self.row_counts[index] = counter.row_count();
        if let (Some(weight), Some(weights)) = (counter.weight(), &mut self.weights) {
            weights[index] = weight;
        }
    }

    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.weights.iter_mut().try_for_each(|weights| weights.try_reserve(additional))?;
        Ok(self.row_counts.try_reserve(additional)?)
    }

    /// Adds the pair of elements `i` of `other` to the pair `indices[i]`, for each `i`.
    pub fn add_pairs(&mut self, indices: &[u32], other: &Self) {
        let pairs = self.row_counts.as_chunks_mut::<2>().0;
        for (&index, [first, second]) in indices.iter().zip(other.row_counts.as_chunks().0) {
            let pair = &mut pairs[index as usize];
            *pair = [pair[0].saturating_add(*first), pair[1].saturating_add(*second)];
        }
        if let Some(weights) = &mut self.weights {
            for source in 0..2 * indices.len() {
                let weight = &mut weights[2 * indices[source / 2] as usize + source % 2];
                *weight = *weight + other.get(source).sum();
            }
        }
    }

    /// Returns the sums of the even and of the odd elements, or `None` if they have weights.
    pub fn sum_unweighted_pairs(&self) -> Option<[WeightedCount; 2]> {
        let pairs = self.weights.is_none().then(|| self.row_counts.as_chunks::<2>().0)?;
        let sums = pairs.iter().fold([0u128; 2], |[first, second], pair| {
            [first + u128::from(pair[0]), second + u128::from(pair[1])]
        });
        Some(sums.map(|sum| WeightedCount::from_row_count(sum.try_into().unwrap_or(u64::MAX))))
    }

    pub fn shrink_to_fit(&mut self) {
        self.row_counts.shrink_to_fit();
        self.weights.iter_mut().for_each(Vec::shrink_to_fit);
    }

    pub fn truncate(&mut self, len: usize) {
        self.row_counts.truncate(len);
        self.weights.iter_mut().for_each(|weights| weights.truncate(len));
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// Returns whether every weight's absolute value is below `limit`; false if any is NaN.
    pub fn are_all_below(&self, limit: f64) -> bool {
        let weights = self.weights.as_deref().unwrap_or_default();
        weights.is_empty()
            || convert::are_all_within(get_level(), bytemuck::cast_slice(weights), limit)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> WeightedCount {
        let weight = self.weights.as_ref().map(|weights| weights[index]);
        WeightedCount { row_count: self.row_counts[index], weight }
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, weighted_count: WeightedCount) {
        self.row_counts[index] = self.row_counts[index].saturating_add(weighted_count.row_count);
        if let Some(weights) = &mut self.weights {
            weights[index] = weights[index] + weighted_count.sum();
        }
    }

    /// Appends within the reserved capacity.
    #[inline(always)]
    pub fn push(&mut self, weighted_count: WeightedCount) {
        self.row_counts.push(weighted_count.row_count);
        if let Some(weights) = &mut self.weights {
            weights.push(weighted_count.sum());
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub counted: WeightedCount,
    pub dropped_count: u64,
    /// The true positives, false negatives and false positives of all multilabel rows.
    pub label_count: u64,
    /// An upper bound on the absolute value of any sum of the weights.
    pub magnitude: f64,
    /// Whether any counted row had a weight other than zero.
    pub any_weight: bool,
}

impl Totals {
    #[inline(always)]
    pub fn add_counted(&mut self, weighted_count: WeightedCount) {
        self.counted = self.counted + weighted_count;
        self.magnitude += weighted_count.weight.map_or(0.0, |weight| weight.value().abs());
        self.any_weight |= weighted_count
            .weight
            .map_or(weighted_count.row_count > 0, |weight| weight.value() != 0.0);
    }

    /// Rejects totals that overflowed. No cell can overflow unless the totals do.
    pub fn validate(self) -> Result<Self> {
        if self.counted.row_count.max(self.dropped_count).max(self.label_count) > i64::MAX as u64 {
            Err(Error::count_overflow())
        } else if !self.magnitude.is_finite() {
            Err(Error::weight_overflow())
        } else {
            Ok(self)
        }
    }

    pub fn merge(self, other: Self) -> Result<Self> {
        let merged = Self {
            counted: self.counted + other.counted,
            dropped_count: self.dropped_count.saturating_add(other.dropped_count),
            label_count: self.label_count.saturating_add(other.label_count),
            magnitude: self.magnitude + other.magnitude,
            any_weight: self.any_weight || other.any_weight,
        };
        merged.validate()
    }

    /// Rejects counts with no rows or only zero weights. With `allow_dropped`, counts whose rows
    /// were all dropped are accepted.
    pub fn validate_not_empty(&self, allow_dropped: bool) -> Result<()> {
        Err(match (self.counted.row_count, self.dropped_count) {
            (0, 0) => Error::from_kind(
                ErrorKind::Empty,
                "y_true and y_pred are empty: no rows have been counted",
                "pass at least one row",
            ),
            (0, _) if !allow_dropped => Error::from_kind(
                ErrorKind::NoCountedRows,
                "every row of y_true was left out by ignore= or missing=, \
                 so there is nothing to score",
                "",
            ),
            (1.., _) if !self.any_weight => Error::from_kind(
                ErrorKind::NoCountedRows,
                "Sample weights must contain at least one non-zero number.",
                "",
            ),
            _ => return Ok(()),
        })
    }
}
