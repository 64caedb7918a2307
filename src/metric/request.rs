//! Scoring options (`Request`), and their validation against the classes in the data (`Plan`).

use std::borrow::Cow;

use super::average::{Average, Measures, Scoring};
use super::formula::Measure;
use crate::count::ClassSums;
use crate::encode::LabelPolicy;
use crate::error::{Error, ErrorKind, Result};
use crate::label::{self, Label};
use crate::memory;
use crate::source::{SourceKind, find_column_index};

#[derive(Clone, Copy, PartialEq)]
pub enum Averaging {
    Binary,
    Micro,
    Macro,
    Weighted,
    Samples,
}

impl Averaging {
    /// Returns the average to apply to the selected classes or row patterns.
    pub fn to_average(self) -> Average {
        match self {
            Self::Micro => Average::Micro,
            Self::Weighted => Average::BySupport,
            Self::Binary | Self::Macro | Self::Samples => Average::Macro,
        }
    }
}

/// A mapping from label to value, sorted by label.
pub type ByClass<T> = Vec<(Label, T)>;

#[derive(Clone)]
pub enum MeasureSelection {
    Shared(Measure),
    PerClass(ByClass<Measure>),
}

#[derive(Clone)]
pub struct Request {
    pub measure: MeasureSelection,
    pub average: Averaging,
    pub pos_label: Label,
    pub labels: Option<Vec<Label>>,
    /// Labels to exclude, sorted.
    pub exclude: Vec<Label>,
    pub class_weight: Option<ByClass<f64>>,
    /// The value of the `zero_division` option.
    pub zero_division_value: f64,
    /// Whether to report the classes whose score is undefined.
    pub reports_undefined: bool,
}

/// A result, and the classes with an undefined score if there are any to report. The list is empty
/// for a samplewise average, because rows have no labels to report.
pub type WithUndefinedClasses<T> = (T, Option<Vec<Label>>);

/// Formats labels for error messages as the caller wrote them.
pub trait LabelFormatter: Sync {
    fn name(&self, label: &Label) -> String;
}

/// Returns the error for a `class` that is missing from the mapping `argument`.
pub fn make_missing_entry_error(argument: &str, class: &str) -> Error {
    Error::invalid(
        format!("{argument} has no entry for the class {class}"),
        "add an entry for every scored class",
    )
}

/// Properties of the counts that a request is applied to.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub kind: SourceKind,
    pub classes: &'a [Label],
    pub policy: &'a LabelPolicy,
    pub names: &'a dyn LabelFormatter,
}

/// A `Request` that is validated and resolved for specific classes.
pub struct Plan {
    /// The classes to score, or `None` for all classes.
    pub selected_classes: Option<Vec<Label>>,
    /// Whether the selected classes are scored even in a group that has no rows of them.
    pub fixed: bool,
    pub scoring: Scoring,
}

impl Context<'_> {
    /// Returns an error if `label`, passed as `argument`, cannot be a class of these counts.
    pub fn validate_class(&self, label: &Label, argument: &str) -> Result<()> {
        match self.kind {
            SourceKind::Indicators => find_column_index(label, self.classes.len()).map(drop),
            SourceKind::Samplewise => Ok(()),
            _ => {
                self.policy.validate_class(label, argument)?;
                self.validate_label_kind(label, argument)
            }
        }
    }

    fn validate_label_kind(&self, label: &Label, argument: &str) -> Result<()> {
        match self.classes.first() {
            Some(class) if class.is_text() != label.is_text() => label::validate_same_kind(
                std::slice::from_ref(label),
                self.classes,
                &format!("{argument} and the data"),
            ),
            _ => Ok(()),
        }
    }

    fn format_labels(&self, labels: &[Label]) -> String {
        label::format_truncated_list(labels, |label| self.names.name(label))
    }

    /// Returns the value in `mapping` for each of `classes`. `argument` names `mapping` in errors.
    fn look_up_classes<T: Copy>(
        &self,
        mapping: &ByClass<T>,
        argument: &str,
        classes: &[Label],
    ) -> Result<Vec<T>> {
        memory::try_collect(classes.iter().map(|class| {
            match mapping.binary_search_by_key(&class, |entry| &entry.0) {
                Ok(index) => Ok(mapping[index].1),
                Err(_) => Err(make_missing_entry_error(argument, &self.names.name(class))),
            }
        }))
    }
}

impl Request {
    /// Returns the classes in `labels` that are not in `exclude`, or `None` for all classes.
    pub fn select_classes(&self, context: Context) -> Result<Option<Vec<Label>>> {
        if context.kind == SourceKind::Samplewise
            || (self.labels.is_none() && self.exclude.is_empty())
        {
            return Ok(None);
        }
        self.labels
            .iter()
            .flatten()
            .try_for_each(|label| context.validate_class(label, "labels"))?;
        self.exclude.iter().try_for_each(|label| match context.kind {
            SourceKind::Indicators => context.validate_class(label, "exclude"),
            _ => context.validate_label_kind(label, "exclude"),
        })?;
        let mut selected = memory::copy_slice(self.labels.as_deref().unwrap_or(context.classes))?;
        selected.retain(|label| self.exclude.binary_search(label).is_err());
        Ok(Some(selected))
    }

    pub fn make_plan(&self, context: Context) -> Result<Plan> {
        let (average, mut selected) = (self.average, self.select_classes(context)?);
        if average == Averaging::Binary {
            self.validate_binary(context, selected.as_deref())?;
            self.validate_pos_label(context)?;
            selected = Some(vec![self.pos_label.clone()]);
        } else if average == Averaging::Samples && context.kind != SourceKind::Samplewise {
            let (problem, remedy) = match context.kind.is_multilabel() {
                true => ("scores each row, which counts no longer have", "pass y_true and y_pred"),
                false => ("is for multilabel input", "use 'micro', 'macro' or 'weighted'"),
            };
            return Err(Error::from_kind(
                ErrorKind::NotMultilabel,
                format!("average='samples' {problem}"),
                remedy,
            ));
        }
        let classes = selected.as_deref().unwrap_or(context.classes);
        let measures = match &self.measure {
            MeasureSelection::Shared(measure) => Measures::All(*measure),
            MeasureSelection::PerClass(_)
                if matches!(average, Averaging::Micro | Averaging::Samples) =>
            {
                let problem = "beta can differ by class only where classes are scored apart, not \
                     for average='micro' or 'samples'";
                return Err(Error::invalid(problem, ""));
            }
            MeasureSelection::PerClass(mapping) => {
                Measures::Each(context.look_up_classes(mapping, "beta", classes)?)
            }
        };
        let class_average = match &self.class_weight {
            None => average.to_average(),
            Some(_) if average != Averaging::Macro => {
                return Err(Error::invalid("class_weight needs average='macro'", ""));
            }
            Some(mapping) => Average::from_class_weights(context.look_up_classes(
                mapping,
                "class_weight",
                classes,
            )?)
            .ok_or_else(|| {
                Error::invalid(
                    "class_weight is 0 for every scored class",
                    "give at least one class a positive weight",
                )
            })?,
        };
        let fixed = average == Averaging::Binary
            || self.labels.is_some()
            || context.kind == SourceKind::Indicators;
        Ok(Plan {
            selected_classes: selected,
            fixed,
            scoring: Scoring {
                measures,
                average: class_average,
                zero_division_value: self.zero_division_value,
            },
        })
    }

    /// Returns the `Scoring` for `all_sums`, and the sums of the selected classes.
    pub fn select<'a>(
        &self,
        all_sums: &'a ClassSums,
        context: Context,
    ) -> Result<(Scoring, Cow<'a, ClassSums>)> {
        all_sums.totals.validate_not_empty(false)?;
        let Plan { selected_classes: selected, scoring, .. } =
            self.make_plan(Context { classes: &all_sums.labels, ..context })?;
        Ok((
            scoring,
            selected.map_or(Ok(Cow::Borrowed(all_sums)), |selected| {
                all_sums.select(selected).map(Cow::Owned)
            })?,
        ))
    }

    /// Returns the averaged score.
    pub fn score(
        &self,
        all_sums: &ClassSums,
        context: Context,
    ) -> Result<WithUndefinedClasses<f64>> {
        let (scoring, sums) = self.select(all_sums, context)?;
        let (score, any_undefined) = scoring.compute_mean_of_sums(&sums)?;
        Ok((score, self.list_undefined_classes(any_undefined, &scoring, &sums)?))
    }

    pub fn score_classes(
        &self,
        all_sums: &ClassSums,
        context: Context,
    ) -> Result<WithUndefinedClasses<Vec<f64>>> {
        let (scoring, sums) = self.select(all_sums, context)?;
        let mut scores = Vec::new();
        let any_undefined = scoring.score_classes(sums.list_class_stats()?, &mut scores)?;
        Ok((scores, self.list_undefined_classes(any_undefined, &scoring, &sums)?))
    }

    fn list_undefined_classes(
        &self,
        any_undefined: bool,
        scoring: &Scoring,
        sums: &ClassSums,
    ) -> Result<Option<Vec<Label>>> {
        if !(any_undefined && self.reports_undefined) {
            return Ok(None);
        }
        let classes = sums.list_class_stats()?.filter(|&(class, stats)| {
            sums.kind != SourceKind::Samplewise && scoring.score_class(class, stats).is_none()
        });
        memory::try_collect(classes.map(|(class, _)| Ok(sums.labels[class].clone()))).map(Some)
    }

    /// Validates `average='binary'`. More than two classes are accepted if `selected` is
    /// `pos_label` and one other class; any other prediction then counts as incorrect.
    fn validate_binary(&self, context: Context, selected: Option<&[Label]>) -> Result<()> {
        let is_pair = selected
            .is_some_and(|selected| selected.len() == 2 && selected.contains(&self.pos_label));
        let (description, samples_option) = match context.classes.len() {
            _ if context.kind != SourceKind::Labels => ("are multilabel".into(), ", 'samples'"),
            class_count if class_count <= 2 || is_pair => return Ok(()),
            class_count => (
                format!("have {class_count} classes, {}", context.format_labels(context.classes)),
                "",
            ),
        };
        Err(Error::from_kind(
            ErrorKind::NotBinary,
            format!("y_true and y_pred {description}, but average='binary'"),
            format!(
                "pass average='micro', 'macro'{samples_option} or 'weighted', or call \
                 fbeta.per_class"
            ),
        ))
    }

    /// Validates `pos_label`. It may be absent from the classes only if there is at most one class,
    /// of the same kind (text or number).
    pub fn validate_pos_label(&self, context: Context) -> Result<()> {
        let (pos_label, requested_labels) = (&self.pos_label, self.labels.as_deref());
        let mut candidates = context.classes.iter().chain(requested_labels.unwrap_or_default());
        if self.exclude.contains(pos_label) {
            return Err(Error::invalid(
                format!("{} is both pos_label and in exclude", context.names.name(pos_label)),
                "choose another pos_label",
            ));
        } else if candidates.clone().any(|label| label == pos_label) {
            return Ok(());
        }
        let first = candidates.next();
        if first.is_some_and(|first| first.is_text() != pos_label.is_text())
            || candidates.any(|label| Some(label) != first)
        {
            let classes = context.format_labels(requested_labels.unwrap_or(context.classes));
            let problem = format!(
                "pos_label={} is not among the classes {classes}",
                context.names.name(pos_label)
            );
            return Err(Error::from_kind(ErrorKind::PosLabel, problem, "pass one of them"));
        }
        context.policy.validate_class(pos_label, "pos_label")
    }
}

impl Plan {
    /// Returns the number of scored classes, and for each of `classes` its index among those.
    pub fn find_class_indices(&self, classes: &[Label]) -> Result<(usize, Vec<Option<usize>>)> {
        let Some(selected) = &self.selected_classes else {
            return Ok((classes.len(), memory::collect((0..classes.len()).map(Some))?));
        };
        let mut indices = memory::collect(classes.iter().map(|_| None))?;
        for (index, class) in label::find_indices(selected, classes).enumerate() {
            class.into_iter().for_each(|class| indices[class] = Some(index));
        }
        Ok((selected.len(), indices))
    }
}
