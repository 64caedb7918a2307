//! Labels, which compare by value regardless of the container or dtype that stored them.

use std::cmp::Ordering;
use std::fmt;

use arcstr::ArcStr;

use crate::error::{ElementError, Error, ErrorKind, Result};
use crate::{interrupt, memory};

/// Ordered as numpy sorts them: numbers by value, text by code point.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Int(i64),
    /// An integer above `i64::MAX`.
    Large(u64),
    /// `ArcStr` is a thin pointer, which keeps `Label` at 16 bytes.
    Text(ArcStr),
    /// A missing value. Valid as a group key, never as a class.
    Null,
}

impl Label {
    #[inline]
    pub fn from_integer(value: i128) -> Result<Self> {
        let signed = i64::try_from(value).map(Self::Int);
        let label = signed.or_else(|_| u64::try_from(value).map(Self::Large));
        label.map_err(|_| ElementError::TooLarge.into())
    }

    #[inline]
    pub fn from_float(value: f64) -> Result<Self> {
        if value.abs() < 9e18 && value as i64 as f64 == value {
            Ok(Self::Int(value as i64))
        } else if value.is_nan() {
            Ok(Self::Null)
        } else if value.is_infinite() {
            Err(ElementError::Infinite.into())
        } else if value.fract() != 0.0 {
            Err(ElementError::Fraction(value).into())
        } else {
            Self::from_integer(value as i128)
        }
    }

    pub fn from_utf8(bytes: &[u8]) -> Result<Self> {
        // Copy before validating: another thread may modify `bytes` after the UTF-8 check.
        let copy = memory::copy_slice(bytes)?;
        Self::from_text(str::from_utf8(&copy).map_err(|_| ElementError::NotText)?)
    }

    pub fn from_text(text: &str) -> Result<Self> {
        // `try_alloc` requires text that is not empty.
        if text.is_empty() {
            return Ok(Self::Text(ArcStr::new()));
        }
        ArcStr::try_alloc(text).map(Self::Text).ok_or(Error::OutOfMemory)
    }

    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Int(value) = *self { Some(value) } else { None }
    }

    /// Returns a sort key that is non-decreasing in label order. Its top 96 bits decide most
    /// comparisons. Skips the first `common_prefix_len` bytes of a text label, which must be
    /// identical in all labels that are compared.
    pub fn compute_sort_prefix(&self, common_prefix_len: usize) -> u128 {
        const KIND_SHIFT: u32 = 126;
        match self {
            Self::Int(value) => u128::from(value.abs_diff(i64::MIN)) << 61,
            Self::Large(value) => (u128::from(*value) + (1 << 63)) << 61,
            Self::Text(text) => {
                let mut bytes = [0; 16];
                (bytes.iter_mut().zip(text.bytes().skip(common_prefix_len)))
                    .for_each(|(slot, byte)| *slot = byte);
                (1 << KIND_SHIFT) | (u128::from_be_bytes(bytes) >> 2)
            }
            Self::Null => 2 << KIND_SHIFT,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Returns the labels that `text` lists between copies of `separator`, without surrounding
    /// spaces. A whitespace `separator` matches any whitespace, but only one that has a space
    /// matches spaces, since labels between tabs or newlines may have several words.
    pub fn split_text<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
        let is_whitespace = separator.trim_start().is_empty();
        let at_whitespace = is_whitespace.then(|| {
            let matches_spaces = separator.contains(' ');
            text.split(move |c: char| c.is_whitespace() && (matches_spaces || c.is_control()))
        });
        let at_separator = (!is_whitespace).then(|| text.split(separator));
        let labels = at_whitespace.into_iter().flatten().chain(at_separator.into_iter().flatten());
        labels.map(str::trim).filter(|label| !label.is_empty())
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Large(value) => value.fmt(f),
            Self::Text(text) => write!(f, "'{}'", text.escape_debug()),
            Self::Null => f.write_str("None"),
        }
    }
}

/// Returns an error if one of `left` and `right` contains strings and the other numbers. `subject`
/// names the two lists in the message.
pub fn validate_same_kind(left: &[Label], right: &[Label], subject: &str) -> Result<()> {
    match (left.first(), right.first()) {
        (Some(a), Some(b)) if a.is_text() != b.is_text() => Err(Error::from_kind(
            ErrorKind::MixedKinds,
            format!("{subject} mix strings with numbers ({a} and {b})"),
            "convert all to one kind",
        )),
        _ => Ok(()),
    }
}

/// Formats the first ten `labels` with `format_label`, for an error message.
pub fn format_truncated_list(labels: &[Label], format_label: impl Fn(&Label) -> String) -> String {
    format_list(labels, 10, format_label)
}

/// Formats at most `max_count` of `labels`, as Python's `format_truncated_list` does.
pub fn format_list(
    labels: &[Label],
    max_count: usize,
    format_label: impl Fn(&Label) -> String,
) -> String {
    let formatted: Vec<_> = labels.iter().take(max_count).map(format_label).collect();
    match labels.len() - formatted.len() {
        0 => format!("[{}]", formatted.join(", ")),
        omitted_count => format!("[{}] and {omitted_count} more", formatted.join(", ")),
    }
}

/// Returns the index in `sorted` of each of `targets`, or `None` for an absent label.
pub fn find_indices(
    targets: &[Label],
    sorted: &[Label],
) -> impl ExactSizeIterator<Item = Option<usize>> {
    // `targets` is usually ascending, so try the index after the previous result first, and fall
    // back to binary search.
    let mut next_index = 0;
    targets.iter().map(move |label| {
        let is_ascending = next_index == 0 || sorted[next_index - 1] < *label;
        let search_result =
            match sorted.get(next_index).map_or(Ordering::Less, |candidate| label.cmp(candidate)) {
                Ordering::Equal => Ok(next_index),
                Ordering::Less if is_ascending => Err(next_index),
                _ => sorted.binary_search(label),
            };
        next_index = search_result.map_or_else(|index| index, |index| index + 1);
        search_result.ok()
    })
}

/// Maps a label to its index in an unsorted list of distinct labels, such as column names.
pub struct LabelIndex(Vec<(Label, usize)>);

impl LabelIndex {
    pub fn new(labels: &[Label]) -> Result<Self> {
        let mut sorted = memory::collect(labels.iter().cloned().zip(0..labels.len()))?;
        sorted.sort_unstable();
        Ok(Self(sorted))
    }

    pub fn find(&self, label: &Label) -> Option<usize> {
        self.0
            .binary_search_by_key(&label, |(candidate, _)| candidate)
            .ok()
            .map(|index| self.0[index].1)
    }
}

/// The sorted union of two sorted lists, computed by a two-way merge in linear time.
pub struct Union {
    pub labels: Vec<Label>,
    /// The index in the union of each element of the left list.
    pub left: Vec<u32>,
    /// The index in the union of each element of the right list.
    pub right: Vec<u32>,
}

impl Union {
    pub fn new(left: &[Label], right: &[Label]) -> Result<Self> {
        Self::from_tuples(left, right, 1)
    }

    /// Same as `new`, but each element is a tuple of `width` consecutive labels.
    #[inline(always)]
    fn from_tuples(mut left: &[Label], mut right: &[Label], width: usize) -> Result<Self> {
        let mut labels = memory::allocate_with_capacity(left.len() + right.len())?;
        let (mut left_indices, mut right_indices) = (
            memory::allocate_with_capacity(left.len() / width)?,
            memory::allocate_with_capacity(right.len() / width)?,
        );
        for index in 0.. {
            interrupt::check_interrupt_periodically(index as usize)?;
            let (order, minimum) = match (left.get(..width), right.get(..width)) {
                (Some(left_tuple), Some(right_tuple)) => {
                    let order = left_tuple.cmp(right_tuple);
                    (order, if order.is_le() { left_tuple } else { right_tuple })
                }
                (Some(left_tuple), None) => (Ordering::Less, left_tuple),
                (None, Some(right_tuple)) => (Ordering::Greater, right_tuple),
                (None, None) => break,
            };
            minimum.iter().for_each(|label| labels.push(label.clone()));
            if order.is_le() {
                left_indices.push(index);
                left = &left[width..];
            }
            if order.is_ge() {
                right_indices.push(index);
                right = &right[width..];
            }
        }
        Ok(Self { labels, left: left_indices, right: right_indices })
    }
}

/// Sorted group keys. Each key is a tuple with one label per grouping column.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// The keys, concatenated.
    pub labels: Vec<Label>,
    /// Labels per key.
    pub width: usize,
}

impl Keys {
    /// Returns the number of groups. Ungrouped rows (`width == 0`) form one group.
    pub fn count(&self) -> usize {
        self.labels.len().checked_div(self.width).unwrap_or(1)
    }

    #[inline]
    pub fn get(&self, group: usize) -> &[Label] {
        &self.labels[group * self.width..][..self.width]
    }

    /// Returns the index of each key of `subset`, or `None` unless all are keys of `self`.
    fn try_find_subset(&self, subset: &Self) -> Result<Option<Vec<u32>>> {
        let (mut indices, mut next_index) = (memory::allocate_with_capacity(subset.count())?, 0);
        for key in subset.labels.chunks(self.width.max(1)) {
            let Some(index) = self.find_from(next_index, key) else { return Ok(None) };
            indices.push(index as u32);
            next_index = index + 1;
        }
        Ok(Some(indices))
    }

    /// Finds `key` at or after the index `start`, by exponential search.
    fn find_from(&self, mut start: usize, key: &[Label]) -> Option<usize> {
        let (mut step, count) = (1, self.count());
        while start < count {
            let probe = (start + step - 1).min(count - 1);
            match self.get(probe).cmp(key) {
                Ordering::Equal => return Some(probe),
                Ordering::Less => (start, step) = (probe + 1, 2 * step),
                Ordering::Greater if probe == start => break,
                Ordering::Greater => step = 1,
            }
        }
        None
    }

    /// Returns the index of each key of `subset`, all of which are keys of `self`.
    pub fn find_subset(&self, subset: &Self) -> Result<Vec<u32>> {
        Ok(self.try_find_subset(subset)?.expect("the keys are a subset"))
    }

    /// Returns the union of the keys, without copying `self` if `other` has no new key.
    pub fn union_if_new(self, other: &Self) -> Result<Self> {
        match self.try_find_subset(other)? {
            Some(_) => Ok(self),
            None => Ok(self.union(other)?.0),
        }
    }

    /// Returns the union of the keys, and the index in it of each group of `self` and of `other`.
    pub fn union(&self, other: &Self) -> Result<(Self, [Vec<u32>; 2])> {
        let width = self.width.max(other.width);
        let Union { labels, left, right } = match width {
            0 | 1 => Union::new(&self.labels, &other.labels)?,
            _ => Union::from_tuples(&self.labels, &other.labels, width)?,
        };
        Ok((Self { labels, width }, [left, right]))
    }
}
