//! Structural index of CSV text: the positions of the delimiters and line ends outside quotes.
//!
//! ```text
//! for each 64 bytes:
//!     compare them with the quote, the delimiter, CR and LF, which gives bit masks
//!     quoted = prefix XOR of the quote mask, carried over from the previous 64 bytes
//!     check that each opening quote starts a field and that each closing quote ends one
//!     append the positions of the delimiters and line ends that are not quoted
//! ```
//!
//! The cost is O(bytes / 64 + fields). Text that fails the check is left to a scalar parser.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::error::Result;
use crate::memory::Scratch;

/// The bytes that divide a line into fields.
#[derive(Clone, Copy)]
pub struct CsvSyntax {
    pub delimiter: u8,
    /// If false, `"` is an ordinary character.
    pub has_quotes: bool,
}

/// The positions of the separators in one tile of text, in rising order.
#[derive(Clone, Copy)]
pub struct CsvIndex<'a> {
    pub delimiters: &'a [u32],
    /// The position of each CR or LF, so a CRLF gives an empty line.
    pub line_ends: &'a [u32],
}

/// Indexes `text`, which starts at the start of a record. Returns `None` if a quote is anywhere
/// other than RFC 4180 allows.
pub fn index_csv<'a>(
    cpu: Level,
    text: &[u8],
    syntax: CsvSyntax,
    [delimiters, line_ends]: &'a mut [Scratch; 2],
) -> Result<Option<CsvIndex<'a>>> {
    // Positions are stored in groups, so up to one group past the last position is overwritten.
    let capacity = text.len() + 128;
    let (delimiters, line_ends) =
        (delimiters.get_slice_mut(capacity)?, line_ends.get_slice_mut(capacity)?);
    Ok(dispatch!(cpu, simd => index_with(simd, text, syntax, delimiters, line_ends)))
}

#[inline(always)]
fn index_with<'a, S: Simd>(
    simd: S,
    text: &[u8],
    CsvSyntax { delimiter, has_quotes }: CsvSyntax,
    delimiters: &'a mut [u32],
    line_ends: &'a mut [u32],
) -> Option<CsvIndex<'a>> {
    let (chunks, remainder) = text.as_chunks::<64>();
    // The end of the text also ends a field, as a line end does.
    let mut last_chunk = [b'\n'; 64];
    last_chunk[..remainder.len()].copy_from_slice(remainder);
    let (mut delimiter_count, mut line_end_count) = (0, 0);
    // What the previous chunk leaves: all ones inside quotes, and two flags of its last byte.
    let (mut quoted_carry, mut boundary_carry, mut closing_carry) = (0u64, 1u64, 0u64);
    let (mut invalid_quotes, quote_mask) = (0u64, if has_quotes { u64::MAX } else { 0 });
    for chunk_index in 0..=chunks.len() {
        let bytes = u8x64::from_slice(simd, chunks.get(chunk_index).unwrap_or(&last_chunk));
        let quotes = bytes.simd_eq(b'"').to_bitmask() & quote_mask;
        let mut delimiter_bits = bytes.simd_eq(delimiter).to_bitmask();
        let mut line_end_bits = (bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r')).to_bitmask();
        let boundaries = delimiter_bits | line_end_bits | quotes;
        if quotes | quoted_carry | closing_carry != 0 {
            let quoted = compute_prefix_xor(quotes) ^ quoted_carry;
            let (opening, closing) = (quotes & quoted, quotes & !quoted);
            invalid_quotes |= opening & !(boundaries << 1 | boundary_carry);
            invalid_quotes |= (closing << 1 | closing_carry) & !boundaries;
            (delimiter_bits, line_end_bits) = (delimiter_bits & !quoted, line_end_bits & !quoted);
            (quoted_carry, closing_carry) = ((quoted as i64 >> 63) as u64, closing >> 63);
        }
        boundary_carry = boundaries >> 63;
        if chunk_index == chunks.len() {
            line_end_bits &= u64::MAX >> (63 - remainder.len());
        }
        let start = 64 * chunk_index as u32;
        append_positions::<8>(delimiter_bits, start, delimiters, &mut delimiter_count);
        append_positions::<2>(line_end_bits, start, line_ends, &mut line_end_count);
    }
    (invalid_quotes | quoted_carry == 0).then(|| CsvIndex {
        delimiters: &delimiters[..delimiter_count],
        line_ends: &line_ends[..line_end_count],
    })
}

/// Returns a mask whose bit `i` is the XOR of the bits `0..=i` of `bits`.
#[inline(always)]
fn compute_prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Appends `start` plus the index of each set bit, `GROUP` at a time to avoid a branch for each.
#[inline(always)]
fn append_positions<const GROUP: usize>(
    mut bits: u64,
    start: u32,
    positions: &mut [u32],
    position_count: &mut usize,
) {
    let mut next = *position_count;
    *position_count += bits.count_ones() as usize;
    while bits != 0 {
        for position in &mut positions[next..next + GROUP] {
            *position = start + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        next += GROUP;
    }
}
