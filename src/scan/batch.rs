//! The decoded rows of one or more files.

use std::sync::Arc;

use arrow_schema::DataType;

use crate::column::arrow::ArrowColumn;
use crate::column::{Chunk, Column, RowShape, Values};
use crate::error::Result;
use crate::label::Label;

pub enum BatchColumn {
    /// A column, and its Arrow type if it is from a Parquet file.
    Decoded(ArrowColumn, Option<Arc<DataType>>),
    /// The JSON text of each row, if the rows are objects or lists of lists.
    NestedJson(Vec<Label>),
}

/// Consecutive rows of one file.
#[derive(Clone, Copy)]
pub struct Segment {
    pub file_index: usize,
    pub row_count: usize,
}

pub struct Batch {
    pub columns: Vec<BatchColumn>,
    pub segments: Vec<Segment>,
}

impl From<Column> for BatchColumn {
    fn from(column: Column) -> Self {
        Self::Decoded(ArrowColumn { column, ..ArrowColumn::default() }, None)
    }
}

impl BatchColumn {
    pub fn into_column(self) -> Option<Column> {
        if let Self::Decoded(decoded, _) = self { Some(decoded.column) } else { None }
    }

    fn can_concatenate(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Decoded(left, left_type), Self::Decoded(right, right_type)) => {
                left_type == right_type
                    && left.column.is_ragged() == right.column.is_ragged()
                    && (&left.key_type, left.ordered) == (&right.key_type, right.ordered)
                    && left.fields.is_empty()
            }
            _ => false,
        }
    }
}

impl Batch {
    pub fn row_count(&self) -> usize {
        self.segments.iter().map(|segment| segment.row_count).sum()
    }

    /// Returns the number of values in the largest column.
    pub(super) fn value_count(&self) -> usize {
        let lengths = self.columns.iter().map(|column| match column {
            BatchColumn::Decoded(decoded, _) => decoded.column.len,
            BatchColumn::NestedJson(_) => 0,
        });
        lengths.fold(self.row_count(), usize::max)
    }

    pub(super) fn can_concatenate(&self, other: &Self) -> bool {
        self.columns.iter().zip(&other.columns).all(|(left, right)| left.can_concatenate(right))
    }

    /// Joins `batches`, for each pair of which `can_concatenate` is true, without copying values.
    pub(super) fn concatenate(mut batches: Vec<Self>) -> Result<Option<Self>> {
        if batches.len() <= 1 {
            return Ok(batches.pop());
        }
        let segments = batches.iter().flat_map(|batch| batch.segments.clone()).collect();
        let mut columns = Vec::new();
        for column_index in 0..batches[0].columns.len() {
            let parts =
                batches.iter_mut().filter_map(|batch| match &mut batch.columns[column_index] {
                    BatchColumn::Decoded(decoded, _) => Some(std::mem::take(&mut decoded.column)),
                    BatchColumn::NestedJson(_) => None,
                });
            let column = Column::concatenate(parts.collect())?;
            if let BatchColumn::Decoded(first, _) = &batches[0].columns[column_index] {
                columns.push(BatchColumn::Decoded(ArrowColumn { column, ..first.clone() }, None));
            }
        }
        Ok(Some(Self { columns, segments }))
    }
}

/// Returns a column of `row_count` missing values.
pub(super) fn make_null_column(row_count: usize) -> Column {
    Column::new(vec![Chunk::new(row_count, Values::Nulls, None)], RowShape::Flat)
}
