//! Dividing the files into work items that threads can decode independently.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::batch::Batch;
use super::decompress;
use super::parquet::ParquetFile;
use super::request::{Format, ScanRequest, ValueKind};
use super::text_file::{TextBlock, TextFile};
use crate::error::Result;
use crate::interrupt;

/// A run of small files has at most this many.
const MAX_FILES_PER_ITEM: usize = 64;

/// The batches of one part of the files.
pub type WorkItem = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub struct Scan {
    pub request: Arc<ScanRequest>,
    cursor: Mutex<Cursor>,
}

/// How far the files have been divided.
#[derive(Default)]
struct Cursor {
    item_count: usize,
    next_file: usize,
    open_file: Option<OpenFile>,
}

/// A file that is divided into several work items.
enum OpenFile {
    Text(TextFile),
    Parquet { file: Arc<ParquetFile>, next_row_group: usize },
}

impl Scan {
    pub fn new(request: ScanRequest) -> Self {
        Self { request: Arc::new(request), cursor: Mutex::default() }
    }

    /// Records `ValueKind::Column` for each optional column that some file has.
    pub fn find_columns(&self) -> Result<()> {
        let request = &self.request;
        let is_found = |index: usize| request.has_value_kind(index, ValueKind::Column);
        let list_absent_names = || {
            let columns = request.columns.iter().enumerate();
            let absent = columns.filter(|&(index, column)| column.is_optional && !is_found(index));
            absent.map(|(_, column)| &column.name)
        };
        for file_index in 0..request.files.len() {
            interrupt::check_interrupt()?;
            if list_absent_names().next().is_none() {
                break;
            }
            let size = get_file_size(request, file_index)?;
            if request.format == Format::Parquet {
                ParquetFile::open(request.clone(), file_index, size)?;
                continue;
            }
            let mut file = TextFile::open(request.clone(), file_index, size)?;
            while request.format == Format::Json
                && list_absent_names().next().is_some()
                && let Some(block) = file.read_block()?
            {
                interrupt::check_interrupt()?;
                if list_absent_names().any(|name| block.may_have_json_key(name)) {
                    block.parse()?;
                }
            }
        }
        Ok(())
    }

    /// Returns the next work item and its index. An error is returned as an item that fails, so
    /// that the caller reports the first error in file order.
    pub fn next_work_item(&self) -> Option<(usize, WorkItem)> {
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let item = cursor.advance(&self.request).unwrap_or_else(|error| {
            (cursor.next_file, cursor.open_file) = (self.request.files.len(), None);
            Some(Box::new(std::iter::once(Err(error))))
        })?;
        cursor.item_count += 1;
        Some((cursor.item_count - 1, item))
    }
}

impl Cursor {
    fn advance(&mut self, request: &Arc<ScanRequest>) -> Result<Option<WorkItem>> {
        loop {
            if let Some(item) = self.advance_in_open_file()? {
                return Ok(Some(item));
            }
            self.open_file = None;
            if self.next_file == request.files.len() {
                return Ok(None);
            }
            let (file_index, size) = (self.next_file, get_file_size(request, self.next_file)?);
            let is_compressed = decompress::is_compressed(&request.files[file_index].path);
            self.next_file += 1;
            self.open_file = Some(match request.format {
                // Decompression is sequential, so compressed files run in parallel with each other.
                Format::Csv | Format::Json if is_compressed && request.files.len() > 1 => {
                    return self.take_files(request, size).map(Some);
                }
                _ if size < request.block_bytes / 4 && request.files.len() > 1 => {
                    return self.take_files(request, size).map(Some);
                }
                Format::Csv | Format::Json => {
                    OpenFile::Text(TextFile::open(request.clone(), file_index, size)?)
                }
                Format::Parquet => match ParquetFile::open(request.clone(), file_index, size)? {
                    Some(file) => OpenFile::Parquet { file, next_row_group: 0 },
                    None => continue,
                },
            });
        }
    }

    fn advance_in_open_file(&mut self) -> Result<Option<WorkItem>> {
        Ok(match &mut self.open_file {
            None => None,
            Some(OpenFile::Text(file)) => file
                .read_block()?
                .map(|block| Box::new(std::iter::once_with(|| block.parse())) as WorkItem),
            Some(OpenFile::Parquet { file, next_row_group }) => {
                let row_groups = file.choose_row_groups(*next_row_group);
                *next_row_group = row_groups.end;
                (!row_groups.is_empty())
                    .then(|| coalesce(file.clone().read_row_groups(row_groups), file.request()))
            }
        })
    }

    /// Returns one item for the file before `next_file`, of `first_size`, and for small files after
    /// it.
    fn take_files(&mut self, request: &Arc<ScanRequest>, first_size: usize) -> Result<WorkItem> {
        let (first_file, mut sizes, mut total_size) =
            (self.next_file - 1, vec![first_size], first_size);
        while self.next_file < request.files.len() && sizes.len() < MAX_FILES_PER_ITEM {
            let size = get_file_size(request, self.next_file)?;
            total_size += size;
            if total_size > request.block_bytes / 2 {
                break;
            }
            sizes.push(size);
            self.next_file += 1;
        }
        let files: Range<usize> = first_file..self.next_file;
        let shared_request = request.clone();
        let batches = files.zip(sizes).flat_map(move |(file_index, size)| {
            read_file(shared_request.clone(), file_index, size)
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        Ok(coalesce(Box::new(batches), request))
    }
}

fn get_file_size(request: &ScanRequest, file_index: usize) -> Result<usize> {
    let file = &request.files[file_index];
    Ok(file.path.metadata().map_err(|error| file.convert_io_error(&error))?.len() as usize)
}

fn read_file(request: Arc<ScanRequest>, file_index: usize, size: usize) -> Result<WorkItem> {
    if request.format == Format::Parquet {
        return Ok(match ParquetFile::open(request, file_index, size)? {
            Some(file) => file.clone().read_row_groups(0..file.row_group_count()),
            None => Box::new(std::iter::empty()),
        });
    }
    let mut file = TextFile::open(request, file_index, size)?;
    let blocks = std::iter::from_fn(move || file.read_block().transpose());
    Ok(Box::new(blocks.map(|block| block.and_then(TextBlock::parse))))
}

/// Joins consecutive small batches, to amortize the caller's cost for each batch.
fn coalesce(batches: WorkItem, request: &ScanRequest) -> WorkItem {
    let min_value_count = request.block_bytes / 32;
    let mut batches = batches.peekable();
    Box::new(std::iter::from_fn(move || {
        let mut run = match batches.next()? {
            Ok(batch) => vec![batch],
            Err(error) => return Some(Err(error)),
        };
        let mut value_count = run[0].value_count();
        while value_count < min_value_count
            && interrupt::check_interrupt().is_ok()
            && let Some(Ok(batch)) =
                batches.next_if(|next| next.as_ref().is_ok_and(|next| run[0].can_concatenate(next)))
        {
            value_count += batch.value_count().max(min_value_count / MAX_FILES_PER_ITEM);
            run.push(batch);
        }
        Batch::concatenate(run).transpose()
    }))
}
