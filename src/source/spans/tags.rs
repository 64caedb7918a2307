//! Matches entities in tag sequences with a table-driven finite-state machine.
//!
//! ```text
//! for each sentence:
//!     keep the (true, predicted) tag pairs that are not ignored, collapsing runs of (O, O)
//!     for each kept pair:
//!         state = TRANSITIONS[state, true step, predicted step, same type]
//!         emit tp, fn or fp for each entity that closed
//! ```
//!
//! Cost: O(tags).

use std::ops::Range;
use std::sync::LazyLock;

use super::scheme::{CLOSES, CONTINUES, OPENS, Prefix};
use super::sentences::{Sentences, Tagging};
use crate::encode::{LabelPolicy, Missing, Vocabulary, dense_range};
use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::kernel::{Code, get_level, recode, search};
use crate::label::Label;
use crate::memory::{self, Scratch};
use crate::source::block::{Block, LabelOutcome, Lists, Reader};
use crate::source::ragged::{ListBlock, ListReader};
use crate::strategy::InputStats;

/// A tag is encoded as `type_code << 3 | prefix`, so `O` is 0, or as one of these flags.
const IGNORED: u32 = 1 << 31;
const MISSING: u32 = 1 << 30;
const INVALID: u32 = 1 << 29;

struct TagColumn<'a> {
    lists: ListReader<'a>,
    values: Vocabulary,
    /// The encoded tag of each code of `values`. Code 0 is a missing value.
    tags: Vec<u32>,
}

pub struct TagReader<'a> {
    sentences: &'a [Sentences],
    policy: &'a LabelPolicy,
    columns: Vec<TagColumn<'a>>,
    steps: [[u8; 128]; 2],
    buffers: [Scratch; 4],
}

impl<'a> TagReader<'a> {
    pub fn new(sentences: &'a [Sentences], policy: &'a LabelPolicy) -> Result<Self> {
        let make_column = |Sentences { values, .. }: &'a Sentences| {
            let stats = InputStats { row_count: values.len, ..InputStats::default() };
            Ok::<_, Error>(TagColumn {
                lists: ListReader::new(values),
                values: Vocabulary::new(dense_range::sample_range(&[values], stats)?, stats),
                tags: vec![MISSING],
            })
        };
        let steps =
            [0, 1].map(|column_index| sentences[column_index].tagging.scheme.build_step_table());
        Ok(Self {
            sentences,
            policy,
            columns: memory::try_collect(sentences.iter().map(make_column))?,
            steps,
            buffers: Default::default(),
        })
    }
}

/// Returns the encoded tag of `value`, adding its entity type to `classes`.
fn encode_tag(
    tagging: &Tagging,
    value: Label,
    policy: &LabelPolicy,
    classes: &mut Vocabulary,
) -> Result<u32> {
    let name = tagging.resolve_tag(value.clone());
    Ok(match name.as_text().and_then(|text| tagging.scheme.parse(text, tagging.suffix)) {
        _ if policy.ignores(&value) || policy.ignores(&name) => IGNORED,
        None => INVALID,
        Some((Prefix::Outside, _)) => 0,
        Some((prefix, entity_type)) => match classes.encode_text(entity_type.as_bytes())? {
            code if code < INVALID >> 3 => code << 3 | prefix as u32,
            _ => return Err(Error::invalid("there are 2**26 entity types or more", "")),
        },
    })
}

fn make_invalid_tag_error(tagging: &Tagging, value: Label) -> ElementError {
    let (problem, remedy) = match tagging.resolve_tag(value) {
        text @ Label::Text(_) => {
            let letters: Vec<_> = tagging
                .scheme
                .get_prefix_letters()
                .chars()
                .map(|letter| format!("{letter}-"))
                .collect();
            (
                format!("is {text}, which is no tag"),
                format!("a tag is O, or one of {} and a type", letters.join(" ")),
            )
        }
        id => (
            format!("is {id}, an id with no tag"),
            format!("pass classes= with each id's tag, or ignore={id} if it is padding"),
        ),
    };
    ElementError::other(ErrorKind::Value, problem, remedy)
}

impl Reader for TagReader<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<Block<'_>> {
        let Self {
            sentences,
            policy,
            columns,
            steps,
            buffers: [ends, entries, kept_pairs, entity_positions],
        } = self;
        let mut blocks = Vec::with_capacity(columns.len());
        for (TagColumn { lists, values, tags }, sentences) in columns.iter_mut().zip(*sentences) {
            let block = lists.read(rows.clone(), values, policy.missing)?;
            if block.has_missing_values {
                recode::replace(get_level(), block.codes, u32::MISSING, 0);
            }
            (tags.len()..values.code_count()).try_for_each(|code| {
                memory::push(
                    tags,
                    encode_tag(&sentences.tagging, values.get_label(code as u32), policy, classes)?,
                )
            })?;
            blocks.push((block, &tags[..], &*values));
        }
        let tag_count = blocks[0].0.codes.len();
        let ends = ends.get_slice_mut(rows.len() + 1)?;
        let entries = entries.get_slice_mut(2 * tag_count + rows.len() + 2)?;
        let kept_pairs = kept_pairs.get_slice_mut::<[u32; 2]>(tag_count + 1)?;
        let (any_null, mut len) = (blocks.iter().any(|(block, ..)| !block.null_rows.is_empty()), 0);
        let mut entity_positions = match &blocks[..] {
            [(truth, true_tags, _), (pred, pred_tags, _)]
                if !any_null && truth.ends == pred.ends && tag_count >> 32 == 0 =>
            {
                let find_code = |tags: &[u32], tag| {
                    tags.iter().take(4096).position(|&other| other == tag).unwrap_or(usize::MAX)
                        as u32
                };
                let outside = [find_code(true_tags, 0), find_code(pred_tags, 0)];
                let out = entity_positions.get_slice_mut(tag_count + search::OUTPUT_PADDING)?;
                let position_count = search::find_entity_positions(
                    get_level(),
                    [truth.codes, pred.codes],
                    outside,
                    find_code(true_tags, IGNORED),
                    out,
                );
                Some(&out[..position_count])
            }
            _ => None,
        };
        ends[0] = 0;
        for row in 0..rows.len() {
            let is_null = |column_index: usize| {
                any_null && blocks[column_index].0.null_rows.binary_search(&row).is_ok()
            };
            let get_row = |column_index: usize| {
                let (ListBlock { ends, codes, .. }, tags, _) = &blocks[column_index];
                (&codes[ends[row]..ends[row + 1]], *tags)
            };
            let drops_row =
                |column_index: usize| column_index == 0 || policy.missing == Missing::Drop;
            let mut dropped = (0..blocks.len())
                .any(|column_index| is_null(column_index) && drops_row(column_index));
            let (truth, mut kept_count) = (get_row(0), 0);
            // Iterate in reverse, so that `kept_pairs` ends with the first prediction's tags.
            for column_index in (1..if dropped { 0 } else { blocks.len() }).rev() {
                let (pred, flags);
                pred =
                    if is_null(column_index) { (truth.0, &[][..]) } else { get_row(column_index) };
                if pred.0.len() != truth.0.len() {
                    return Err(sentences[0].values.make_length_error(
                        &sentences[column_index].values,
                        rows.start + row,
                        [truth.0.len(), pred.0.len()],
                    ));
                }
                (kept_count, flags) = match &mut entity_positions {
                    Some(remaining) => {
                        let (start, end) = (blocks[0].0.ends[row], blocks[0].0.ends[row + 1]);
                        let positions = std::iter::from_fn(|| {
                            let (&first, others) = remaining
                                .split_first()
                                .filter(|(position, _)| (**position as usize) < end)?;
                            *remaining = others;
                            Some(first as usize - start)
                        });
                        filter_tag_pairs(positions, truth, pred, kept_pairs)
                    }
                    None => filter_tag_pairs(0..truth.0.len(), truth, pred, kept_pairs),
                };
                for (column_index, flags) in [0, column_index].into_iter().zip(flags) {
                    let invalid_flags = flags
                        & if policy.missing == Missing::Raise {
                            INVALID | MISSING
                        } else {
                            INVALID
                        };
                    if invalid_flags != 0 {
                        let ((block, _, values), (codes, tags)) =
                            (&blocks[column_index], get_row(column_index));
                        let position = (0..codes.len())
                            .find(|&position| {
                                tags[codes[position] as usize] & invalid_flags != 0
                                    && truth.1[truth.0[position] as usize] != IGNORED
                            })
                            .unwrap_or(0);
                        let error = if codes[position] == 0 {
                            ElementError::Missing
                        } else {
                            make_invalid_tag_error(
                                &sentences[column_index].tagging,
                                values.get_label(codes[position]),
                            )
                        };
                        return Err(sentences[column_index].values.make_element_error(
                            block.first_index + block.ends[row] + position,
                            error,
                        ));
                    }
                    dropped |= flags & MISSING != 0 && drops_row(column_index);
                }
            }
            len += if dropped {
                0
            } else {
                match_entities(&kept_pairs[..kept_count], steps, &mut entries[len..])
            };
            entries[len] = if dropped { LabelOutcome::DROPPED } else { LabelOutcome::COUNTED };
            len += 1;
            ends[row + 1] = len;
        }
        Ok(Block::Entries(Lists { ends, items: &entries[..len] }))
    }
}

/// Writes to `out` the tag pairs at `positions` that can affect an entity, then a final `O` pair.
/// Each column is `(codes, tag of each code)`. Returns the number of pairs, and the bitwise OR of
/// each column's tags, from which the caller reads the flags.
#[inline(always)]
fn filter_tag_pairs(
    positions: impl Iterator<Item = usize>,
    (truth, true_tags): (&[u32], &[u32]),
    (pred, pred_tags): (&[u32], &[u32]),
    out: &mut [[u32; 2]],
) -> (usize, [u32; 2]) {
    let (mut len, mut flags, mut after_entity) = (0, [0; 2], false);
    for position in positions {
        let true_tag = true_tags[truth[position] as usize];
        let pred_tag = pred_tags.get(pred[position] as usize).copied().unwrap_or(0);
        // Branchless append: always store, then advance `len` conditionally, to avoid
        // mispredictions.
        out[len] = [true_tag, pred_tag];
        let (is_scored, in_entity) = (true_tag != IGNORED, true_tag | pred_tag != 0);
        len += usize::from(is_scored & (in_entity | after_entity));
        after_entity = std::hint::select_unpredictable(is_scored, in_entity, after_entity);
    }
    for pair in &mut out[..len] {
        flags = [flags[0] | pair[0], flags[1] | pair[1]];
        *pair = pair.map(|tag| if tag >= INVALID { 0 } else { tag });
    }
    out[len] = [0, 0];
    (len + 1, flags)
}

/// Writes a `LabelOutcome` for each entity in the tag `pairs`, and returns their number.
#[inline(always)]
fn match_entities(pairs: &[[u32; 2]], steps: &[[u8; 128]; 2], out: &mut [u32]) -> usize {
    let (mut previous, mut state, mut len) = ([0u32; 2], 0, 0);
    let transitions = &*TRANSITIONS;
    for &next in pairs {
        let step = |column_index: usize| {
            let (previous_tag, next_tag) = (previous[column_index], next[column_index]);
            usize::from(
                steps[column_index][((previous_tag % 8) << 4
                    | (next_tag % 8) << 1
                    | u32::from(previous_tag ^ next_tag < 8))
                    as usize],
            )
        };
        let input = usize::from(next[0] ^ next[1] < 8) << 9 | step(1) << 6 | step(0) << 3;
        state = usize::from(transitions[(input | (state % 8)) % 1024]);
        out[len] = LabelOutcome::Fn.with_code(previous[0] >> 3) - (state >> 3 & 1) as u32;
        len += state >> 4 & 1;
        out[len] = LabelOutcome::Fp.with_code(previous[1] >> 3);
        len += state >> 5;
        previous = next;
    }
    len
}

/// The transition table of the state machine.
///
/// Index: bits 0-2 are the state (a true entity is open, a predicted entity is open, both match so
/// far), bits 3-5 and 6-8 are the step flags of truth and prediction, and bit 9 is whether their
/// next types are equal.
///
/// Value: bits 0-2 are the next state, and bits 3-5 are whether a true positive, a true entity and
/// a false positive have just closed.
static TRANSITIONS: LazyLock<[u8; 1024]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let bit = |shift: usize| index >> shift & 1 == 1;
        let has_step_flag =
            |column_index: usize, flag: u8| (index >> (3 + 3 * column_index)) as u8 & flag != 0;
        let continues =
            [0, 1].map(|column_index| bit(column_index) && has_step_flag(column_index, CONTINUES));
        let closes = [0, 1].map(|column_index| {
            bit(column_index) && !continues[column_index] && has_step_flag(column_index, CLOSES)
        });
        let opens = [0, 1]
            .map(|column_index| !continues[column_index] && has_step_flag(column_index, OPENS));
        let is_true_positive = bit(2) && closes == [true; 2];
        let agree = (bit(2) && continues == [true; 2]) || (bit(9) && opens == [true; 2]);
        let bits = [
            continues[0] || opens[0],
            continues[1] || opens[1],
            agree,
            is_true_positive,
            closes[0],
            closes[1] && !is_true_positive,
        ];
        bits.iter().rev().fold(0, |packed, &bit| packed << 1 | u8::from(bit))
    })
});
