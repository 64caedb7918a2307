//! What to read, and what the scan has learned about the types of the columns.

use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use crate::error::{Argument, Error, ErrorKind};
use crate::label::{self, Label};

const MAX_EXCERPT_CHARS: usize = 80;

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
    /// Whether a file may lack the column. Only `Scan::find_columns` takes such a column.
    pub is_optional: bool,
}

pub struct FileRequest {
    pub path: PathBuf,
    /// For each column, the value that the file's hive partition gives it, if any. A column that
    /// the file stores takes precedence.
    pub partition: Vec<Option<Label>>,
    /// For JSON: the keys of the first row or, if the first block lacks a required column, of all
    /// rows of that block.
    pub json_keys: OnceLock<Vec<String>>,
    /// For JSON: a bit for each column that some row has.
    pub stored_columns: AtomicU64,
}

/// The types that the caller has chosen for text cells. It chooses again if `ValueKind` disagrees.
#[derive(Clone, Default)]
pub struct TextTypes {
    pub labels_are_numbers: bool,
    /// Whether numbers have a decimal comma, beside which `1.000` could be a thousand.
    pub has_decimal_comma: bool,
    /// Whether the names of the label columns are also labels, so that a row can look like a header.
    pub names_are_labels: bool,
    /// The strings in `ignore`, which may stand among numeric labels.
    pub ignored_tokens: Vec<String>,
    /// The strings in `labels`, which are never missing values.
    pub listed_labels: Vec<String>,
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
    /// Some label, of any column, equals the name of this column.
    NameIsLabel,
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
    value_kinds: Vec<AtomicU16>,
}

impl ScanRequest {
    pub fn new(
        format: Format,
        files: Vec<FileRequest>,
        columns: Vec<ColumnRequest>,
        types: TextTypes,
        block_bytes: usize,
    ) -> Self {
        let value_kinds = columns.iter().map(|_| AtomicU16::new(0)).collect();
        Self { format, files, columns, types, block_bytes, value_kinds }
    }

    /// Returns whether it is an error if `file` does not store the column at `column_index`.
    pub(super) fn requires_column(&self, file: &FileRequest, column_index: usize) -> bool {
        !self.columns[column_index].is_optional && file.partition[column_index].is_none()
    }

    #[inline]
    pub fn record_value_kind(&self, column_index: usize, kind: ValueKind) {
        if !self.has_value_kind(column_index, kind) {
            self.value_kinds[column_index].fetch_or(1 << kind as u8, Relaxed);
        }
    }

    #[inline]
    pub fn has_value_kind(&self, column_index: usize, kind: ValueKind) -> bool {
        self.value_kinds[column_index].load(Relaxed) >> kind as u8 & 1 == 1
    }
}

impl ColumnRequest {
    pub(super) fn is_frequency(&self) -> bool {
        self.argument == Argument::Frequency.name()
    }

    /// Returns whether a missing value in this column is an error under every `missing` policy.
    pub(super) fn rejects_missing(&self) -> bool {
        self.role == Role::Id
            || self.is_frequency()
            || self.argument == Argument::SampleWeight.name()
    }

    /// Returns the error for a file that has only the columns `names`.
    pub(super) fn make_absent_column_error(&self, file: &FileRequest, names: &[String]) -> Error {
        let names: Vec<_> = names.iter().filter_map(|name| Label::from_text(name).ok()).collect();
        let format_name = |name: &Label| format_excerpt(name.as_text().unwrap_or_default());
        let names = label::format_list(&names, 200, format_name);
        let problem = format!("{self} is not a column of {file}, which has {names}");
        Error::from_kind(ErrorKind::Column, problem, "")
    }

    pub(super) fn make_duplicate_column_error(&self, file: &FileRequest) -> Error {
        let problem = format!("{self} names several columns");
        file.make_error(problem, "rename all but one")
    }
}

impl Display for ColumnRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.argument, format_excerpt(&self.name))
    }
}

/// Returns the start of `text` in quotes, with control characters escaped.
pub(super) fn format_excerpt(text: &str) -> String {
    let end = text.char_indices().nth(MAX_EXCERPT_CHARS).map_or(text.len(), |(index, _)| index);
    format!("'{}'{}", text[..end].escape_debug(), if end < text.len() { "..." } else { "" })
}

/// The path, with control characters escaped.
impl Display for FileRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.to_string_lossy().chars().try_for_each(|char| match char.is_control() {
            true => char.escape_debug().fmt(f),
            false => char.fmt(f),
        })
    }
}

impl FileRequest {
    pub fn new(path: PathBuf, partition: Vec<Option<Label>>) -> Self {
        Self { path, partition, json_keys: OnceLock::new(), stored_columns: AtomicU64::new(0) }
    }

    pub(super) fn make_error(&self, problem: impl Display, remedy: &str) -> Error {
        Error::invalid(format!("in {self}, {problem}"), remedy)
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
