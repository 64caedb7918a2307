//! Shape operations that do not copy values: concatenation, broadcasting and transposition.

use std::ops::Range;
use std::sync::Arc;

use super::chunk::{Chunk, Values};
use super::chunked::{Column, RowShape};
use super::offsets::Offsets;
use super::strided::{Axis, AxisTransform};
use crate::error::{Argument, ElementError, Error, ErrorKind, Result};
use crate::memory::{self, Scratch};
use crate::threads;

impl Column {
    /// Returns a column with the rows of all `columns`, in order.
    pub fn concatenate(mut columns: Vec<Self>) -> Result<Self> {
        if columns.iter().any(|column| column.row_count() > 0) {
            columns.retain(|column| column.row_count() > 0);
        }
        if columns.len() <= 1 {
            return Ok(columns.pop().unwrap_or_default());
        }
        let inner_dimensions = &columns[0].dimensions()[1..];
        let has_same_shape =
            |column: &Self| !column.is_ragged() && column.dimensions()[1..] == *inner_dimensions;
        let row_shape = if columns.iter().all(has_same_shape) {
            RowShape::from_dimensions(
                [&[columns.iter().map(Self::row_count).sum()], inner_dimensions].concat(),
            )
        } else {
            let mut offsets = Offsets::default();
            columns.iter().try_for_each(|column| match &column.row_shape {
                RowShape::Ragged(column_offsets) => offsets.append(column_offsets),
                _ => offsets.append(&Offsets::new(column.row_count(), column.len, None, None)),
            })?;
            RowShape::Ragged(Arc::new(offsets))
        };
        let mut chunks =
            memory::allocate_with_capacity(columns.iter().map(|column| column.chunks.len()).sum())?;
        chunks.extend(columns.into_iter().flat_map(|column| column.chunks));
        Ok(Self::new(chunks, row_shape))
    }

    /// Returns this column as a single row.
    pub fn into_row(self) -> Self {
        Self {
            row_shape: RowShape::Ragged(Arc::new(Offsets::new(1, self.len, None, None))),
            ..self
        }
    }

    pub fn is_ragged(&self) -> bool {
        matches!(self.row_shape, RowShape::Ragged(_))
    }

    /// Appends to `chunks` views of exactly the values in `range`.
    pub fn slice_into(&self, range: Range<usize>, chunks: &mut Vec<Chunk>) -> Result<()> {
        let candidates = Chunk::find_chunks_from(&self.chunks, range.start).iter();
        candidates.take_while(|chunk| chunk.start < range.end).try_for_each(|chunk| {
            let (overlap_start, overlap_end) =
                (range.start.max(chunk.start), range.end.min(chunk.start + chunk.len));
            let skip = chunk.skip + overlap_start - chunk.start;
            memory::push(chunks, Chunk { skip, len: overlap_end - overlap_start, ..chunk.clone() })
        })
    }

    /// Converts a ragged column to a dense one if all non-null rows have the same length. A null
    /// row becomes a row of null values. Any other column is returned unchanged.
    pub fn into_dense(self) -> Result<Self> {
        if !self.is_ragged() {
            return Ok(self);
        }
        let (mut width, mut scratch, mut null_rows) = (None, Scratch::default(), Vec::new());
        // For each run of non-null rows: its value range, and the number of null rows after it.
        let mut runs = vec![(0..0, 0)];
        for rows in threads::split_into_blocks(0..self.row_count(), 4096) {
            let mut offsets = memory::allocate_zeroed(rows.len() + 1)?;
            self.read_offsets(rows.start, &mut scratch, &mut offsets)?;
            self.find_null_rows(rows, &mut scratch, &mut null_rows)?;
            let mut null_rows = null_rows.iter().peekable();
            for (row, offsets) in offsets.windows(2).enumerate() {
                let (run, null_count) = runs.last_mut().expect("runs is never empty");
                if null_rows.next_if_eq(&&row).is_some() {
                    *null_count += 1;
                } else if *width.get_or_insert(offsets[1] - offsets[0]) != offsets[1] - offsets[0] {
                    return Ok(self);
                } else if *null_count == 0 {
                    run.end = offsets[1];
                } else {
                    memory::push(&mut runs, (offsets[0]..offsets[1], 0))?;
                }
            }
        }
        let width = width.unwrap_or((self.len / self.row_count().max(1)).max(1));
        let mut chunks = Vec::new();
        for (run, null_count) in runs {
            self.slice_into(run, &mut chunks)?;
            memory::push(&mut chunks, Chunk::new(null_count * width, Values::Nulls, None))?;
        }
        Ok(Self::new(chunks, RowShape::Dense(vec![self.row_count(), width])).with_name(self.name))
    }

    /// Reshapes each row of a two-dimensional column into items of shape `item_shape`.
    pub fn with_row_shape(mut self, item_shape: &[usize]) -> Self {
        if let &[row_count, width] = self.dimensions() {
            self.row_shape = RowShape::Dense(
                [&[row_count, width / item_shape.iter().product::<usize>().max(1)], item_shape]
                    .concat(),
            );
        }
        self
    }

    /// Reshapes `(n, 1)` to `(n,)`. Any other shape is unchanged.
    pub fn squeeze(mut self) -> Self {
        if let [_, 1] = self.dimensions() {
            self.row_shape = RowShape::Flat;
        }
        self
    }

    /// Returns an error unless `other` has the same shape, including the length of each row.
    pub fn validate_same_shape(&self, other: &Self) -> Result<()> {
        let is_ragged = self.is_ragged() || other.is_ragged();
        let get_shape = |column: &Self| {
            if is_ragged { vec![column.row_count()] } else { column.dimensions().to_vec() }
        };
        if (is_ragged || self.dimensions() != other.dimensions())
            && get_shape(self) != get_shape(other)
        {
            return Err(make_shape_mismatch_error(
                (self.name, &get_shape(self)),
                (other.name, &get_shape(other)),
            ));
        }
        let (mut scratch, mut null_rows) = (Scratch::default(), Vec::new());
        for rows in
            threads::split_into_blocks(0..if is_ragged { self.row_count() } else { 0 }, 4096)
        {
            let mut offsets = [
                memory::allocate_zeroed(rows.len() + 1)?,
                memory::allocate_zeroed(rows.len() + 1)?,
            ];
            for (column, offsets) in [self, other].into_iter().zip(&mut offsets) {
                column.read_offsets(rows.start, &mut scratch, offsets)?;
                column.find_null_rows(rows.clone(), &mut scratch, &mut null_rows)?;
                if let Some(row) = null_rows.first() {
                    let error = ElementError::other(
                        ErrorKind::Missing,
                        "is null as a whole",
                        "drop such rows",
                    );
                    return Err(column.make_row_error(rows.start + row, error));
                }
            }
            if let Some(row) =
                (0..rows.len()).find(|&row| offsets[0][row + 1] != offsets[1][row + 1])
            {
                let lengths = offsets.map(|offsets| offsets[row + 1] - offsets[row]);
                return Err(self.make_length_error(other, rows.start + row, lengths));
            }
        }
        Ok(())
    }

    /// Returns the error for a `row` that has `len` values in `self` but `other_len` in `other`.
    pub fn make_length_error(
        &self,
        other: &Self,
        row: usize,
        [len, other_len]: [usize; 2],
    ) -> Error {
        let problem = format!("has {other_len} values but that row of {} has {len}", self.name);
        other.make_row_error(
            row,
            ElementError::other(ErrorKind::Shape, problem, "pass rows of the same length"),
        )
    }

    /// Broadcasts this column to the shape of `other`. It must already have that shape, or have one
    /// value per row of `other`.
    pub fn broadcast_to(self, other: &Self) -> Result<Self> {
        if matches!(
            (&self.row_shape, &other.row_shape),
            (RowShape::Flat, RowShape::Dense(_) | RowShape::Ragged(_))
        ) && self.len == other.row_count()
        {
            return Ok(Self {
                len: other.len,
                row_shape: other.row_shape.clone(),
                is_broadcast: true,
                ..self
            });
        }
        other.validate_same_shape(&self).map(|()| self)
    }

    /// Returns the axes sorted by decreasing absolute stride, or `None` if that is already their
    /// order (row-major) or the column is not numeric.
    pub fn find_memory_order(&self) -> Option<Vec<usize>> {
        let Values::Numbers(numbers) = &self.chunks.first()?.values else {
            return None;
        };
        let axes = numbers.axes();
        let mut order: Vec<_> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(axes[axis].stride.unsigned_abs()));
        (!order.is_sorted()).then_some(order)
    }

    /// Returns this array with its axes permuted by `order`, or `None` if it is not numeric.
    pub fn transpose(&self, order: &[usize]) -> Option<Self> {
        let is_permutation = (0..order.len()).all(|axis| order.contains(&axis));
        let is_supported =
            order.len() == self.dimensions().len() && (order[0] == 0 || self.chunks.len() <= 1);
        let permute_axes = |axes: &[Axis]| (0, order.iter().map(|&axis| axes[axis]).collect());
        (is_permutation && is_supported).then(|| self.apply_view(&permute_axes))?
    }

    /// Returns `array[..., index]`, or `None` if the array is not numeric.
    pub fn select_last_axis(&self, index: usize) -> Option<Self> {
        let last_axis = self.dimensions().len() - 1;
        let select_index =
            |axes: &[Axis]| (index as isize * axes[last_axis].stride, axes[..last_axis].to_vec());
        (last_axis > 0 && index < self.dimensions()[last_axis])
            .then(|| self.apply_view(&select_index))?
    }

    /// Applies `view` to the axes of each chunk. Returns `None` if a chunk does not support it.
    pub fn apply_view(&self, view: AxisTransform) -> Option<Self> {
        let (RowShape::Dense(shape), false) = (&self.row_shape, self.is_broadcast) else {
            return None;
        };
        let (mut chunk_shape, width) = (shape.clone(), shape[1..].iter().product::<usize>().max(1));
        let compute_view_shape = |shape: &[usize]| -> Vec<usize> {
            let axes: Vec<_> = shape.iter().map(|&len| Axis { len, stride: 0 }).collect();
            view(&axes).1.iter().map(|axis| axis.len).collect()
        };
        let mut chunks = self.chunks.clone();
        for Chunk { skip, len, values, validity, .. } in &mut chunks {
            chunk_shape[0] = len.is_multiple_of(width).then_some(*len / width)?;
            match values {
                Values::Numbers(numbers) => {
                    *numbers = numbers.apply_view(*skip, &chunk_shape, view)?
                }
                Values::Nulls => {}
                _ => return None,
            }
            if let Some(validity) = validity {
                validity.flags = validity.flags.apply_view(*skip, &chunk_shape, view)?;
            }
            (*skip, *len) = (0, compute_view_shape(&chunk_shape).iter().product());
        }
        Some(
            Self::new(chunks, RowShape::from_dimensions(compute_view_shape(shape)))
                .with_name(self.name),
        )
    }
}

impl RowShape {
    pub fn from_dimensions(shape: Vec<usize>) -> Self {
        if shape.len() > 1 { Self::Dense(shape) } else { Self::Flat }
    }
}

/// Returns the error for two arguments, each a name and a shape, whose shapes do not match.
pub fn make_shape_mismatch_error(
    (left, left_shape): (Argument, &[usize]),
    (right, right_shape): (Argument, &[usize]),
) -> Error {
    let format_tuple = |shape: &[usize]| match shape {
        [len] => format!("({len},)"),
        _ => format!("{shape:?}").replace('[', "(").replace(']', ")"),
    };
    if let ([left_len], [right_len]) = (left_shape, right_shape) {
        let problem = format!("{left} has {left_len} rows but {right} has {right_len}");
        return Error::from_kind(ErrorKind::Length, problem, "pass columns of the same length");
    }
    let is_prediction = matches!(right, Argument::YPred | Argument::PredA | Argument::PredB);
    let (kind, remedy) = match right {
        Argument::By => (ErrorKind::Shape, "pass several keys as a tuple"),
        _ if left_shape[0] != right_shape[0] => {
            (ErrorKind::Length, "pass arrays of the same shape")
        }
        Argument::SampleWeight => (ErrorKind::WeightShape, "pass a weight for each row"),
        _ if left_shape
            .iter()
            .filter(|&&len| len != 1)
            .eq(right_shape.iter().filter(|&&len| len != 1)) =>
        {
            (ErrorKind::Shape, "remove the axis of length 1, for example with squeeze")
        }
        _ if is_prediction && left_shape.len().abs_diff(right_shape.len()) == 1 => (
            ErrorKind::Shape,
            "wrap scores for each class, or one-hot rows, in fbeta.argmax(scores, axis)",
        ),
        _ => (ErrorKind::Shape, "pass arrays of the same shape"),
    };
    let (left_text, right_text) = (format_tuple(left_shape), format_tuple(right_shape));
    Error::from_kind(
        kind,
        format!("{left} has shape {left_text} but {right} has shape {right_text}"),
        remedy,
    )
}
