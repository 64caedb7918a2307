//! Reading the pages of a column chunk from a file that may be corrupt.
//!
//! The `parquet` crate allocates whatever a page header claims, and can panic on invalid data.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, PoisonError};

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::error::Error;
use crate::memory;

/// The most that a page header takes without statistics.
const PAGE_HEADER_BUFFER_BYTES: usize = 512;

/// A column chunk up to this size is read with one system call, instead of two for each page.
const MAX_WHOLE_CHUNK_BYTES: u64 = 64 << 10;

pub fn make_parquet_error(problem: &str) -> ParquetError {
    ParquetError::General(problem.into())
}

impl From<Error> for ParquetError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Runs `decode`, and returns any panic in it as an error without printing it.
pub fn catch_panic<T>(decode: impl FnOnce() -> ParquetResult<T>) -> ParquetResult<T> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let default_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                default_hook(info);
            }
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_CATCHING.set(was_catching);
    result.unwrap_or_else(|_| Err(make_parquet_error("invalid data")))
}

/// The bytes of a file. A small file is read at once.
#[derive(Clone)]
pub enum FileBytes {
    Memory(Bytes),
    Disk {
        file: Arc<Mutex<File>>,
        len: u64,
    },
    /// `file`, whose bytes from `start` on are also in `cache`.
    Cached {
        file: Arc<Self>,
        start: u64,
        cache: Bytes,
    },
}

impl FileBytes {
    /// Returns the same bytes, with those of `chunk` in memory if they are few.
    fn cache_chunk(&self, chunk: &ColumnChunkMetaData) -> ParquetResult<Self> {
        let (start, len) = chunk.byte_range();
        if len > MAX_WHOLE_CHUNK_BYTES || matches!(self, Self::Memory(_)) {
            return Ok(self.clone());
        }
        // The buffer for the last page header reaches past the chunk.
        let len = (len + PAGE_HEADER_BUFFER_BYTES as u64).min(self.len().saturating_sub(start));
        let cache = self.get_bytes(start, len as usize)?;
        Ok(Self::Cached { file: Arc::new(self.clone()), start, cache })
    }
}

/// Reads `source` from `position` on.
pub struct FileCursor {
    source: FileBytes,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = buffer.len().min(self.source.len().saturating_sub(self.position) as usize);
        let bytes = self.source.get_bytes(self.position, byte_count).map_err(io::Error::other)?;
        buffer[..byte_count].copy_from_slice(&bytes);
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk { len, .. } => *len,
            Self::Cached { file, .. } => file.len(),
        }
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<FileCursor>;

    fn get_read(&self, position: u64) -> ParquetResult<Self::T> {
        Ok(BufReader::with_capacity(
            PAGE_HEADER_BUFFER_BYTES,
            FileCursor { source: self.clone(), position },
        ))
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(make_parquet_error("an offset is past the end of the file"));
        }
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(start as usize..start as usize + len)),
            Self::Cached { file, start: cache_start, cache } => {
                match start.checked_sub(*cache_start).map(|offset| offset as usize) {
                    Some(offset) if offset + len <= cache.len() => {
                        Ok(cache.slice(offset..offset + len))
                    }
                    _ => file.get_bytes(start, len),
                }
            }
            Self::Disk { file, .. } => {
                let mut bytes = Vec::new();
                bytes.try_reserve_exact(len).map_err(Error::from)?;
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(start))?;
                if file.by_ref().take(len as u64).read_to_end(&mut bytes)? < len {
                    return Err(make_parquet_error("the file became shorter while it was read"));
                }
                Ok(bytes.into())
            }
        }
    }
}

/// The bytes of one column chunk. It checks each page header before the crate reads it.
struct ChunkBytes {
    file: FileBytes,
    uncompressed_bytes: u64,
    /// The crate has peeked at the header of the next page, so it next asks for that page's data.
    is_header_read: Arc<AtomicBool>,
}

impl Length for ChunkBytes {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for ChunkBytes {
    type T = BufReader<FileCursor>;

    fn get_read(&self, position: u64) -> ParquetResult<Self::T> {
        let mut reader = self.file.get_read(position)?;
        if self.is_header_read.load(Relaxed) {
            return Ok(reader);
        }
        // In Thrift's compact encoding, 0x15 starts the next field if that is an i32. The first two
        // fields are the page type and the uncompressed size, a zigzag varint.
        let [0x15, _, 0x15, rest @ ..] = reader.fill_buf()? else {
            return Err(make_parquet_error("invalid page header"));
        };
        match super::hybrid_decoder::read_varint(&mut &rest[..]).map(|zigzag| zigzag / 2) {
            Some(page_bytes) if page_bytes <= self.uncompressed_bytes => {
                memory::check_free_memory(page_bytes as usize)?;
                Ok(reader)
            }
            _ => Err(make_parquet_error("a page is larger than its column chunk")),
        }
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        self.file.get_bytes(start, len)
    }
}

/// The pages of one column chunk, with their numbers of values checked.
pub struct CheckedPages {
    pages: SerializedPageReader<ChunkBytes>,
    remaining_values: u64,
    is_header_read: Arc<AtomicBool>,
}

impl CheckedPages {
    pub fn new(
        file: &FileBytes,
        chunk: &ColumnChunkMetaData,
        row_count: usize,
    ) -> ParquetResult<Self> {
        // Some DuckDB versions wrote 0 for the size.
        let stated_bytes = u64::try_from(chunk.uncompressed_size()).ok().filter(|&size| size > 0);
        let uncompressed_bytes = stated_bytes.unwrap_or(u64::MAX);
        let is_header_read = Arc::new(AtomicBool::new(false));
        let bytes = Arc::new(ChunkBytes {
            file: file.cache_chunk(chunk)?,
            uncompressed_bytes,
            is_header_read: is_header_read.clone(),
        });
        let pages = SerializedPageReader::new(bytes, chunk, row_count, None)?;
        Ok(Self { pages, is_header_read, remaining_values: chunk.num_values().max(0) as u64 })
    }
}

impl Iterator for CheckedPages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else {
            return Ok(None);
        };
        self.is_header_read.store(false, Relaxed);
        let value_count = u64::from(page.num_values());
        let is_dictionary = matches!(page, Page::DictionaryPage { .. });
        let max_values =
            if is_dictionary { 8 * page.buffer().len() as u64 } else { self.remaining_values };
        if value_count > max_values {
            return Err(make_parquet_error("a page has more values than its column chunk"));
        }
        self.remaining_values -= if is_dictionary { 0 } else { value_count };
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let metadata = self.pages.peek_next_page()?;
        self.is_header_read.store(true, Relaxed);
        Ok(metadata)
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
