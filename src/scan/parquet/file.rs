//! One Parquet file: its footer, and its row groups as batches.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_schema::DataType;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Encoding;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};

use super::arrow_reader::{ArrowReader, RowGroup};
use super::page_decoder::PageDecoder;
use super::page_source::{FileBytes, catch_panic, make_parquet_error};
use super::schema::{ColumnOrigin, resolve_columns};
use crate::column::arrow::ArrowColumn;
use crate::error::{Error, Result};
use crate::scan::batch::{Batch, BatchColumn, Segment};
use crate::scan::decompress;
use crate::scan::request::{FileRequest, ScanRequest};

/// A file up to this size is read with one system call.
const MAX_WHOLE_READ_BYTES: usize = 256 << 10;
/// A batch has `ScanRequest::block_bytes` divided by this many values.
const BYTES_PER_VALUE: usize = 4;

pub struct ParquetFile {
    request: Arc<ScanRequest>,
    file_index: usize,
    bytes: FileBytes,
    metadata: ParquetMetaData,
    columns: Vec<ColumnOrigin>,
    /// The index of the first row of each row group.
    first_rows: Vec<usize>,
}

enum ColumnReader {
    Pages(Box<PageDecoder>),
    Arrow(ArrowReader),
    /// The file does not store the values.
    Computed,
}

/// The readers of one row group.
struct RowGroupReader {
    file: Arc<ParquetFile>,
    readers: Vec<ColumnReader>,
    batch_rows: usize,
    next_row: usize,
    remaining_rows: usize,
}

impl ParquetFile {
    /// Reads the footer of a file of `size` bytes. Returns `None` if the file has no columns.
    pub fn open(
        request: Arc<ScanRequest>,
        file_index: usize,
        size: usize,
    ) -> Result<Option<Arc<Self>>> {
        let file = &request.files[file_index];
        let opened = catch_panic(|| {
            let bytes = open_parquet_bytes(file, size)?;
            if bytes.len() == 0 {
                let remedy = "write it again or delete it, since a Parquet file has a footer even without rows";
                return Err(file.make_error("the file has 0 bytes", remedy).into());
            }
            let metadata = read_footer(&bytes)?;
            if metadata.file_metadata().schema_descr().num_columns() == 0 {
                return Ok(None);
            }
            let columns = resolve_columns(&request, file, metadata.file_metadata())?;
            let first_rows = metadata.row_groups().iter().scan(0, |next_row, row_group| {
                Some(std::mem::replace(next_row, *next_row + row_group.num_rows() as usize))
            });
            Ok(Some(Arc::new(Self {
                first_rows: first_rows.collect(),
                request: request.clone(),
                file_index,
                bytes,
                metadata,
                columns,
            })))
        });
        opened.map_err(|error| convert_error(file, error))
    }

    pub fn request(&self) -> &ScanRequest {
        &self.request
    }

    pub fn row_group_count(&self) -> usize {
        self.metadata.num_row_groups()
    }

    /// Returns the number of values in the requested columns of a row group.
    fn count_values(&self, row_group: usize) -> usize {
        let leaves = self
            .columns
            .iter()
            .filter_map(ColumnOrigin::as_stored)
            .flat_map(|column| &column.leaves);
        let chunks =
            leaves.filter_map(|&leaf| self.metadata.row_group(row_group).columns().get(leaf));
        chunks.fold(0, |count, chunk| count.saturating_add(chunk.num_values().max(0) as usize))
    }

    /// Returns the row groups from `first` on that make up about one batch, or at least one group.
    pub fn choose_row_groups(&self, first: usize) -> Range<usize> {
        let (mut end, mut value_count) = (first, 0usize);
        while end < self.row_group_count()
            && value_count < self.request.block_bytes / BYTES_PER_VALUE / 2 + 1
        {
            value_count = value_count.saturating_add(self.count_values(end));
            end += 1;
        }
        first..end
    }

    pub fn read_row_groups(
        self: Arc<Self>,
        mut row_groups: Range<usize>,
    ) -> Box<dyn Iterator<Item = Result<Batch>> + Send> {
        let mut reader = None::<RowGroupReader>;
        Box::new(std::iter::from_fn(move || {
            let batch = catch_panic(|| {
                loop {
                    match &mut reader {
                        Some(reader) if reader.remaining_rows > 0 => {
                            return reader.read_batch().map(Some);
                        }
                        _ => match row_groups.next() {
                            Some(index) => reader = Some(RowGroupReader::new(self.clone(), index)?),
                            None => return Ok(None),
                        },
                    }
                }
            });
            batch
                .map_err(|error| convert_error(&self.request.files[self.file_index], error))
                .transpose()
        }))
    }
}

impl RowGroupReader {
    fn new(file: Arc<ParquetFile>, index: usize) -> ParquetResult<Self> {
        let row_group = RowGroup { bytes: &file.bytes, metadata: &file.metadata, index };
        let row_count = row_group.num_rows();
        let values_per_row = file.count_values(index).div_ceil(row_count.max(1)).max(2);
        // Lists are mostly logits, which take little time a value to count.
        let batch_values =
            file.request.block_bytes / BYTES_PER_VALUE * if values_per_row > 8 { 2 } else { 1 };
        let batch_count = row_count.div_ceil((batch_values / values_per_row).max(1));
        let batch_rows = row_count.div_ceil(batch_count.max(1)).max(1);
        let make_reader = |column: &ColumnOrigin| {
            let Some(column) = column.as_stored().filter(|_| row_count > 0) else {
                return Ok(ColumnReader::Computed);
            };
            let has_plain_pages = |leaf: usize| {
                #[expect(
                    deprecated,
                    reason = "writers list it for levels that a page does not have"
                )]
                let supported = [
                    Encoding::PLAIN,
                    Encoding::PLAIN_DICTIONARY,
                    Encoding::RLE_DICTIONARY,
                    Encoding::RLE,
                    Encoding::BIT_PACKED,
                ];
                file.metadata
                    .row_group(index)
                    .column(leaf)
                    .encodings()
                    .all(|encoding| supported.contains(&encoding))
            };
            match column.leaf_layout.filter(|_| has_plain_pages(column.leaves[0])) {
                Some(layout) => Ok(ColumnReader::Pages(Box::new(PageDecoder::new(
                    row_group.open_pages(column.leaves[0])?,
                    layout,
                )))),
                None => ArrowReader::new(&row_group, column, batch_rows).map(ColumnReader::Arrow),
            }
        };
        let readers = file.columns.iter().map(make_reader).collect::<ParquetResult<_>>()?;
        Ok(Self {
            next_row: file.first_rows[index],
            file,
            readers,
            batch_rows,
            remaining_rows: row_count,
        })
    }

    fn read_batch(&mut self) -> ParquetResult<Batch> {
        let row_count = self.batch_rows.min(self.remaining_rows);
        let rows = self.next_row..self.next_row + row_count;
        (self.next_row, self.remaining_rows) = (rows.end, self.remaining_rows - row_count);
        let segment = Segment { file_index: self.file.file_index, row_count };
        // After the last batch, one more row is requested, to detect a column that is too long.
        let requested_rows = row_count + usize::from(self.remaining_rows == 0);
        let mut columns = Vec::with_capacity(self.readers.len());
        for (column_index, (reader, stored)) in
            self.readers.iter_mut().zip(&self.file.columns).enumerate()
        {
            let (column, stored) = match (reader, stored) {
                (ColumnReader::Pages(decoder), ColumnOrigin::Stored(stored)) => {
                    let key_type =
                        (*stored.data_type == DataType::Date32).then_some(("date", 0, None));
                    (
                        ArrowColumn {
                            column: decoder.read_rows(requested_rows)?,
                            key_type,
                            ..Default::default()
                        },
                        stored,
                    )
                }
                (ColumnReader::Arrow(reader), ColumnOrigin::Stored(stored)) => {
                    (reader.read_batch(stored)?, stored)
                }
                (_, ColumnOrigin::RangeIndex(index)) => {
                    columns.push(index.make_column(rows.clone())?.into());
                    continue;
                }
                _ => {
                    columns.push(BatchColumn::from_partition(
                        &self.file.request,
                        column_index,
                        segment,
                    )?);
                    continue;
                }
            };
            if column.column.row_count() != row_count {
                return Err(make_parquet_error(
                    "a column does not have the number of rows that the footer states",
                ));
            }
            columns.push(BatchColumn::Decoded(column, Some(stored.data_type.clone())));
        }
        Ok(Batch { columns, segments: vec![segment] })
    }
}

fn open_parquet_bytes(file: &FileRequest, size: usize) -> ParquetResult<FileBytes> {
    let convert = |error| file.convert_io_error(&error);
    let handle = File::open(&file.path).map_err(convert)?;
    let mut bytes = FileBytes::Disk { file: Arc::new(Mutex::new(handle)), len: size as u64 };
    // pandas suggests the name `.parquet.gzip` for a file whose pages are compressed.
    if decompress::is_compressed(&file.path) && bytes.get_bytes(0, size.min(4))? != b"PAR1"[..] {
        let mut decompressed = Vec::new();
        let mut reader = decompress::open_decompressed(&file.path).map_err(convert)?;
        reader.read_to_end(&mut decompressed).map_err(convert)?;
        bytes = FileBytes::Memory(decompressed.into());
    } else if size <= MAX_WHOLE_READ_BYTES {
        bytes = FileBytes::Memory(bytes.get_bytes(0, size)?);
    }
    Ok(bytes)
}

fn read_footer(bytes: &FileBytes) -> ParquetResult<ParquetMetaData> {
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = ParquetMetaDataReader::new()
        .with_metadata_options(Some(options))
        .parse_and_finish(bytes)?;
    let mut row_counts =
        metadata.row_groups().iter().map(|row_group| u64::try_from(row_group.num_rows()).ok());
    let row_count = row_counts.try_fold(0u64, |total, row_count| total.checked_add(row_count?));
    if row_count != u64::try_from(metadata.file_metadata().num_rows()).ok() || row_count.is_none() {
        return Err(make_parquet_error("the row groups do not add up to the number of rows"));
    }
    Ok(metadata)
}

fn convert_error(file: &FileRequest, error: ParquetError) -> Error {
    match &error {
        ParquetError::External(inner) if let Some(error) = inner.downcast_ref::<Error>() => {
            error.clone()
        }
        _ => file.make_error(
            format!("the data cannot be read as Parquet ({error})"),
            "the file is truncated, corrupt or in another format",
        ),
    }
}
