//! `fbeta.label_sets`: each row is a list of labels. An unwrapped 1-D column has one label per row.

use std::ops::Range;
use std::sync::Arc;

use super::block::{Lists, Source, SourceKind};
use super::indicators::Indicators;
use super::input::{InputFormat, SourceInput, Wrapper};
use super::ragged::{ListBlock, ListReader};
use super::sets::{LabelSetSource, SetBlock, SetColumn, SetReader};
use crate::column::{Column, RowShape};
use crate::encode::{LabelPolicy, Missing, Vocabulary, dense_range};
use crate::error::{Argument, ElementError, Error, ErrorKind, Result};
use crate::kernel::Code;
use crate::kernel::number::DenseRange;
use crate::label::{Label, LabelIndex};
use crate::memory::{self};
use crate::strategy::InputStats;

pub struct LabelSets {
    pub repeats: bool,
}

impl Wrapper for LabelSets {
    /// An unwrapped 1-D input is read as singleton sets, and any other array as indicators.
    fn make_source(
        &self,
        inputs: &[SourceInput],
        policy: &LabelPolicy,
        column_names: &[Label],
    ) -> Result<Arc<dyn Source>> {
        // Label sets may be padded with 0 or 1, but in a matrix those still mean absent and
        // present.
        let mut matrix_policy = policy.clone();
        matrix_policy.ignore.retain(|label| !matches!(label, Label::Int(0 | 1)));
        let to_matrix = |input: &SourceInput| match (&input.format, &input.values.row_shape) {
            (InputFormat::Unwrapped, RowShape::Flat) if column_names.len() == 1 => {
                validate_text_column(&input.values).map(|()| None)
            }
            (InputFormat::Wrapped(_), _) | (InputFormat::Unwrapped, RowShape::Flat) => Ok(None),
            _ => Indicators::from_input(input, &matrix_policy).map(Some),
        };
        let matrices = memory::try_collect(inputs.iter().map(to_matrix))?;
        let matrix_columns = matrices
            .iter()
            .flatten()
            .next()
            .map(|matrix| MatrixColumns::new(matrix.shape[1], column_names))
            .transpose()?
            .map(Arc::new);
        let repeats = inputs
            .iter()
            .find(|input| input.wrapped_as::<Self>().is_some_and(|wrapper| wrapper.repeats));
        let kind = match (&matrix_columns, repeats) {
            (None, None) => SourceKind::Sets,
            (None, Some(_)) => SourceKind::Multisets,
            (Some(_), None) => SourceKind::Indicators,
            (Some(_), Some(input)) => {
                let problem = format!(
                    "{} has repeats=True, but a matrix has each label at most once",
                    input.values.name
                );
                return Err(Error::invalid(
                    problem,
                    "omit repeats=True, or pass label sets for both y_true and y_pred",
                ));
            }
        };
        let to_set_column =
            |(input, matrix): (&SourceInput, Option<Indicators>)| -> Arc<dyn SetColumn> {
                match matrix {
                    Some(matrix) => Arc::new(matrix),
                    None => Arc::new(LabelSetColumn {
                        rows: input.values.clone(),
                        policy: policy.clone(),
                        matrix: matrix_columns.clone(),
                    }),
                }
            };
        LabelSetSource::make_source(
            inputs.iter().zip(matrices).map(to_set_column).collect(),
            kind,
            policy,
        )
    }
}

/// Returns an error unless the single `column` of a frame is text, because numbers could be either
/// labels or indicators.
fn validate_text_column(column: &Column) -> Result<()> {
    match column.find_first_label() {
        Some(label) if !label.is_text() => Err(Error::from_kind(
            ErrorKind::Ambiguous,
            format!(
                "{} is a frame of one column of numbers, which is ambiguous when compared with \
                 label sets",
                column.name
            ),
            "pass the column itself if it contains labels, or a 2-D array if it contains \
             indicators",
        )),
        _ => Ok(()),
    }
}

struct LabelSetColumn {
    rows: Column,
    policy: LabelPolicy,
    /// The columns of the indicator matrix that these sets are compared with, if any. Each label
    /// must then identify one of them.
    matrix: Option<Arc<MatrixColumns>>,
}

struct MatrixColumns {
    width: usize,
    /// Empty if the columns are unnamed.
    names: LabelIndex,
}

impl MatrixColumns {
    fn new(width: usize, names: &[Label]) -> Result<Self> {
        Ok(Self { width, names: LabelIndex::new(names)? })
    }

    /// Returns the code of the column whose name or index is `label`.
    fn find_column_code(&self, label: &Label, argument: Argument) -> Result<u32> {
        match label.as_integer().map(|number| number as usize).or_else(|| self.names.find(label)) {
            Some(column) if column < self.width => Ok(column as u32 + 1),
            _ => Err(Error::invalid(
                format!(
                    "{argument} has the label {label}, but no column is for it in the matrix of \
                     {} columns that it is compared with",
                    self.width
                ),
                "pass column numbers, or name each column with a frame or classes=; list any \
                 other labels in ignore=",
            )),
        }
    }
}

impl SetColumn for LabelSetColumn {
    fn values(&self) -> &Column {
        &self.rows
    }

    fn row_count(&self) -> usize {
        self.rows.row_count()
    }

    fn choose_dense_range(&self, stats: InputStats) -> Result<DenseRange> {
        dense_range::sample_range(&[&self.rows], InputStats { row_count: self.rows.len, ..stats })
    }

    fn make_reader(&self) -> Result<Box<dyn SetReader + '_>> {
        let labels = Vocabulary::new(
            DenseRange::default(),
            InputStats { row_count: self.rows.len, ..InputStats::default() },
        );
        Ok(Box::new(LabelSetReader {
            sets: self,
            lists: ListReader::new(&self.rows),
            labels,
            column_codes: Vec::new(),
        }))
    }
}

struct LabelSetReader<'a> {
    sets: &'a LabelSetColumn,
    lists: ListReader<'a>,
    /// The labels seen so far. Used only in a comparison with a matrix.
    labels: Vocabulary,
    /// For each code of `labels`, the code of its matrix column, or `NO_CODE` if not yet resolved.
    column_codes: Vec<u32>,
}

impl SetReader for LabelSetReader<'_> {
    fn read(&mut self, rows: Range<usize>, classes: &mut Vocabulary) -> Result<SetBlock<'_>> {
        let LabelSetColumn {
            rows: column,
            policy: policy @ LabelPolicy { ignore, missing },
            matrix,
        } = self.sets;
        let classes = if matrix.is_some() { &mut self.labels } else { classes };
        let ListBlock { ends, codes, first_index, null_rows, has_missing_values } =
            self.lists.read(rows, classes, *missing)?;
        if let (true, Missing::Raise) = (has_missing_values, missing) {
            return Err(column.make_element_error(
                first_index + codes.iter().position(|&code| code == u32::MISSING).unwrap_or(0),
                ElementError::Missing,
            ));
        }
        let ignored = classes.merge_ignored_codes(ignore, &mut [codes])?;
        if has_missing_values || ignored != u32::NO_CODE || !null_rows.is_empty() {
            // An ignored label is padding, except in a 1-D truth column, where it drops the row.
            let (is_truth, mut start, mut write_index) = (column.name == Argument::YTrue, 0, 0);
            let nullifies_row = |code| {
                if code == u32::MISSING {
                    is_truth || *missing == Missing::Drop
                } else {
                    code == ignored && is_truth && matches!(column.row_shape, RowShape::Flat)
                }
            };
            let null_count = null_rows.len();
            null_rows.try_reserve(ends.len())?;
            for (row, end) in ends[1..].iter_mut().enumerate() {
                let is_null = null_rows[..null_count].binary_search(&row).is_ok();
                let becomes_null =
                    !is_null && codes[start..*end].iter().any(|&code| nullifies_row(code));
                null_rows.extend(becomes_null.then_some(row));
                for index in start..if is_null || becomes_null { start } else { *end } {
                    codes[write_index] = codes[index];
                    write_index += usize::from(
                        codes[write_index] != ignored && codes[write_index] != u32::MISSING,
                    );
                }
                (start, *end) = (*end, write_index);
            }
            null_rows.sort_unstable();
        }
        let items = &mut codes[..ends[ends.len() - 1]];
        if let Some(matrix) = matrix {
            self.column_codes.try_reserve(classes.code_count() - self.column_codes.len())?;
            self.column_codes.resize(classes.code_count(), u32::NO_CODE);
            for code in &mut *items {
                let column_code = &mut self.column_codes[*code as usize];
                if *column_code == u32::NO_CODE {
                    let label = classes.get_label(*code);
                    // A numeric `ignore` may apply to the matrix, but a text one can only apply to
                    // the label sets.
                    if !label.is_text() {
                        policy.validate_label_kind(std::slice::from_ref(&label))?;
                    }
                    *column_code = matrix.find_column_code(&label, column.name)?;
                }
                *code = *column_code;
            }
        }
        Ok(SetBlock { lists: Lists { items, ends }, null_rows, has_flagged_codes: false })
    }
}
