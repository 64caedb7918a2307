//! Parquet's RLE and bit-packing hybrid, which encodes levels and dictionary indices.
//!
//! ```text
//! until all values are decoded:
//!     header = a varint
//!     if it is even: repeat the next value header / 2 times
//!     else: unpack header / 2 groups of 8 values, each group from bit_width bytes
//! ```
//!
//! The cost is O(values). Up to 8 bits, a group is unpacked by shifts within one 64-bit word.

use parquet::errors::Result as ParquetResult;

use super::page_source::make_parquet_error;
use crate::column::IndexType;
use crate::memory;

/// Reads an unsigned LEB128 integer from the start of `bytes`.
pub fn read_varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(9).position(|&byte| byte < 0x80)? + 1;
    let digits = bytes.split_off(..len)?;
    Some(digits.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
}

/// Returns whether `bytes` starts with a run of at least `value_count` copies of the one-byte
/// `value`.
pub fn is_single_run(mut bytes: &[u8], value: u8, value_count: usize) -> bool {
    read_varint(&mut bytes).is_some_and(|header| {
        header % 2 == 0 && header / 2 >= value_count as u64 && bytes.first() == Some(&value)
    })
}

/// Decodes `value_count` values of `bit_width` bits, which must fit in `I`.
pub fn decode_hybrid<I: IndexType>(
    mut bytes: &[u8],
    bit_width: usize,
    value_count: usize,
) -> ParquetResult<Vec<I>> {
    let truncated = || make_parquet_error("encoded levels or indices are truncated");
    let mut values = memory::allocate_zeroed::<I>(value_count.next_multiple_of(8) + 8)?;
    let mut decoded_count = 0;
    while decoded_count < value_count {
        let header = read_varint(&mut bytes).ok_or_else(truncated)?;
        let remaining = value_count - decoded_count;
        if header % 2 == 0 {
            let value = bytes.split_off(..bit_width.div_ceil(8)).ok_or_else(truncated)?;
            let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
            let run_len = ((header / 2) as usize).min(remaining);
            values[decoded_count..][..run_len].fill(I::truncate(value));
            decoded_count += run_len;
        } else {
            let group_count = ((header / 2) as usize).min(remaining.div_ceil(8));
            // Some writers do not pad the last group.
            if 8 * bytes.len() < (8 * group_count).min(remaining) * bit_width {
                return Err(truncated());
            }
            unpack_groups(bytes, bit_width, &mut values[decoded_count..][..8 * group_count]);
            bytes = bytes.get(group_count * bit_width..).unwrap_or_default();
            decoded_count += 8 * group_count;
        }
    }
    values.truncate(value_count);
    Ok(values)
}

/// Returns the 8 bytes at `start` as a little-endian word, padded with zeros.
#[inline(always)]
fn load_word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn unpack_groups<I: IndexType>(bytes: &[u8], bit_width: usize, values: &mut [I]) {
    let make_mask = |bit_count: usize| (1u64 << bit_count) - 1;
    if size_of::<I>() > 1 {
        for (index, value) in values.iter_mut().enumerate() {
            let bit = index * bit_width;
            *value =
                I::truncate((load_word(bytes, bit / 8) >> (bit % 8) & make_mask(bit_width)) as u32);
        }
        return;
    }
    // Each step moves the upper half of every field to the next lane: 4 values, then 2, then 1.
    let masks = [
        make_mask(4 * bit_width),
        make_mask(2 * bit_width) * 0x0000_0001_0000_0001,
        make_mask(bit_width) * 0x0001_0001_0001_0001,
    ];
    for (index, group) in
        bytemuck::cast_slice_mut::<I, u8>(values).as_chunks_mut().0.iter_mut().enumerate()
    {
        let mut word = load_word(bytes, index * bit_width);
        for (mask, half_count) in masks.into_iter().zip([4, 2, 1]) {
            word = word & mask | (word >> (half_count * bit_width) & mask) << (8 * half_count);
        }
        *group = word.to_le_bytes();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_hybrid_unpacks_every_bit_width() {
        for bit_width in 1..=32 {
            let expected: Vec<u32> =
                (1..=21u32).map(|n| n.wrapping_mul(0x9e37_79b9) >> (32 - bit_width)).collect();
            let mut bytes = vec![0; 1 + 3 * bit_width];
            bytes[0] = 3 << 1 | 1;
            for bit in 0..21 * bit_width {
                bytes[1 + bit / 8] |=
                    ((expected[bit / bit_width] >> (bit % bit_width) & 1) as u8) << (bit % 8);
            }
            assert_eq!(decode_hybrid::<u32>(&bytes, bit_width, 21).unwrap(), expected);
            if bit_width <= 8 {
                let narrow = decode_hybrid::<u8>(&bytes, bit_width, 21).unwrap();
                assert!(narrow.into_iter().map(u32::from).eq(expected));
            }
            assert!(decode_hybrid::<u32>(&bytes, bit_width, 25).is_err());
        }
    }
}
