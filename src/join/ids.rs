//! Row ids in a canonical form, in which the integer 7 and the string "7" are the same id.

use std::ops::Range;

use super::id_types::{format_typed_id, make_missing_id_error};
use crate::column::arrow::KeyType;
use crate::column::{Column, Numbers, StoredStr, StrVisitor, Text, Values, with_slice};
use crate::error::{ElementError, Error, Result};
use crate::kernel::number::Number;
use crate::label::Label;
use crate::memory::{self, Scratch};
use crate::{interrupt, threads};

/// In an encoded id, this byte and eight more are an integer. UTF-8 contains neither marker.
const INTEGER_MARKER: u8 = 0xfe;
const ENCODED_INTEGER_BYTES: usize = 9;
/// In an encoded id, this byte ends a string.
const STRING_END_MARKER: u8 = 0xff;

pub enum Ids {
    Integers(Vec<i64>),
    /// Id `i` is `bytes[offsets[i]..offsets[i + 1]]`: the encoded value of each id column.
    Encoded {
        bytes: Vec<u8>,
        offsets: Vec<usize>,
    },
}

impl Default for Ids {
    fn default() -> Self {
        Self::Integers(Vec::new())
    }
}

impl Ids {
    /// Returns the ids that have the value of each of `components` at each row.
    pub(super) fn from_components(mut components: Vec<Self>) -> Result<Self> {
        let row_count = components.first().map_or(0, Self::row_count);
        if components.len() == 1 {
            return Ok(components.remove(0));
        } else if components.iter().any(|component| component.row_count() != row_count) {
            return Err(Error::invalid("the columns of on differ in length", ""));
        }
        let mut bytes =
            memory::allocate_with_capacity(components.iter().map(Self::encoded_len).sum())?;
        let mut offsets = memory::allocate_zeroed(row_count + 1)?;
        for row in 0..row_count {
            interrupt::check_interrupt_periodically(row)?;
            components.iter().try_for_each(|component| component.write_encoded(row, &mut bytes))?;
            offsets[row + 1] = bytes.len();
        }
        Ok(Self::Encoded { bytes, offsets })
    }

    pub(super) fn from_column(column: &Column, key_type: &Option<KeyType>) -> Result<Self> {
        if column.row_count() != column.len || column.is_ragged() {
            return Err(Error::invalid("on has lists", "name a column of integers or strings"));
        }
        let mut ids = Self::Integers(memory::allocate_with_capacity(column.len)?);
        let mut scratch = Scratch::default();
        for block in threads::split_into_blocks(0..column.len, interrupt::STEPS_PER_CHECK) {
            interrupt::check_interrupt()?;
            column.fill(block.start, &mut vec![(); block.len()], |chunk, rows, _| {
                match (&chunk.values, &chunk.validity) {
                    _ if let Some(key_type) = key_type => ids.push_each(rows, |ids, row| {
                        let value = chunk.read_label(row, &mut scratch)?;
                        ids.push_string(format_typed_id(key_type, &value)?.as_bytes())
                    }),
                    (Values::Text(text @ (Text::Offsets { .. } | Text::Views(_))), None) => {
                        text.visit(PushStrings { rows, ids: &mut ids })
                    }
                    (Values::Numbers(numbers @ Numbers::Stored(_)), None) => {
                        with_slice!(numbers.read(rows, &mut scratch)?, values => {
                            ids.push_each(values.iter(), |ids, value| {
                                ids.push_label(&value.to_label()?)
                            })
                        })
                    }
                    _ => ids.push_each(rows, |ids, row| {
                        ids.push_label(&chunk.read_label(row, &mut scratch)?)
                    }),
                }
            })?;
        }
        Ok(ids)
    }

    /// Calls `push` for each of `items`, and adds the index of the item to any error.
    #[inline(always)]
    fn push_each<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut push: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        items.enumerate().try_for_each(|(index, item)| {
            push(self, item).map_err(|error| error.offset_index(index))
        })
    }

    #[inline(always)]
    pub(super) fn push_label(&mut self, label: &Label) -> Result<()> {
        match label {
            Label::Int(value) => self.push_integer(*value),
            Label::Large(value) => self.push_string(value.to_string().as_bytes()),
            Label::Text(text) => self.push_string(text.as_bytes()),
            Label::Null => self.push_string(b""),
        }
    }

    #[inline(always)]
    fn push_integer(&mut self, value: i64) -> Result<()> {
        match self {
            Self::Integers(values) => memory::push(values, value),
            Self::Encoded { bytes, offsets } => {
                write_integer(value, bytes)?;
                memory::push(offsets, bytes.len())
            }
        }
    }

    #[inline(always)]
    pub(super) fn push_string(&mut self, text: &[u8]) -> Result<()> {
        if let Some(value) = parse_canonical_integer(text) {
            return self.push_integer(value);
        } else if text.is_empty() {
            return Err(make_missing_id_error().into());
        } else if !text.is_ascii() && str::from_utf8(text).is_err() {
            return Err(ElementError::NotText.into());
        }
        let (bytes, offsets) = self.convert_to_encoded(text.len())?;
        bytes.try_reserve(text.len() + 1)?;
        bytes.extend_from_slice(text);
        bytes.push(STRING_END_MARKER);
        memory::push(offsets, bytes.len())
    }

    /// Encodes any integers, reserving memory for as many ids of about `typical_len` bytes.
    #[inline(always)]
    fn convert_to_encoded(
        &mut self,
        typical_len: usize,
    ) -> Result<(&mut Vec<u8>, &mut Vec<usize>)> {
        if let Self::Integers(values) = self {
            let (row_count, values) = (values.capacity(), std::mem::take(values));
            *self = Self::allocate_encoded(row_count, row_count * (typical_len.min(64) + 4))?;
            values.into_iter().try_for_each(|value| self.push_integer(value))?;
        }
        match self {
            Self::Encoded { bytes, offsets } => Ok((bytes, offsets)),
            Self::Integers(_) => unreachable!("they were just converted"),
        }
    }

    fn write_encoded(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Integers(values) => write_integer(values[row], out),
            Self::Encoded { bytes, offsets } => {
                out.try_reserve(offsets[row + 1] - offsets[row])?;
                out.extend_from_slice(&bytes[offsets[row]..offsets[row + 1]]);
                Ok(())
            }
        }
    }

    /// Returns the id at `row` of ids that have one column, unless it is an integer.
    pub(super) fn get_string(&self, row: usize) -> Option<&str> {
        str::from_utf8(self.get_encoded_bytes(row).split_last()?.1).ok()
    }

    /// Returns the encoded id at `row`, which is empty if all ids are integers.
    pub(super) fn get_encoded_bytes(&self, row: usize) -> &[u8] {
        let Self::Encoded { bytes, offsets } = self else { return &[] };
        &bytes[offsets[row]..offsets[row + 1]]
    }

    /// Returns the strings that contain any of the bytes `needles`, among ids that have one column.
    pub(super) fn find_strings(&self, [a, b, c]: [u8; 3]) -> impl Iterator<Item = &str> {
        let (bytes, offsets) = match self {
            Self::Encoded { bytes, offsets } => (&bytes[..], &offsets[..]),
            Self::Integers(_) => Default::default(),
        };
        let mut row = 0;
        memchr::memchr3_iter(a, b, c, bytes).filter_map(move |position| {
            row += offsets[row + 1..].iter().take_while(|&&end| end <= position).count();
            self.get_string(row)
        })
    }

    pub fn row_count(&self) -> usize {
        match self {
            Self::Integers(values) => values.len(),
            Self::Encoded { offsets, .. } => offsets.len() - 1,
        }
    }

    /// Returns the ids of all `batches`, freeing each batch once it is copied.
    pub fn concatenate(batches: Vec<Self>) -> Result<Self> {
        let row_count = batches.iter().map(Self::row_count).sum();
        let mut ids = match batches.iter().all(|batch| matches!(batch, Self::Integers(_))) {
            true => Self::Integers(memory::allocate_with_capacity(row_count)?),
            false => {
                Self::allocate_encoded(row_count, batches.iter().map(Self::encoded_len).sum())?
            }
        };
        for batch in batches {
            interrupt::check_interrupt()?;
            match (&mut ids, batch) {
                (Self::Integers(values), Self::Integers(batch)) => values.extend(batch),
                (
                    Self::Encoded { bytes, offsets },
                    Self::Encoded { bytes: batch, offsets: ends },
                ) => {
                    offsets.extend(ends[1..].iter().map(|end| bytes.len() + end));
                    bytes.extend(batch);
                }
                (ids, Self::Integers(batch)) => {
                    batch.into_iter().try_for_each(|value| ids.push_integer(value))?
                }
                _ => unreachable!("the result is encoded if any batch is"),
            }
        }
        Ok(ids)
    }

    /// Returns no ids, with memory reserved for `row_count` encoded ids of `byte_count` in all.
    fn allocate_encoded(row_count: usize, byte_count: usize) -> Result<Self> {
        let mut offsets = memory::allocate_with_capacity(row_count + 1)?;
        offsets.push(0);
        Ok(Self::Encoded { bytes: memory::allocate_with_capacity(byte_count)?, offsets })
    }

    /// Returns the number of bytes of all ids when they are encoded.
    fn encoded_len(&self) -> usize {
        match self {
            Self::Integers(values) => ENCODED_INTEGER_BYTES * values.len(),
            Self::Encoded { bytes, .. } => bytes.len(),
        }
    }

    /// Returns the value of each id column at `row`.
    pub fn decode(&self, row: usize) -> Result<Vec<Label>> {
        let (mut encoded, mut values) = (Vec::new(), Vec::new());
        self.write_encoded(row, &mut encoded)?;
        let mut rest = &encoded[..];
        while !rest.is_empty() {
            if let Some(([INTEGER_MARKER, integer @ ..], tail)) =
                rest.split_first_chunk::<ENCODED_INTEGER_BYTES>()
            {
                values.push(Label::Int(i64::from_le_bytes(*integer)));
                rest = tail;
            } else {
                let len = rest.iter().take_while(|&&byte| byte != STRING_END_MARKER).count();
                values.push(Label::from_utf8(&rest[..len])?);
                rest = rest.get(len + 1..).unwrap_or_default();
            }
        }
        Ok(values)
    }
}

fn write_integer(value: i64, out: &mut Vec<u8>) -> Result<()> {
    out.try_reserve(ENCODED_INTEGER_BYTES)?;
    out.push(INTEGER_MARKER);
    out.extend_from_slice(&value.to_le_bytes());
    Ok(())
}

/// Returns the integer whose shortest decimal spelling is `text`.
#[inline(always)]
fn parse_canonical_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'1'..=b'9', ..] if text.len() <= 18 => text.iter().try_fold(0, |value, byte| {
            byte.is_ascii_digit().then(|| 10 * value + i64::from(byte - b'0'))
        }),
        [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if text.len() <= 20 => {
            str::from_utf8(text).ok()?.parse().ok()
        }
        _ => None,
    }
}

struct PushStrings<'a> {
    rows: Range<usize>,
    ids: &'a mut Ids,
}

impl StrVisitor for PushStrings<'_> {
    type Output = Result<()>;

    fn visit_strings<'a>(self, get_string: impl Fn(usize) -> StoredStr<'a>) -> Result<()> {
        self.ids.push_each(self.rows, |ids, row| ids.push_string(get_string(row).bytes()?))
    }
}
