//! Matches entities given as `(start, end, type)`, by sorting. Entities may overlap, and duplicates
//! count once.
//!
//! ```text
//! sort and deduplicate the (row, type, start, end, column) tuples of a block
//! for each entity: emit tp if both columns have it, else fn (truth) or fp (prediction)
//! ```
//!
//! Cost: O(n log n) for n entities.

use std::ops::Range;

use super::sentences::Sentences;
use crate::column::Rounding;
use crate::encode::{LabelPolicy, Missing, Vocabulary};
use crate::error::{ElementError, ErrorKind, Result};
use crate::kernel::Code;
use crate::memory::{self, Scratch};
use crate::source::block::{Block, LabelOutcome, Lists, Reader};
use crate::source::ragged::ListReader;

pub struct BoundsReader<'a> {
    sentences: &'a [Sentences],
    policy: &'a LabelPolicy,
    lists: Vec<ListReader<'a>>,
    ends: Vec<usize>,
    entries: Vec<u32>,
}

impl<'a> BoundsReader<'a> {
    pub fn new(sentences: &'a [Sentences], policy: &'a LabelPolicy) -> Self {
        Self {
            sentences,
            policy,
            lists: sentences.iter().map(|column| ListReader::new(&column.values)).collect(),
            ends: Vec::new(),
            entries: Vec::new(),
        }
    }
}

impl Reader for BoundsReader<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        // Elements are `((row, type code, [start, end]), column_index)`.
        let (mut occurrences, mut dropped) =
            (Vec::new(), memory::allocate_zeroed::<bool>(rows.len())?);
        let [starts, stops] = &mut <[Scratch; 2]>::default();
        let LabelPolicy { ignore, missing } = self.policy;
        for (column_index, (lists, column)) in self.lists.iter_mut().zip(self.sentences).enumerate()
        {
            let block = lists.read(rows.clone(), classes, *missing)?;
            block
                .null_rows
                .iter()
                .for_each(|&row| dropped[row] |= column_index == 0 || *missing == Missing::Drop);
            let (Some(bounds), 0 | 1) = (&column.bounds, column_index) else { continue };
            let ignored = classes.merge_ignored_codes(ignore, &mut [block.codes])?;
            let range = block.first_index..block.first_index + block.codes.len();
            let starts = bounds[0].read_floats(range.clone(), Rounding::Down, starts)?;
            let stops = bounds[1].read_floats(range, Rounding::Down, stops)?;
            for (row, ends) in block.ends.windows(2).enumerate() {
                for index in (ends[0]..ends[1]).filter(|&index| block.codes[index] != ignored) {
                    if block.codes[index] == u32::MISSING
                        || starts[index]
                            .partial_cmp(&stops[index])
                            .is_none_or(|order| order.is_gt())
                    {
                        let error = ElementError::other(
                            ErrorKind::Value,
                            "lacks a part, or ends before it starts",
                            "pass (start, end, type)",
                        );
                        return Err(column
                            .values
                            .make_element_error(block.first_index + index, error));
                    }
                    memory::push(
                        &mut occurrences,
                        (
                            (
                                row,
                                block.codes[index],
                                [starts[index], stops[index]].map(|bound| (bound + 0.0).to_bits()),
                            ),
                            column_index,
                        ),
                    )?;
                }
            }
        }
        occurrences.sort_unstable();
        occurrences.dedup();
        (self.ends, self.entries) = (
            memory::allocate_zeroed(rows.len() + 1)?,
            memory::allocate_with_capacity(occurrences.len() + rows.len())?,
        );
        let mut entities = occurrences.chunk_by(|a, b| a.0 == b.0).peekable();
        for (row, dropped) in dropped.into_iter().enumerate() {
            while let Some(group) = entities.next_if(|group| group[0].0.0 == row) {
                let outcome = if group.len() == 2 {
                    LabelOutcome::Tp
                } else {
                    [LabelOutcome::Fn, LabelOutcome::Fp][group[0].1]
                };
                self.entries.extend((!dropped).then_some(outcome.with_code(group[0].0.1)));
            }
            self.entries.push(if dropped { LabelOutcome::DROPPED } else { LabelOutcome::COUNTED });
            self.ends[row + 1] = self.entries.len();
        }
        Ok(Block::Entries(Lists { ends: &self.ends, items: &self.entries }))
    }
}
