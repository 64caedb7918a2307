//! Interruptible sorts: LSD radix sort, and a comparison sort that splits at the median.
//!
//! ```text
//! radix sort, for each digit from the least significant:
//!     count the items per digit value, and compute the prefix sums
//!     move each item to the next offset of its digit value
//! ```
//!
//! Cost: radix sort takes O(n) time per digit and O(n) memory; the comparison sort takes O(n log n)
//! time. Both check for Ctrl-C between passes.

use std::cmp::Ordering;

use crate::error::Result;
use crate::{interrupt, memory};

/// Wider digits would spread the writes of one pass over too many cache lines.
const MAX_DIGIT_BITS: u32 = 11;
/// Below this length, a comparison sort is faster.
const MIN_RADIX_SORT_LEN: usize = 512;

/// Stably sorts `items` by `get_keys`, in lexicographic order. Key `i` must be below `bounds[i]`.
#[inline(always)]
pub fn radix_sort_by_keys<T: Copy, const N: usize>(
    items: &mut Vec<T>,
    bounds: [usize; N],
    get_keys: impl Fn(&T) -> [u32; N],
) -> Result<()> {
    if items.len() < MIN_RADIX_SORT_LEN {
        items.sort_by_key(get_keys);
        return Ok(());
    }
    let mut scratch = memory::collect(items.iter().copied())?;
    for (key_index, bound) in bounds.into_iter().enumerate().rev() {
        let key_bits = bound.next_power_of_two().trailing_zeros();
        let digit_bits = key_bits.div_ceil(key_bits.div_ceil(MAX_DIGIT_BITS).max(1)).max(1);
        for shift in (0..key_bits).step_by(digit_bits as usize) {
            let get_digit = |item: &T| {
                (get_keys(item)[key_index] >> shift) as usize
                    % (1 << digit_bits)
                    % (1 << MAX_DIGIT_BITS)
            };
            let mut offsets = [0; 1 << MAX_DIGIT_BITS];
            items.iter().for_each(|item| offsets[get_digit(item)] += 1);
            offsets.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for item in &*items {
                let offset = &mut offsets[get_digit(item)];
                scratch[*offset] = *item;
                *offset += 1;
            }
            std::mem::swap(items, &mut scratch);
            interrupt::check_interrupt()?;
        }
    }
    Ok(())
}

/// Sorts `items` by `compare`. Equal items may be reordered.
pub fn sort_unstable<T>(items: &mut [T], compare: &impl Fn(&T, &T) -> Ordering) -> Result<()> {
    if items.len() <= 1 << 21 {
        items.sort_unstable_by(compare);
        return interrupt::check_interrupt();
    }
    let (low, _, high) = items.select_nth_unstable_by(items.len() / 2, compare);
    interrupt::check_interrupt()?;
    sort_unstable(low, compare).and_then(|()| sort_unstable(high, compare))
}
