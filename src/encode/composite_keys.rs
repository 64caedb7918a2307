//! Composite key encoding: assigns one code to each distinct pair of codes, which combines several
//! key columns into one.
//!
//! ```text
//! for each row:
//!     pair = (left_codes[row], right_codes[row])
//!     if pair not in index: index[pair] = pairs.len(); pairs.push(pair)
//!     left_codes[row] = index[pair]
//! ```
//!
//! The index is a direct-address table while that is small, and a hash map afterwards. Cost:
//! expected O(1) per row.

use hashbrown::HashMap;

use super::vocabulary::MAX_CODE_COUNT;
use crate::error::{Error, Result};
use crate::memory;

/// The maximum length of the direct-address table, which has one slot per possible pair.
const MAX_TABLE_LEN: usize = 1 << 22;

#[derive(Default)]
pub struct CompositeKeyEncoder {
    /// The pair of each code, in order of first occurrence.
    pub pairs: Vec<(u32, u32)>,
    /// Each pair's code plus 1 (0 if unseen), at index `left << shift | right`. Empty when
    /// `hash_map` is in use.
    table: Vec<u32>,
    shift: u32,
    hash_map: HashMap<(u32, u32), u32>,
}

impl CompositeKeyEncoder {
    /// Replaces each element of `left_codes` with the code of its pair with the corresponding
    /// element of `right_codes`. `bounds` are the exclusive upper bounds of the two inputs, and
    /// `row_count` is the length of the whole input.
    pub fn encode(
        &mut self,
        left_codes: &mut [u32],
        right_codes: &[u32],
        bounds: [usize; 2],
        row_count: usize,
    ) -> Result<()> {
        self.resize_index(bounds.map(usize::next_power_of_two), row_count)?;
        let Self { pairs, table, shift, hash_map } = self;
        if pairs.len() + left_codes.len() > MAX_CODE_COUNT {
            return Err(Error::invalid(
                "by has more than 2**30 groups",
                "use fewer key columns or fewer distinct keys",
            ));
        }
        pairs.try_reserve(left_codes.len())?;
        let mut insert_pair = |pair| {
            pairs.push(pair);
            pairs.len() as u32
        };
        if table.is_empty() {
            hash_map.try_reserve(left_codes.len())?;
            for (left, &right) in left_codes.iter_mut().zip(right_codes) {
                *left =
                    *hash_map.entry((*left, right)).or_insert_with_key(|&pair| insert_pair(pair))
                        - 1;
            }
            return Ok(());
        }
        let (table, shift) = (&mut table[..], *shift);
        for (left, &right) in left_codes.iter_mut().zip(right_codes) {
            let slot = &mut table[((*left << shift) | right) as usize];
            if *slot == 0 {
                *slot = insert_pair((*left, right));
            }
            *left = *slot - 1;
        }
        Ok(())
    }

    /// Rebuilds the table if `bounds` have grown, or moves the pairs to `hash_map` if the table
    /// would be too large.
    fn resize_index(&mut self, bounds: [usize; 2], row_count: usize) -> Result<()> {
        let (table_len, numbered_pairs) =
            (bounds[0].saturating_mul(bounds[1]), (1..).zip(&self.pairs));
        if table_len == self.table.len() || !self.hash_map.is_empty() {
            return Ok(());
        }
        if table_len <= MAX_TABLE_LEN.min(row_count.saturating_mul(16)) {
            (self.table, self.shift) =
                (memory::allocate_zeroed(table_len)?, bounds[1].trailing_zeros());
            for (code, &(left, right)) in numbered_pairs {
                self.table[((left << self.shift) | right) as usize] = code;
            }
        } else {
            self.table = Vec::new();
            self.hash_map.try_reserve(self.pairs.len())?;
            self.hash_map.extend(numbered_pairs.map(|(code, &pair)| (pair, code)));
        }
        Ok(())
    }
}
