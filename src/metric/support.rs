//! Macro averages over classes of which some have no true row in the sample.
//!
//! Such a class has the same score in every resample, although its population score is unknown.
//! The classes with support are therefore resampled a second time, without the others. The
//! score of each other class is between 0 and the Clopper-Pearson bound of its false positives.

use super::average::Average;
use super::bootstrap_sample::BootstrapSample;
use super::request::{Averaging, Context, Plan, Request};
use super::resampling_units::ResamplingUnits;
use super::unseen_unit;
use crate::count::ClassStats;
use crate::error::{Error, Result};
use crate::{interrupt, label, memory};

/// With at most this many scored classes, one class has so much weight that a single true row is
/// too little to estimate its score from. It is then treated as a class without support.
const MAX_CLASSES_REQUIRING_TWO_ROWS: usize = 10;

/// `UnsupportedBound` is tabulated at this interval of `-ln(tail probability)`.
const LOG_TAIL_STEP: f64 = 0.125;
const LOG_TAIL_STEP_COUNT: usize = 128;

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
    /// Each model's bound for the other classes.
    pub unsupported_bounds: Vec<UnsupportedBound>,
}

/// The most that the classes without support add to one model's score, by tail probability.
pub struct UnsupportedBound(Vec<f64>);

/// A scored class without support.
struct UnsupportedClass {
    index: usize,
    /// Its weight as a fraction of the weight of all scored classes.
    weight_fraction: f64,
}

impl UnsupportedBound {
    fn new(units: &ResamplingUnits, model: usize, classes: &[UnsupportedClass]) -> Result<Self> {
        let model = &units.models[model];
        let class_stats = model.sum_class_stats(&units.multiplicities)?;
        let compute_class_bound = |class: usize, log_tail: f64| {
            let [correct, _, false_positive] =
                unseen_unit::list_increments(units.row_weights[class], model.rows_per_unit);
            let ClassStats { tp, predicted, .. } = class_stats[class];
            let fp_count = (predicted - tp) / false_positive.predicted;
            // With this many true positives, precision equals its upper bound for 0 in `fp_count`.
            // A true positive in the sample at most doubles that number.
            let tp_count = fp_count * (log_tail / fp_count).exp_m1() * (1.0 + tp / correct.tp);
            let only_fp = ClassStats::from_sums([0.0, 0.0, predicted - tp]);
            let stats = unseen_unit::add_increment(only_fp, correct, tp_count);
            // Without a false positive the score is NaN, which `min` replaces.
            units.scoring.score_class(class, stats).map_or(1.0, |score| score.min(1.0))
        };
        let compute_bound = |step: usize| {
            interrupt::check_interrupt()?;
            let log_tail = (step + 1) as f64 * LOG_TAIL_STEP;
            Ok(classes
                .iter()
                .map(|class| class.weight_fraction * compute_class_bound(class.index, log_tail))
                .sum())
        };
        let mut bounds =
            memory::try_collect::<f64, Error>((0..LOG_TAIL_STEP_COUNT).map(compute_bound))?;
        bounds.push(classes.iter().map(|class| class.weight_fraction).sum());
        Ok(Self(bounds))
    }

    /// Returns the bound that is exceeded with at most `tail_probability`.
    pub fn get_bound(&self, tail_probability: f64) -> f64 {
        self.0[((-tail_probability.ln() / LOG_TAIL_STEP) as usize).min(LOG_TAIL_STEP_COUNT)]
    }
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
            Averaging::Macro => {
                SupportedClasses::find(sample, request, &plan, &units, context, seed)?
            }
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
        all_units: &ResamplingUnits,
        context: Context,
        seed: u64,
    ) -> Result<Option<Self>> {
        let model_sums =
            memory::try_collect(sample.counts.iter().map(|counts| counts.compute_class_sums()))?;
        let scored_classes = plan.selected_classes.as_deref().unwrap_or(context.classes);
        let mut labels = memory::allocate_with_capacity(scored_classes.len())?;
        let mut unsupported = Vec::new();
        let min_row_count =
            if scored_classes.len() <= MAX_CLASSES_REQUIRING_TWO_ROWS { 2 } else { 1 };
        let has_support = |index: usize| {
            let [tp, fn_, _] = model_sums[0].get_class_counts(index);
            (tp + fn_).value() != 0.0 && (tp + fn_).row_count >= min_row_count
        };
        let get_weight = |class: usize| match &plan.scoring.average {
            Average::Given(weights) => weights[class],
            _ => 1.0,
        };
        let total_weight: f64 = (0..scored_classes.len()).map(get_weight).sum();
        let mut supported_weight = 0.0;
        for (class, index) in label::find_indices(scored_classes, &model_sums[0].labels).enumerate()
        {
            if index.is_some_and(has_support) {
                supported_weight += get_weight(class);
                labels.push(scored_classes[class].clone());
            } else {
                let weight_fraction = get_weight(class) / total_weight;
                memory::push(&mut unsupported, UnsupportedClass { index: class, weight_fraction })?;
            }
        }
        if supported_weight == total_weight {
            return Ok(None);
        }
        let unsupported_bounds = (0..model_sums.len())
            .map(|model| UnsupportedBound::new(all_units, model, &unsupported))
            .collect::<Result<_>>()?;
        if supported_weight == 0.0 {
            return Ok(Some(Self {
                weight_fraction: 0.0,
                units: None,
                scores: Vec::new(),
                unsupported_bounds,
            }));
        }
        let request = Request { labels: Some(labels), ..request.clone() };
        let units =
            ResamplingUnits::new(sample, context.classes, &request.make_plan(context)?, seed)?;
        let scores = model_sums.iter().map(|sums| Ok(request.score(sums, context)?.0));
        Ok(Some(Self {
            weight_fraction: supported_weight / total_weight,
            units: Some(units),
            scores: scores.collect::<Result<_>>()?,
            unsupported_bounds,
        }))
    }
}
