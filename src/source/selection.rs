//! Chooses the source for a call's arguments. Only shapes and wrappers determine the choice; values
//! can only cause an error.

use std::any::Any;
use std::sync::Arc;

use super::block::{Source, SourceKind};
use super::indicators::Indicators;
use super::input::{SourceInput, make_ragged_rows_error};
use super::labels::LabelSource;
use super::one_hot::reject_one_hot;
use super::sets::{LabelSetSource, SetColumn};
use crate::column::{Column, RowShape, Values, make_shape_mismatch_error};
use crate::encode::LabelPolicy;
use crate::error::{Error, ErrorKind, Result};
use crate::label::Label;
use crate::memory;

/// How to interpret an input with several values per row.
#[derive(Clone, Copy, PartialEq)]
pub enum MultilabelMode {
    /// As a mask if that is unambiguous. Other inputs are rejected.
    Infer,
    /// As a mask, compared element by element.
    Elements,
    /// As multilabel rows. Input that is not multilabel is rejected.
    Multilabel,
    /// As multilabel rows if the input is 2-D, as in scikit-learn.
    ByShape,
}

/// Returns the source for `inputs`: the truth, a prediction, and optionally another model's
/// prediction, whose missing values also apply to the first. `column_names` are the column names of
/// a matrix input.
pub fn choose_source(
    mut inputs: Vec<SourceInput>,
    mode: MultilabelMode,
    policy: &LabelPolicy,
    column_names: &[Label],
) -> Result<Arc<dyn Source>> {
    let all_unwrapped = inputs.iter().all(|input| input.as_unwrapped().is_some());
    let mut wrappers = inputs.iter().filter_map(SourceInput::wrapper);
    if mode == MultilabelMode::Elements && !all_unwrapped {
        return Err(Error::invalid(
            "sparse input, label sets and spans are multilabel",
            "omit multilabel=False",
        ));
    } else if let Some(first) = wrappers.next() {
        if wrappers.any(|other| (other as &dyn Any).type_id() != (first as &dyn Any).type_id()) {
            return Err(Error::invalid(
                "the truth and a prediction are wrapped as different kinds of input",
                "use the same wrapper for both",
            ));
        }
        return first.make_source(&inputs, policy, column_names);
    } else if mode == MultilabelMode::Multilabel || !all_unwrapped {
        if all_unwrapped {
            widen_null_inputs(&mut inputs)?;
        }
        return make_indicator_source(&inputs, mode, policy);
    }
    let keep_ragged = mode == MultilabelMode::Elements
        && inputs[..2].iter().any(|input| input.values.is_ragged());
    for SourceInput { values, .. } in inputs.iter_mut().filter(|_| !keep_ragged) {
        *values = std::mem::take(values).into_dense()?;
        if values.is_ragged() && mode != MultilabelMode::Elements {
            return Err(make_ragged_rows_error(values.name));
        }
    }
    let (truth, pred) = (&inputs[0].values, &inputs[1].values);
    match (truth.dimensions(), mode) {
        ([_, 1], _) => {}
        ([_, _], MultilabelMode::ByShape) if truth.dimensions() == pred.dimensions() => {
            return make_indicator_source(&inputs, mode, policy);
        }
        (shape @ [_, _], MultilabelMode::Infer) if shape == pred.dimensions() => {
            return Err(make_ambiguous_shape_error(shape));
        }
        ([_, _, _, ..], MultilabelMode::Infer | MultilabelMode::ByShape) => reject_one_hot(truth)?,
        _ => {}
    }
    let mut columns = inputs
        .into_iter()
        .map(|input| if keep_ragged { input.values } else { input.values.squeeze() });
    let (truth, pred) =
        columns.next().zip(columns.next()).expect("inputs has two or three elements");
    Ok(Arc::new(LabelSource::new(truth, pred, columns.next(), policy.clone())?))
}

/// Reshapes each input whose rows are all null, and so have no width, to the shape of the others.
fn widen_null_inputs(inputs: &mut [SourceInput]) -> Result<()> {
    let (null_inputs, others): (Vec<_>, Vec<_>) =
        inputs.iter_mut().partition(|input| input.values.is_all_null());
    let Some(other) = others.first() else { return Ok(()) };
    for SourceInput { values, .. } in null_inputs {
        let (nulls, matrix) = (values.clone().into_dense()?, other.values.clone().into_dense()?);
        if let (&[row_count] | &[row_count, 1], &[matrix_row_count, _]) =
            (nulls.dimensions(), matrix.dimensions())
            && row_count == matrix_row_count
            && nulls.len == row_count
        {
            *values = Column::from_values(matrix.len, Values::Nulls).with_name(nulls.name);
            values.row_shape = RowShape::Dense(matrix.dimensions().to_vec());
        }
    }
    Ok(())
}

fn make_indicator_source(
    inputs: &[SourceInput],
    mode: MultilabelMode,
    policy: &LabelPolicy,
) -> Result<Arc<dyn Source>> {
    let matrices =
        memory::try_collect(inputs.iter().map(|input| Indicators::from_input(input, policy)))?;
    let get_shape = |matrix: &Indicators| {
        matrix.as_dense().map_or(matrix.shape.to_vec(), |(values, _)| values.dimensions().to_vec())
    };
    let (truth, get_name) = (&matrices[0], |matrix: &Indicators| matrix.values().name);
    // If -1 means absent, 0 may mean unknown. Otherwise 0 and 1 are indicator values and cannot be
    // ignored.
    let is_indicator_value = |label: &&Label| match label {
        Label::Int(0) => truth.absent_and_present_values[0] != Some(-1.0),
        Label::Int(1) => truth.absent_and_present_values[1].is_none_or(|present| present == 1.0),
        _ => false,
    };
    if let Some(label) =
        policy.ignore.iter().find(is_indicator_value).filter(|_| truth.shape[0] > 0)
    {
        return Err(Error::invalid(
            format!("ignore={label} would skip every {label} in the indicator matrix y_true"),
            "count matrices without it; if it is the padding of label sets, pad with -1 instead",
        ));
    }
    for pred in &matrices[1..] {
        if get_shape(pred) != get_shape(truth) {
            return Err(make_shape_mismatch_error(
                (get_name(truth), &get_shape(truth)),
                (get_name(pred), &get_shape(pred)),
            ));
        }
        // scikit-learn compares such matrices by value in some code paths only, so no
        // interpretation matches it consistently.
        if let (Some(true_value), Some(pred_value), MultilabelMode::ByShape) =
            (truth.absent_and_present_values[1], pred.absent_and_present_values[1], mode)
            && true_value != pred_value
        {
            let problem = format!(
                "y_true has {true_value} for a label that is present, but y_pred has {pred_value}"
            );
            return Err(Error::from_kind(ErrorKind::Indicator, problem, "use 1 in both"));
        }
    }
    let columns =
        matrices.into_iter().map(|matrix| Arc::new(matrix) as Arc<dyn SetColumn>).collect();
    LabelSetSource::make_source(columns, SourceKind::Indicators, policy)
}

fn make_ambiguous_shape_error(shape: &[usize]) -> Error {
    Error::from_kind(
        ErrorKind::Ambiguous,
        format!("y_true is 2-D, with shape ({}, {}), which is ambiguous", shape[0], shape[1]),
        "pass multilabel=True if its columns are indicators, or multilabel=False if it is a mask \
         to compare element by element; or wrap it in fbeta.argmax if each row is one-hot, or in \
         fbeta.label_sets if each row lists labels",
    )
}
