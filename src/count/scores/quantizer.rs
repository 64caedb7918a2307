//! Logarithmic quantization of scores, with as many bins near 1 as near 0.
//!
//! ```text
//! bin(score) = the leading bits of 1 - score,  if 0.5 <= score < 1
//!              the leading bits of score,      otherwise
//! ```
//!
//! Each bin is a union of bins of any finer quantizer, so counts can always be merged at the
//! coarser of their two resolutions. A bin costs O(1) to compute.

/// The `scores::score_to_key` of 0.5 and of 1.
const HALF_KEY: i64 = 0.5f64.to_bits() as i64;
const ONE_KEY: i64 = 1f64.to_bits() as i64;
/// An upper bound on the keys of the distances from 1: they span 53 powers of two.
const DISTANCE_KEY_RANGE: i64 = 53 << 52;

/// Returns a key with the order of `1 - score`, for the `key` of a score from 0.5 up to 1.
#[inline(always)]
fn compute_distance_key(key: i64) -> i64 {
    let distance = ONE_KEY.wrapping_sub(1).wrapping_sub(key) as f64;
    (distance.to_bits() as i64).max(HALF_KEY) - HALF_KEY
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantizer {
    /// The number of low bits that are discarded. With 0, every score has a separate bin.
    pub discarded_bits: u32,
    /// Whether `1 - score` is quantized from 0.5 up to 1. False only for counts saved in format 2,
    /// whose bins in that range have equal width.
    pub is_symmetric: bool,
}

impl Quantizer {
    pub const EXACT: Self = Self { discarded_bits: 0, is_symmetric: true };

    pub fn is_exact(self) -> bool {
        self.discarded_bits == 0
    }

    /// Returns the finest quantizer that is at least as coarse as both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            discarded_bits: self.discarded_bits.max(other.discarded_bits),
            is_symmetric: self.is_symmetric && other.is_symmetric,
        }
    }

    /// Returns the finest quantizer, no finer than this one, under which the ascending `keys` have
    /// at most `max_bin_count` bins.
    pub fn coarsen(self, keys: &[i64], max_bin_count: usize) -> Self {
        // Two adjacent keys share a bin once the highest bit in which they differ is discarded.
        let locate = |key: i64| {
            let region = u8::from(key >= HALF_KEY) + u8::from(key >= ONE_KEY);
            let region = if self.is_symmetric { region } else { 0 };
            (region, std::hint::select_unpredictable(region == 1, compute_distance_key(key), key))
        };
        let (mut pairs_by_bit_length, mut previous) =
            ([0; 65], locate(keys.first().copied().unwrap_or(0)));
        for location in keys.iter().map(|&key| locate(key)) {
            let difference = if location.0 == previous.0 { location.1 ^ previous.1 } else { -1 };
            pairs_by_bit_length[64 - difference.leading_zeros() as usize] += 1;
            previous = location;
        }
        let count_bins = |bits: u32| match bits {
            0 => keys.len(),
            _ => 1 + pairs_by_bit_length[bits as usize + 1..].iter().sum::<usize>(),
        };
        let bits = (self.discarded_bits..63).find(|&bits| count_bins(bits) <= max_bin_count);
        Self { discarded_bits: bits.unwrap_or(63), ..self }
    }

    /// Returns the bin of the score with this `key`. It never decreases as `key` increases.
    #[inline(always)]
    pub fn compute_bin(self, key: i64) -> i64 {
        let bits = self.discarded_bits;
        if !self.is_symmetric || self.is_exact() {
            return key >> bits;
        }
        let distance_key = compute_distance_key(key);
        let added_bins = (DISTANCE_KEY_RANGE >> bits) + 1;
        let near_one = (HALF_KEY >> bits) + added_bins - (distance_key >> bits);
        let above_one = (key >> bits) + added_bins + 1;
        let from_half = std::hint::select_unpredictable(key < ONE_KEY, near_one, above_one);
        std::hint::select_unpredictable(key < HALF_KEY, key >> bits, from_half)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::scores;

    fn list_keys() -> Vec<i64> {
        let small = (1..400).map(|step| 0.9f64.powi(step));
        let scores = small.flat_map(|score| [score, -score, 1.0 - score, 1.0 + score]);
        let edges = [f64::NEG_INFINITY, 0.0, 0.5, 0.5f64.next_down(), 1.0, f64::INFINITY];
        let mut keys: Vec<_> = scores.chain(edges).map(scores::score_to_key).collect();
        keys.sort_unstable();
        keys
    }

    #[test]
    fn coarsen_finds_the_finest_quantizer_that_fits() {
        let mut keys = list_keys();
        keys.dedup();
        for (is_symmetric, max_bin_count) in
            [true, false].into_iter().flat_map(|flag| [16, 300, 1000].map(|count| (flag, count)))
        {
            let count_bins = |quantizer: Quantizer| {
                keys.chunk_by(|&a, &b| quantizer.compute_bin(a) == quantizer.compute_bin(b)).count()
            };
            let mut quantizers =
                (0..64).map(|discarded_bits| Quantizer { discarded_bits, is_symmetric });
            let expected = quantizers.find(|&quantizer| count_bins(quantizer) <= max_bin_count);
            assert_eq!(
                Some(Quantizer { discarded_bits: 0, is_symmetric }.coarsen(&keys, max_bin_count)),
                expected
            );
        }
    }

    #[test]
    fn compute_bin_is_monotonic_and_nested() {
        for discarded_bits in 0..52 {
            let fine = Quantizer { discarded_bits, is_symmetric: true };
            let coarser = Quantizer { discarded_bits: discarded_bits + 1, ..fine };
            let uniform = Quantizer { is_symmetric: false, ..fine };
            for &[low, high] in list_keys().array_windows() {
                assert!(fine.compute_bin(low) <= fine.compute_bin(high));
                if fine.compute_bin(low) == fine.compute_bin(high) {
                    assert_eq!(coarser.compute_bin(low), coarser.compute_bin(high));
                    assert_eq!(uniform.compute_bin(low), uniform.compute_bin(high));
                }
            }
        }
    }
}
