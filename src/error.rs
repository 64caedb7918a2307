//! Error types and their messages.

use std::fmt;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// One element of a column is invalid.
    Value(Box<(ErrorLocation, ElementError)>),
    /// An argument is invalid as a whole.
    Invalid(Box<ErrorDetail>),
    /// An error code of the operating system, and the file that it is about.
    Os(Box<(i32, PathBuf)>),
    BetaOverflow,
    OutOfMemory,
    Interrupted,
}

/// An error message. `remedy` is separate from `problem` because a front end may not have the
/// option that `remedy` names.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorDetail {
    pub kind: ErrorKind,
    pub problem: String,
    pub remedy: String,
}

/// The error categories that a front end distinguishes, to translate the message or to fall back to
/// another implementation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Empty,
    Length,
    Shape,
    WeightShape,
    Ambiguous,
    Ragged,
    NotMultilabel,
    NotBinary,
    PosLabel,
    NoPositives,
    /// A label of multilabel input that is not a valid column index.
    Column,
    Missing,
    Fraction,
    Infinite,
    MixedKinds,
    Indicator,
    Weight,
    /// Any other invalid element.
    Value,
    UnmetMinimum,
    NoCountedRows,
    Other,
}

impl ErrorKind {
    /// Each kind with its name in Python, in the order of declaration.
    pub const NAMED: [(Self, &str); 21] = [
        (Self::Empty, "EMPTY"),
        (Self::Length, "LENGTH"),
        (Self::Shape, "SHAPE"),
        (Self::WeightShape, "WEIGHT_SHAPE"),
        (Self::Ambiguous, "AMBIGUOUS"),
        (Self::Ragged, "RAGGED"),
        (Self::NotMultilabel, "NOT_MULTILABEL"),
        (Self::NotBinary, "NOT_BINARY"),
        (Self::PosLabel, "POS_LABEL"),
        (Self::NoPositives, "NO_POSITIVES"),
        (Self::Column, "COLUMN"),
        (Self::Missing, "MISSING"),
        (Self::Fraction, "FRACTION"),
        (Self::Infinite, "INFINITE"),
        (Self::MixedKinds, "MIXED_KINDS"),
        (Self::Indicator, "INDICATOR"),
        (Self::Weight, "WEIGHT"),
        (Self::Value, "VALUE"),
        (Self::UnmetMinimum, "UNMET_MINIMUM"),
        (Self::NoCountedRows, "NO_COUNTED_ROWS"),
        (Self::Other, "OTHER"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }
}

/// The arguments that take a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Argument {
    #[default]
    YTrue,
    YPred,
    PredA,
    PredB,
    YScore,
    SampleWeight,
    W,
    Frequency,
    By,
    Cluster,
    On,
    Other,
}

impl Argument {
    pub const NAMED: [(Self, &str); 12] = [
        (Self::YTrue, "y_true"),
        (Self::YPred, "y_pred"),
        (Self::PredA, "pred_a"),
        (Self::PredB, "pred_b"),
        (Self::YScore, "y_score"),
        (Self::SampleWeight, "sample_weight"),
        (Self::W, "w"),
        (Self::Frequency, "frequency"),
        (Self::By, "by"),
        (Self::Cluster, "cluster"),
        (Self::On, "on"),
        (Self::Other, "the input"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The location of an invalid element. Callers fill in the fields as the error propagates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ErrorLocation {
    pub argument: Argument,
    /// Index in the flattened column.
    pub index: usize,
    /// `None` if a row number would not identify the row to the user, as in a query result.
    pub row: Option<usize>,
    /// Indices of the element within its row, one per remaining dimension.
    pub within_row: Vec<usize>,
    /// Whether the row is a variable-length list. The message then says "position", not "column".
    pub in_list: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ElementError {
    Missing,
    Fraction(f64),
    Infinite,
    TooLarge,
    MixedKinds,
    NotText,
    /// A value of the named type, which is neither a number nor a string.
    NotALabel(String),
    NotANumber,
    Corrupt,
    /// An error that is specific to one input format.
    Other(ErrorDetail),
}

impl ErrorDetail {
    pub fn new(kind: ErrorKind, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, problem: problem.into(), remedy: remedy.into() }
    }
}

impl Error {
    pub fn invalid(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::from_kind(ErrorKind::Other, problem, remedy)
    }

    pub fn from_kind(
        kind: ErrorKind,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::Invalid(Box::new(ErrorDetail::new(kind, problem, remedy)))
    }

    pub fn weight_overflow() -> Self {
        Self::invalid("the sum of sample_weight overflows float64", "scale the weights down")
    }

    pub fn count_overflow() -> Self {
        Self::invalid("the sum of the counts is more than 2**63 - 1", "")
    }

    pub fn location(&self) -> Option<&ErrorLocation> {
        if let Self::Value(value) = self { Some(&value.0) } else { None }
    }

    /// Returns this error with `update` applied to its location, if it has one.
    pub fn map_location(mut self, update: impl FnOnce(&mut ErrorLocation)) -> Self {
        if let Self::Value(value) = &mut self {
            update(&mut value.0);
        }
        self
    }

    /// Adds `offset` to the location's `index`, converting an index in a chunk to an index in the
    /// whole column.
    pub fn offset_index(self, offset: usize) -> Self {
        self.map_location(|location| location.index += offset)
    }

    /// Adds `rows_before` to the location's `row`, making it relative to the start of the stream.
    /// Clears `row` if `rows_before` is `None`.
    pub fn offset_row(self, rows_before: Option<usize>) -> Self {
        self.map_location(|location| {
            location.row = location.row.zip(rows_before).map(|(row, offset)| row + offset)
        })
    }

    /// Returns the message of an invalid element without its location, if this is such an error.
    pub fn describe_element(&self) -> Option<ErrorDetail> {
        let Self::Value(value) = self else { return None };
        Some(value.1.to_detail(value.0.argument))
    }

    pub fn to_detail(&self) -> ErrorDetail {
        let make_detail =
            |problem: &str, remedy: &str| ErrorDetail::new(ErrorKind::Other, problem, remedy);
        match self {
            Self::Value(value) => {
                let (location, element_error) = &**value;
                let detail = element_error.to_detail(location.argument);
                ErrorDetail { problem: format!("{location} {}", detail.problem), ..detail }
            }
            Self::Invalid(detail) => (**detail).clone(),
            Self::BetaOverflow => make_detail(
                "beta is above 1.3407807929942596e154, so its square overflows float64",
                "pass beta=inf for recall",
            ),
            Self::Os(error) => make_detail(&format!("{} cannot be read", error.1.display()), ""),
            Self::OutOfMemory => make_detail("not enough memory for the counts", ""),
            Self::Interrupted => make_detail("interrupted", ""),
        }
    }
}

impl From<ElementError> for Error {
    #[cold]
    fn from(element_error: ElementError) -> Self {
        Self::Value(Box::new((ErrorLocation::default(), element_error)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ErrorDetail { problem, remedy, .. } = self.to_detail();
        write!(f, "{problem}{}{remedy}", if remedy.is_empty() { "" } else { "; " })
    }
}

impl std::error::Error for Error {}

impl fmt::Display for ErrorLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            Some(row) => write!(f, "{} at row {row}", self.argument)?,
            None => write!(f, "{} in some row", self.argument)?,
        }
        match &self.within_row[..] {
            [] => Ok(()),
            [index] if self.in_list => write!(f, ", position {index}"),
            [column] => write!(f, ", column {column}"),
            position => write!(f, ", position {position:?}"),
        }
    }
}

impl ElementError {
    pub fn other(kind: ErrorKind, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Other(ErrorDetail::new(kind, problem, remedy))
    }

    fn to_detail(&self, argument: Argument) -> ErrorDetail {
        let (kind, problem, remedy) = match self {
            Self::Missing => (
                ErrorKind::Missing,
                "is missing (null, None, NaN or masked)".into(),
                match argument {
                    Argument::Cluster => "pass a cluster value for every row",
                    Argument::YScore => "pass missing='drop' to exclude such rows",
                    _ => {
                        "pass missing='drop' to exclude such rows, or missing='wrong' to count \
                         a missing prediction as incorrect"
                    }
                },
            ),
            Self::Fraction(value) => (
                ErrorKind::Fraction,
                format!("is {value:?}, not a whole number"),
                match argument {
                    Argument::By | Argument::Cluster | Argument::On => {
                        "pass whole numbers or strings"
                    }
                    _ => {
                        "if these are scores, wrap them in fbeta.at_least(scores, threshold), \
                         for example with the threshold from fbeta.best_threshold"
                    }
                },
            ),
            Self::Infinite => (
                ErrorKind::Infinite,
                "is infinite".into(),
                "labels must be whole numbers or strings",
            ),
            Self::TooLarge => {
                (ErrorKind::Value, "does not fit in 64 bits".into(), "pass such labels as strings")
            }
            Self::MixedKinds => (
                ErrorKind::MixedKinds,
                "is not of the same kind as the labels before it, which mixes strings with numbers"
                    .into(),
                "convert all to one kind",
            ),
            Self::NotText => (
                ErrorKind::Value,
                "is not valid Unicode text".into(),
                match argument {
                    Argument::On => {
                        "save text as UTF-8, or convert each binary UUID with \
                         str(uuid.UUID(bytes=value))"
                    }
                    _ => "decode the labels first",
                },
            ),
            Self::NotALabel(type_name) => (
                ErrorKind::Value,
                format!("has type {type_name}"),
                "convert it to a whole number or a string",
            ),
            Self::NotANumber => {
                (ErrorKind::Value, "is not a real number".into(), "pass a numeric column")
            }
            Self::Corrupt => (
                ErrorKind::Value,
                "has an offset or index that is out of bounds".into(),
                "the array is corrupt",
            ),
            Self::Other(detail) => return detail.clone(),
        };
        ErrorDetail::new(kind, problem, remedy)
    }
}
