//! Sorts codes, whose order is arbitrary, by their labels, with an abbreviated-key sort.
//!
//! ```text
//! keys[i] = (leading 96 bits of labels[i], after the common prefix) << 32 | i
//! sort keys as integers
//! sort each run of keys with equal leading bits by comparing the full labels
//! ```
//!
//! Cost: O(n log n) comparisons for n labels.

use crate::error::Result;
use crate::kernel::sort;
use crate::label::Label;
use crate::memory;

/// Sorted labels, and their codes in the same order.
pub type SortedCodes = (Vec<Label>, Vec<u32>);

/// Returns `first_code + i` for each `i` where `seen[i]` is true.
#[inline(always)]
pub fn list_used_codes(
    first_code: u32,
    seen: impl ExactSizeIterator<Item = bool>,
) -> Result<Vec<u32>> {
    let (mut codes, mut len) = (memory::allocate_zeroed(seen.len())?, 0);
    for (code, seen) in (first_code..).zip(seen) {
        codes[len] = code;
        len += usize::from(seen);
    }
    codes.truncate(len);
    Ok(codes)
}

/// Sorts distinct `labels`, and their `codes` with them.
pub fn sort_by_label(mut labels: Vec<Label>, codes: Vec<u32>) -> Result<SortedCodes> {
    if labels.is_sorted() {
        return Ok((labels, codes));
    }
    let mut texts = labels.iter().filter_map(Label::as_text);
    let first = texts.next().unwrap_or_default();
    let common_prefix_len = texts.fold(first.len(), |max_len, text| {
        first
            .bytes()
            .zip(text.bytes())
            .take(max_len)
            .take_while(|(left, right)| left == right)
            .count()
    });
    // A key is a label's leading bits followed by its index. Integer keys sort several times faster
    // than labels, which also reduces the latency of Ctrl-C.
    const INDEX_MASK: u128 = u32::MAX as u128;
    let make_key = |(index, label): (usize, &Label)| {
        label.compute_sort_prefix(common_prefix_len) & !INDEX_MASK | index as u128
    };
    let mut keys = memory::collect(labels.iter().enumerate().map(make_key))?;
    sort::sort_unstable(&mut keys, &u128::cmp)?;
    let get_index = |key: &u128| (key & INDEX_MASK) as usize;
    for tied_keys in keys
        .chunk_by_mut(|left, right| left ^ right <= INDEX_MASK)
        .filter(|tied_keys| tied_keys.len() > 1)
    {
        sort::sort_unstable(tied_keys, &|left, right| {
            labels[get_index(left)].cmp(&labels[get_index(right)])
        })?;
    }
    let take_label = |key| std::mem::replace(&mut labels[get_index(key)], Label::Null);
    let labels = memory::collect(keys.iter().map(take_label))?;
    Ok((labels, memory::collect(keys.iter().map(|key| codes[get_index(key)]))?))
}

/// Returns the inverse permutation: `ranks[order[i]] = first_rank + i`. Other codes below
/// `code_count` have rank 0.
pub fn invert(order: &[u32], first_rank: u32, code_count: usize) -> Result<Vec<u32>> {
    let mut ranks = memory::allocate_zeroed(code_count)?;
    (first_rank..).zip(order).for_each(|(rank, &code)| ranks[code as usize] = rank);
    Ok(ranks)
}
