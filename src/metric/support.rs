//! Macro averages over classes of which some have no true row in the sample.
//!
//! Such a class has the same score in every resample, although its population score is unknown.
//! The classes with support are therefore resampled a second time, without the others.

use super::average::Average;
use super::bootstrap_sample::BootstrapSample;
use super::request::{Averaging, Context, Plan, Request};
use super::resampling_units::ResamplingUnits;
use crate::error::Result;
use crate::{label, memory};

/// With at most this many scored classes, one class has so much weight that a single true row is
/// too little to estimate its score from. It is then treated as a class without support.
const MAX_CLASSES_REQUIRING_TWO_ROWS: usize = 10;

/// Everything that an interval resamples.
pub struct Resampling {
    /// The units over all scored classes.
    pub units: ResamplingUnits,
    /// Set if the average is a macro average and some scored class has no support.
    pub supported: Option<SupportedClasses>,
}

/// The scored classes that have at least one true row.
pub struct SupportedClasses {
    /// The weight of these classes as a fraction of the weight of all scored classes.
    pub weight_fraction: f64,
    /// The units over these classes. `None` if `weight_fraction` is 0.
    pub units: Option<ResamplingUnits>,
    /// Each model's score over these classes.
    pub scores: Vec<f64>,
}

impl Resampling {
    /// Reduces `sample` to resampling units. `context` has the classes of all its models.
    pub fn new(
        sample: &BootstrapSample,
        request: &Request,
        context: Context,
        seed: u64,
    ) -> Result<Self> {
        let plan = request.make_plan(context)?;
        let units = ResamplingUnits::new(sample, context.classes, &plan, seed)?;
        let supported = match request.average {
            Averaging::Macro => SupportedClasses::find(sample, request, &plan, context, seed)?,
            _ => None,
        };
        Ok(Self { units, supported })
    }
}

impl SupportedClasses {
    /// Returns `None` if every class that `plan` scores has support.
    fn find(
        sample: &BootstrapSample,
        request: &Request,
        plan: &Plan,
        context: Context,
        seed: u64,
    ) -> Result<Option<Self>> {
        let model_sums =
            memory::try_collect(sample.counts.iter().map(|counts| counts.compute_class_sums()))?;
        let supports =
            memory::collect(model_sums[0].list_class_stats()?.map(|(_, stats)| stats.support))?;
        let scored_classes = plan.selected_classes.as_deref().unwrap_or(context.classes);
        let mut labels = memory::allocate_with_capacity(scored_classes.len())?;
        let (mut supported_weight, mut total_weight) = (0.0, 0.0);
        let needs_two_rows = scored_classes.len() <= MAX_CLASSES_REQUIRING_TWO_ROWS
            && !sample.counts[0].is_weighted();
        let has_support = |support: f64| support != 0.0 && !(needs_two_rows && support == 1.0);
        for (class, index) in label::find_indices(scored_classes, &model_sums[0].labels).enumerate()
        {
            let weight = match &plan.scoring.average {
                Average::Given(weights) => weights[class],
                _ => 1.0,
            };
            total_weight += weight;
            if index.is_some_and(|index| has_support(supports[index])) {
                supported_weight += weight;
                labels.push(scored_classes[class].clone());
            }
        }
        if supported_weight == total_weight {
            return Ok(None);
        } else if supported_weight == 0.0 {
            return Ok(Some(Self { weight_fraction: 0.0, units: None, scores: Vec::new() }));
        }
        let request = Request { labels: Some(labels), ..request.clone() };
        let units =
            ResamplingUnits::new(sample, context.classes, &request.make_plan(context)?, seed)?;
        let scores = model_sums.iter().map(|sums| Ok(request.score(sums, context)?.0));
        Ok(Some(Self {
            weight_fraction: supported_weight / total_weight,
            units: Some(units),
            scores: scores.collect::<Result<_>>()?,
        }))
    }
}
