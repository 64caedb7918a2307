//! What to read, and what the scan has learned about the types of the columns.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::error::{Error, ErrorKind};
use crate::label::{self, Label};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Parquet,
    Csv,
    /// JSON Lines, or one array of objects.
    Json,
}

/// How the cells of a text file are converted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Labels, which are numbers or strings as `TextTypes` says.
    Label,
    /// Scores and weights, which are floats.
    Number,
    /// Group keys, which stay strings until they have been counted.
    Key,
    /// Row ids, which stay strings and are mostly distinct.
    Id,
}

pub struct ColumnRequest {
    pub name: String,
    /// The parameter that named the column, for error messages.
    pub argument: String,
    pub role: Role,
    /// If set, each cell is a list of labels with this string between them.
    pub separator: Option<String>,
}

pub struct FileRequest {
    pub path: PathBuf,
    /// For each column, the value that the file's hive partition gives it, if any. A column that
    /// the file stores takes precedence.
    pub partition: Vec<Option<Label>>,
}

/// The types that the caller has chosen for text cells. It chooses again if `ValueKind` disagrees.
#[derive(Clone, Default)]
pub struct TextTypes {
    pub labels_are_numbers: bool,
    /// Whether numbers have a decimal comma, beside which `1.000` could be a thousand.
    pub has_decimal_comma: bool,
    /// The strings in `ignore`, which may stand among numeric labels.
    pub ignored_tokens: Vec<String>,
}

/// A kind of value that a column was seen to have.
#[derive(Clone, Copy)]
pub enum ValueKind {
    /// Some file has the column.
    Column,
    Number,
    /// A string that is not a number.
    Text,
    /// A JSON string, whatever it spells.
    JsonString,
    DecimalComma,
    /// A number such as `1.000`.
    AmbiguousPoint,
    /// A Parquet column of strings or of numbers.
    TypedString,
    TypedNumber,
}

pub struct ScanRequest {
    pub format: Format,
    pub files: Vec<FileRequest>,
    pub columns: Vec<ColumnRequest>,
    pub types: TextTypes,
    /// The size of a block of text, and the decoded size of a Parquet batch.
    pub block_bytes: usize,
    /// A bit set of `ValueKind` for each column.
    value_kinds: Vec<AtomicU8>,
    /// The keys of some JSON row, for the error about a column that no row has.
    pub json_keys: OnceLock<Vec<String>>,
}

impl ScanRequest {
    pub fn new(
        format: Format,
        files: Vec<FileRequest>,
        columns: Vec<ColumnRequest>,
        types: TextTypes,
        block_bytes: usize,
    ) -> Self {
        let value_kinds = columns.iter().map(|_| AtomicU8::new(0)).collect();
        Self { format, files, columns, types, block_bytes, value_kinds, json_keys: OnceLock::new() }
    }

    #[inline]
    pub fn record_value_kind(&self, column_index: usize, value_kinds: ValueKind) {
        if !self.has_value_kind(column_index, value_kinds) {
            self.value_kinds[column_index].fetch_or(1 << value_kinds as u8, Relaxed);
        }
    }

    #[inline]
    pub fn has_value_kind(&self, column_index: usize, value_kinds: ValueKind) -> bool {
        self.value_kinds[column_index].load(Relaxed) >> value_kinds as u8 & 1 == 1
    }
}

impl ColumnRequest {
    /// Returns the error for a file that has only the columns `names`.
    pub(super) fn make_absent_column_error(&self, file: &FileRequest, names: &[String]) -> Error {
        let names: Vec<_> = names.iter().filter_map(|name| Label::from_text(name).ok()).collect();
        let problem = format!(
            "{}='{}' is not a column of {}, which has {}",
            self.argument,
            self.name,
            file.path.display(),
            label::format_list(&names, 200, Label::to_string)
        );
        Error::from_kind(ErrorKind::Column, problem, "")
    }

    pub(super) fn make_duplicate_column_error(&self, file: &FileRequest) -> Error {
        let problem = format!("{}='{}' names several columns", self.argument, self.name);
        file.make_error(problem, "rename all but one")
    }
}

impl FileRequest {
    pub(super) fn make_error(&self, problem: impl Display, remedy: &str) -> Error {
        Error::invalid(format!("in {}, {problem}", self.path.display()), remedy)
    }

    /// Converts an error of the operating system or of a decompressor.
    pub(super) fn convert_io_error(&self, error: &io::Error) -> Error {
        match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::OutOfMemory, _) => Error::OutOfMemory,
            (_, Some(code)) => Error::Os(Box::new((code, self.path.clone()))),
            _ => self.make_error(
                format!("the data cannot be decompressed ({error})"),
                "the file is truncated or corrupt, or its extension is wrong",
            ),
        }
    }
}
