//! The group of each row, as an index into the sorted distinct keys.

use std::ops::Range;

use super::encoder::Encoder;
use super::groups::Groups;
use super::ranks::{invert, list_used_codes};
use crate::column::Column;
use crate::error::{Error, ErrorKind, Result};
use crate::label::Keys;
use crate::{interrupt, memory, threads};

const BLOCK_ROWS: usize = 1 << 13;

#[derive(Clone, Default)]
pub struct RowGroups {
    /// The keys that occur.
    pub groups: Keys,
    pub indices: Vec<u32>,
}

impl RowGroups {
    /// Groups `rows` of the columns `keys`, of which there is at least one.
    pub fn from_columns(keys: &[Column], rows: Range<usize>) -> Result<Self> {
        if let Some(key) = keys.iter().find(|key| key.len != keys[0].len) {
            let problem =
                format!("{} has columns of {} and {} rows", key.name, keys[0].len, key.len);
            return Err(Error::from_kind(ErrorKind::Length, problem, "pass one key for each row"));
        }
        let mut groups = Groups::new(&Groups::choose_ranges(keys, rows.len())?, rows.len());
        let mut encoders: Vec<_> = keys.iter().map(Encoder::new).collect();
        let mut indices = memory::allocate_with_capacity(rows.len())?;
        for block in threads::split_into_blocks(rows, BLOCK_ROWS) {
            interrupt::check_interrupt()?;
            groups.encode(&mut encoders, block.start, block.len())?;
            indices.extend_from_slice(groups.codes(block.len())?.unwrap_or_default());
        }
        let mut is_used = memory::allocate_zeroed::<bool>(groups.code_count())?;
        indices.iter().for_each(|&code| is_used[code as usize] = true);
        let (keys, order) = groups.sort_codes(list_used_codes(0, is_used.into_iter())?)?;
        let ranks = invert(&order, 0, groups.code_count())?;
        indices.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        Ok(Self { groups: keys, indices })
    }

    /// Returns the rows of `self` followed by those of `other`.
    pub fn concatenate(&self, other: &Self) -> Result<Self> {
        let (groups, new_indices) = self.groups.union(&other.groups)?;
        let mut indices = memory::allocate_with_capacity(self.indices.len() + other.indices.len())?;
        for (rows, new_indices) in [self, other].into_iter().zip(new_indices) {
            indices.extend(rows.indices.iter().map(|&index| new_indices[index as usize]));
        }
        Ok(Self { groups, indices })
    }

    /// Returns these rows with group `i` assigned the key `keys.get(i)`.
    pub fn regroup(&self, keys: &Keys) -> Result<Self> {
        let (groups, new_indices) = sort_keys(keys, self.groups.count())?;
        let indices = self.indices.iter().map(|&index| new_indices[index as usize]);
        Ok(Self { groups, indices: memory::collect(indices)? })
    }
}

/// Returns the first `key_count` of `keys` sorted and without repeats, and the new index of each.
pub fn sort_keys(keys: &Keys, key_count: usize) -> Result<(Keys, Vec<u32>)> {
    let mut order = memory::collect(0..key_count)?;
    crate::kernel::sort::sort_unstable(&mut order, &|&a, &b| keys.get(a).cmp(keys.get(b)))?;
    let mut new_indices = memory::allocate_zeroed::<u32>(order.len())?;
    let mut labels = memory::allocate_with_capacity(keys.labels.len())?;
    for (new_index, duplicates) in (0..).zip(order.chunk_by(|&a, &b| keys.get(a) == keys.get(b))) {
        labels.extend_from_slice(keys.get(duplicates[0]));
        duplicates.iter().for_each(|&index| new_indices[index] = new_index);
    }
    Ok((Keys { labels, width: keys.width }, new_indices))
}
