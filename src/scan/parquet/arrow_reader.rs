//! Reading one column of any type through the `parquet` crate's Arrow reader.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::page_source::{CheckedPages, FileBytes, make_parquet_error};
use super::schema::StoredColumn;
use crate::column::arrow::{ArrowColumn, ColumnViewBuilder};

/// One row group, as the Arrow reader takes it.
pub struct RowGroup<'a> {
    pub bytes: &'a FileBytes,
    pub metadata: &'a ParquetMetaData,
    pub index: usize,
}

impl RowGroup<'_> {
    pub fn open_pages(&self, leaf_index: usize) -> ParquetResult<CheckedPages> {
        CheckedPages::new(
            self.bytes,
            self.metadata.row_group(self.index).column(leaf_index),
            self.num_rows(),
        )
    }
}

struct SingleChunk(Option<CheckedPages>);

impl Iterator for SingleChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for SingleChunk {}

impl RowGroups for RowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.row_group(self.index).num_rows().max(0) as usize
    }

    fn column_chunks(&self, leaf_index: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(SingleChunk(Some(self.open_pages(leaf_index)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

pub struct ArrowReader(ParquetRecordBatchReader);

impl ArrowReader {
    pub fn new(
        row_group: &RowGroup,
        column: &StoredColumn,
        batch_rows: usize,
    ) -> ParquetResult<Self> {
        let schema = row_group.metadata.file_metadata().schema_descr();
        let mask = ProjectionMask::leaves(schema, column.leaves.clone());
        let levels = parquet_to_arrow_field_levels(schema, mask, Some(&column.file_fields))?;
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, row_group, batch_rows, None)
            .map(Self)
    }

    /// Returns the next batch of `column`, which has no rows at the end of the row group.
    pub fn read_batch(&mut self, column: &StoredColumn) -> ParquetResult<ArrowColumn> {
        let Some(batch) = self.0.next().transpose()? else {
            return Ok(ArrowColumn::default());
        };
        let mut array = batch.column(0).clone();
        for _ in 0..column.struct_depth {
            let parent =
                array.as_struct_opt().ok_or_else(|| make_parquet_error("expected a struct"))?;
            array = parent.flatten().1[0].clone();
        }
        let field = column.field.as_ref().clone().with_data_type(array.data_type().clone());
        let array = Arc::new(FFI_ArrowArray::new(&array.to_data()));
        let viewer = ColumnViewBuilder::new(&column.description, column.is_key);
        let mut column = viewer.view_field(&field, |viewer| viewer.view_array(&field, &array))?;
        // Only a dictionary of strings is stored in its order. Any other is in the order of the rows.
        column.ordered &=
            matches!(field.data_type(), DataType::Dictionary(_, entry) if entry.is_string());
        Ok(column)
    }
}
