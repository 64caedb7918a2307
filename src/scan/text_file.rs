//! Cutting a CSV or JSON file into blocks that each start and end at a record boundary.

use std::io::{self, Read};
use std::sync::Arc;

use super::batch::{Batch, BatchColumn, Segment};
use super::dialect::Quoting;
use super::request::{FileRequest, Format, ScanRequest};
use super::syntax::{BYTE_ORDER_MARK, ParsedColumn, SyntaxError};
use super::{csv, decompress, json};
use crate::error::{Error, Result};
use crate::memory;

/// The size limit of one CSV record or top-level JSON object.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// What the start of a file says about the rest.
#[derive(Clone)]
enum TextFormat {
    Csv(Arc<csv::Header>, Quoting),
    Json { is_array: bool },
}

pub struct TextFile {
    request: Arc<ScanRequest>,
    file_index: usize,
    reader: Box<dyn Read + Send>,
    /// Bytes that have been read but are in no block yet, and their offset in the file.
    pending: Vec<u8>,
    pending_offset: usize,
    is_exhausted: bool,
    /// `None` once the last block has been returned.
    layout: Option<TextFormat>,
    quoting_detector: Option<csv::QuotingDetector>,
    block_count: usize,
}

pub struct TextBlock {
    request: Arc<ScanRequest>,
    file_index: usize,
    layout: TextFormat,
    text: Vec<u8>,
    /// The offset of `text` in the decompressed file.
    offset: usize,
    position: json::BlockPosition,
}

impl TextFile {
    /// Opens the file and reads its header. `size_hint` is its size on disk.
    pub fn open(request: Arc<ScanRequest>, file_index: usize, size_hint: usize) -> Result<Self> {
        let file = &request.files[file_index];
        let reader = decompress::open_decompressed(&file.path)
            .map_err(|error| file.convert_io_error(&error))?;
        let first_read_bytes =
            request.block_bytes.max(2 * csv::SAMPLE_BYTES).min(size_hint + 1).max(16);
        let mut text_file = Self {
            request,
            file_index,
            reader,
            pending: Vec::new(),
            pending_offset: 0,
            is_exhausted: false,
            layout: None,
            quoting_detector: None,
            block_count: 0,
        };
        text_file.read_more(first_read_bytes)?;
        text_file.read_layout()?;
        Ok(text_file)
    }

    fn get_file(&self) -> &FileRequest {
        &self.request.files[self.file_index]
    }

    fn read_more(&mut self, byte_count: usize) -> Result<()> {
        self.pending.try_reserve_exact(byte_count)?;
        let result = self.reader.by_ref().take(byte_count as u64).read_to_end(&mut self.pending);
        self.is_exhausted =
            result.map_err(|error| self.get_file().convert_io_error(&error))? < byte_count;
        Ok(())
    }

    /// Doubles the pending bytes, which do not contain a whole record.
    fn extend_record(&mut self) -> Result<()> {
        if self.pending.len() > MAX_RECORD_BYTES {
            let error = SyntaxError::new(
                0,
                "a record is longer than the limit of 64 MiB",
                "check this line for a quote or a bracket that is never closed",
            );
            return Err(locate_error(self.get_file(), self.pending_offset, error));
        }
        self.read_more(self.pending.len().min(MAX_RECORD_BYTES + 1 - self.pending.len()).max(1))
    }

    fn skip_bytes(&mut self, byte_count: usize) {
        self.pending.drain(..byte_count);
        self.pending_offset += byte_count;
    }

    /// Sets `layout`, unless the file is empty, and skips any CSV header.
    fn read_layout(&mut self) -> Result<()> {
        if matches!(self.pending[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(self.get_file().make_error("the text is UTF-16", "save the file as UTF-8"));
        } else if self.pending.starts_with(BYTE_ORDER_MARK) {
            self.skip_bytes(BYTE_ORDER_MARK.len());
        }
        loop {
            // pandas writes a frame without columns as one empty quoted cell.
            match (self.pending.trim_ascii(), self.request.format) {
                (b"" | b"\"\"", _) if self.is_exhausted => return Ok(()),
                (b"" | b"\"\"", _) => {}
                (text, Format::Json) => {
                    self.layout = Some(TextFormat::Json { is_array: text[0] == b'[' });
                    return Ok(());
                }
                _ => {
                    let (request, file) = (&self.request, self.get_file());
                    if let Some((header, end)) =
                        csv::find_header(request, file, &self.pending, self.is_exhausted)?
                    {
                        self.quoting_detector = Some(csv::QuotingDetector::new(&header));
                        self.layout = Some(TextFormat::Csv(Arc::new(header), Quoting::Doubled));
                        self.skip_bytes(end);
                        return Ok(());
                    }
                }
            }
            self.extend_record()?;
        }
    }

    /// Updates the quoting in `layout` from the pending bytes of a CSV file.
    fn detect_quoting(&mut self) -> Result<()> {
        if let (Some(TextFormat::Csv(header, quoting)), Some(detector)) =
            (&mut self.layout, &mut self.quoting_detector)
        {
            let is_complete = self.is_exhausted || self.pending.len() > MAX_RECORD_BYTES;
            let result = detector.inspect_text(header, &mut self.pending, is_complete);
            *quoting = detector.quoting;
            result.map_err(|error| locate_error(self.get_file(), self.pending_offset, error))?;
        }
        Ok(())
    }

    /// Returns the length of the whole records in the first `block_bytes` of the pending bytes, or
    /// in as many more as one record needs.
    fn find_block_len(&self) -> Option<usize> {
        let mut window_len = self.request.block_bytes;
        loop {
            let window = &self.pending[..window_len.min(self.pending.len())];
            let is_all_pending = window.len() == self.pending.len();
            let boundary = match self.layout.as_ref()? {
                _ if is_all_pending && self.is_exhausted => Some(window.len()),
                TextFormat::Csv(header, quoting) => {
                    csv::find_last_boundary(window, header.get_syntax(*quoting))
                        .map(|end| {
                            csv::trim_empty_rows(&self.request, header, &window[..end]).len()
                        })
                        .filter(|&block_len| block_len > 0)
                }
                TextFormat::Json { is_array } => {
                    json::find_last_boundary(window, *is_array, self.block_count == 0)
                }
            };
            if boundary.is_some() || is_all_pending {
                return boundary;
            }
            window_len *= 2;
        }
    }

    pub fn read_block(&mut self) -> Result<Option<TextBlock>> {
        if self.layout.is_none() {
            return Ok(None);
        }
        if !self.is_exhausted && self.pending.len() < self.request.block_bytes / 2 + 1 {
            self.read_more(self.request.block_bytes - self.pending.len())?;
        }
        let block_len = loop {
            self.detect_quoting()?;
            match self.find_block_len() {
                Some(block_len) => break block_len,
                None => self.extend_record()?,
            }
        };
        let remainder = memory::copy_slice(&self.pending[block_len..])?;
        let mut text = std::mem::replace(&mut self.pending, remainder);
        text.truncate(block_len);
        let is_last = self.is_exhausted && self.pending.is_empty();
        let layout = if is_last { self.layout.take() } else { self.layout.clone() };
        let block = layout.map(|layout| TextBlock {
            request: self.request.clone(),
            file_index: self.file_index,
            layout,
            text,
            offset: self.pending_offset,
            position: json::BlockPosition { is_first: self.block_count == 0, is_last },
        });
        self.pending_offset += block_len;
        self.block_count += 1;
        Ok(block)
    }
}

impl TextBlock {
    /// Returns false only if no key of this block of JSON is part of the column name `name`.
    pub fn may_have_json_key(&self, name: &str) -> bool {
        let last_component = name.rsplit('.').next().unwrap_or(name);
        // Writers escape other characters in several ways.
        let is_never_escaped = |byte: u8| byte.is_ascii_alphanumeric() || b"_- ".contains(&byte);
        !last_component.bytes().all(is_never_escaped)
            || memchr::memmem::find(&self.text, last_component.as_bytes()).is_some()
    }

    pub fn parse(mut self) -> Result<Batch> {
        let (request, file) = (&*self.request, &self.request.files[self.file_index]);
        let parsed = match &self.layout {
            TextFormat::Csv(header, quoting) => {
                let text = csv::trim_empty_rows(request, header, &self.text);
                csv::parse_block(request, header, *quoting, text)
            }
            TextFormat::Json { is_array } => {
                json::parse_block(request, file, &mut self.text, *is_array, self.position)
            }
        };
        let (row_count, columns) =
            parsed.map_err(|error| locate_error(file, self.offset, error))?;
        let segment = Segment { file_index: self.file_index, row_count };
        let columns = columns.into_iter().enumerate().map(|(column_index, column)| match column {
            ParsedColumn::Stored(column) => Ok(column),
            ParsedColumn::Absent(column) if file.partition[column_index].is_none() => Ok(column),
            ParsedColumn::Absent(_) => BatchColumn::from_partition(request, column_index, segment),
        });
        Ok(Batch { columns: columns.collect::<Result<_>>()?, segments: vec![segment] })
    }
}

/// Prefixes `error` with its file and line. The block that it is about starts at `block_offset`.
fn locate_error(file: &FileRequest, block_offset: usize, error: SyntaxError) -> Error {
    let Error::Invalid(detail) = error.error else {
        return error.error;
    };
    match count_lines(file, block_offset + error.position) {
        Ok(line) => file.make_error(format!("line {line}: {}", detail.problem), &detail.remedy),
        Err(error) => file.convert_io_error(&error),
    }
}

/// Returns the 1-based line of the byte at `offset`. Blocks are parsed in parallel and do not know
/// their first line, so the file is read again.
fn count_lines(file: &FileRequest, offset: usize) -> io::Result<usize> {
    let mut reader = decompress::open_decompressed(&file.path)?.take(offset as u64);
    let (mut buffer, mut line, mut previous_byte) = (vec![0; 1 << 16], 1, 0);
    while let byte_count @ 1.. = reader.read(&mut buffer)? {
        for position in memchr::memchr2_iter(b'\r', b'\n', &buffer[..byte_count]) {
            let before = position.checked_sub(1).map_or(previous_byte, |before| buffer[before]);
            line += usize::from([before, buffer[position]] != *b"\r\n");
        }
        previous_byte = buffer[byte_count - 1];
    }
    Ok(line)
}
