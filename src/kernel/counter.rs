//! The element types of a counter table: a row count and, for weighted input, a weight sum.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x2, f64x4, prelude::*};

use crate::sum::{CompensatedSum, two_sum};

pub trait Counter: Pod + Send {
    type Weight: Pod + Send + Sync;
    const WEIGHTED: bool;
    fn add(&mut self, weight: Self::Weight);
    /// Adds one row to each of four counters. `indices` must be distinct.
    #[inline(always)]
    fn add_four<S: Simd>(
        _: S,
        table: &mut [Self],
        indices: &[u32; 4],
        weights: &[Self::Weight; 4],
    ) {
        (0..4).for_each(|row| table[indices[row] as usize].add(weights[row]));
    }
    /// Adds `row_count` rows of weight 1.
    fn add_rows(&mut self, row_count: u32);
    fn merge_from(&mut self, other: Self);
    fn row_count(&self) -> u64;
    fn weight(&self) -> Option<CompensatedSum>;
}

impl Counter for u32 {
    type Weight = ();
    const WEIGHTED: bool = false;
    #[inline(always)]
    fn add(&mut self, (): ()) {
        *self += 1;
    }
    #[inline(always)]
    fn add_rows(&mut self, row_count: u32) {
        *self += row_count;
    }
    #[inline(always)]
    fn merge_from(&mut self, other: Self) {
        *self += other;
    }
    #[inline(always)]
    fn row_count(&self) -> u64 {
        (*self).into()
    }
    #[inline(always)]
    fn weight(&self) -> Option<CompensatedSum> {
        None
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedCounter {
    weight: CompensatedSum,
    row_count: u64,
}

impl WeightedCounter {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x2<S> {
        f64x2::from_slice(simd, bytemuck::cast_ref::<_, [f64; 2]>(&self.weight))
    }
}

impl Counter for WeightedCounter {
    type Weight = f64;
    const WEIGHTED: bool = true;
    #[inline(always)]
    fn add(&mut self, weight: f64) {
        self.weight += weight;
        self.row_count += 1;
    }
    /// A compensated addition is seven operations; each is done for all four rows in one vector.
    #[inline(always)]
    fn add_four<S: Simd>(simd: S, table: &mut [Self], indices: &[u32; 4], weights: &[f64; 4]) {
        let a = indices[0] as usize;
        let b = indices[1] as usize;
        let c = indices[2] as usize;
        let d = indices[3] as usize;
        let left = table[a].load(simd).combine(table[b].load(simd));
        let right = table[c].load(simd).combine(table[d].load(simd));
        let (rounded, error) = two_sum(left.unzip_low(right), f64x4::from_slice(simd, weights));
        let errors = left.unzip_high(right) + error;
        let ((w, x), (y, z)) = (rounded.zip_low(errors).split(), rounded.zip_high(errors).split());
        for (index, sum) in [(a, w), (b, x), (c, y), (d, z)] {
            let Self { weight, row_count } = &mut table[index];
            sum.store_slice(bytemuck::cast_mut::<_, [f64; 2]>(weight));
            *row_count += 1;
        }
    }
    fn add_rows(&mut self, row_count: u32) {
        self.weight += f64::from(row_count);
        self.row_count += u64::from(row_count);
    }
    #[inline(always)]
    fn merge_from(&mut self, other: Self) {
        self.weight = self.weight + other.weight;
        self.row_count += other.row_count;
    }
    #[inline(always)]
    fn row_count(&self) -> u64 {
        self.row_count
    }
    #[inline(always)]
    fn weight(&self) -> Option<CompensatedSum> {
        Some(self.weight)
    }
}
