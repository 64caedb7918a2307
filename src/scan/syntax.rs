//! What the CSV and JSON parsers have in common: their results and their errors.

use super::batch::BatchColumn;
use super::request::ScanRequest;
use crate::error::Error;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A problem with the text at `position` of a block.
#[derive(Debug)]
pub struct SyntaxError {
    pub position: usize,
    pub error: Error,
}

pub type ParseResult<T> = std::result::Result<T, SyntaxError>;

impl SyntaxError {
    pub fn new(position: usize, problem: impl Into<String>, remedy: &str) -> Self {
        Self { position, error: Error::invalid(problem, remedy) }
    }

    /// Names the column at `column_index` in an `error` about the cell at `position`.
    pub fn from_cell(
        request: &ScanRequest,
        column_index: usize,
        position: usize,
        error: Error,
    ) -> Self {
        let column = &request.columns[column_index];
        match error.describe_element() {
            Some(detail) => {
                let problem =
                    format!("{} (column '{}') {}", column.argument, column.name, detail.problem);
                Self::new(position, problem, &detail.remedy)
            }
            None => Self { position, error },
        }
    }
}

impl From<Error> for SyntaxError {
    fn from(error: Error) -> Self {
        Self { position: 0, error }
    }
}

pub enum ParsedColumn {
    Stored(BatchColumn),
    /// No row of the block has the column. The value is a column of nulls.
    Absent(BatchColumn),
}
