//! F-beta as a function of the threshold: the full curve, and the exact optimum by a linear sweep.
//!
//! ```text
//! for each distinct score, descending:
//!     cumulative += negatives and positives with that score
//!     if min_precision and min_recall are met and F-beta improves: best = score
//! ```
//!
//! Cost: O(distinct scores), after counting by score.

use super::formula::Beta;
use super::threshold_buckets::{Buckets, compute_class_stats};
use super::threshold_rounding::{lower_among_scores, lower_in_column};
use crate::count::ClassStats;
use crate::count::scores::{BinaryCounts, ScoreCounts, ScoreJob, ScoreSelection};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::scores;
use crate::label::Label;
use crate::strategy::ScoreMethod;
use crate::threads::Threads;
use crate::{interrupt, memory};

/// A threshold, and the metrics of predicting `score >= threshold` as positive.
pub struct ThresholdResult {
    pub threshold: f64,
    pub score: f64,
    pub precision: f64,
    pub recall: f64,
    /// Upper bound on the score of any threshold. It exceeds `score` only for quantized counts.
    pub bound: f64,
    /// The label of the negative rows, if there are any.
    pub negative_label: Option<Label>,
}

/// Relative difference that rounding can cause between mathematically equal scores.
pub const TIE_TOLERANCE: f64 = 4.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub struct ThresholdObjective {
    pub beta: Beta,
    /// `[min_precision, min_recall]`.
    pub minimums: [Option<f64>; 2],
}

/// Returns the best threshold for the rows of `job`. Ties go to the highest threshold.
pub fn find_best_in_rows(
    job: &ScoreJob,
    objective: ThresholdObjective,
    threads: Threads,
) -> Result<ThresholdResult> {
    let buckets = match job.method {
        ScoreMethod::Buckets { bucket_count } if objective.minimums == [None; 2] => {
            Buckets::find_best_by_buckets(job, bucket_count, objective.beta, threads)?
        }
        _ => None,
    };
    let Some(buckets) = buckets else {
        return find_best(&job.count(ScoreSelection::All { bounded: false }, threads)?, objective);
    };
    buckets.totals.validate_not_empty(false)?;
    validate_has_positives(buckets.total, &job.scores.positive_label)?;
    let Buckets { scale, ref marked, range, .. } = buckets;
    let (counts, mut previous_bucket) =
        (job.count(ScoreSelection::Within { scale, marked, range }, threads)?, None);
    let best = sweep_thresholds(&counts, buckets.total, objective, |key| {
        let bucket = scale.find_bucket(scores::key_to_score(key));
        (previous_bucket.replace(bucket) != Some(bucket)).then(|| buckets.above[bucket as usize])
    })?;
    Ok(ThresholdResult { threshold: lower_in_column(best.threshold, &job.scores.scores)?, ..best })
}

pub fn find_best(counts: &ScoreCounts, objective: ThresholdObjective) -> Result<ThresholdResult> {
    let mut best = sweep_thresholds(counts, compute_validated_total(counts)?, objective, |_| None)?;
    best.threshold = lower_among_scores(best.threshold, counts.scores())?;
    Ok(best)
}

/// Sweeps the scores in descending order. If scores above `key` were skipped,
/// `get_counts_above(key)` returns the counts of all rows above `key`.
fn sweep_thresholds(
    counts: &ScoreCounts,
    total: BinaryCounts,
    objective: ThresholdObjective,
    mut get_counts_above: impl FnMut(i64) -> Option<BinaryCounts>,
) -> Result<ThresholdResult> {
    let score = |beta: Beta, stats| beta.score(stats).unwrap_or(0.0);
    let precision_and_recall =
        |stats| [Beta::PRECISION, Beta::RECALL].map(|beta| score(beta, stats));
    let meets_constraint = |stats, constraint: usize| {
        objective.minimums[constraint]
            .is_none_or(|minimum| precision_and_recall(stats)[constraint] >= minimum)
    };
    // Accepting only negative rows cannot raise the score, and a tie keeps the higher threshold.
    let skips_negatives = !counts.is_weighted() && objective.minimums == [None; 2];
    let mut cumulative = BinaryCounts::default();
    let mut best = None::<(f64, i64, ClassStats)>;
    let mut bound = 0f64;
    let mut best_attainable = [0f64; 2];
    for (index, &key) in counts.keys.iter().enumerate().rev() {
        interrupt::check_interrupt_periodically(index)?;
        let (above, [negatives, positives]) =
            (get_counts_above(key).unwrap_or(cumulative), counts.get_counts(index));
        cumulative = [above[0] + negatives, above[1] + positives];
        if skips_negatives && positives.row_count == 0 {
            continue;
        }
        // Upper bound within a quantization bin: accept all its positives and none of its
        // negatives.
        if !counts.is_exact() {
            let ideal = compute_class_stats([above[0], cumulative[1]], total);
            bound = if meets_constraint(ideal, 0) && meets_constraint(ideal, 1) {
                bound.max(score(objective.beta, ideal))
            } else {
                bound
            };
        }
        let stats = compute_class_stats(cumulative, total);
        let value = score(objective.beta, stats);
        if !(meets_constraint(stats, 0) && meets_constraint(stats, 1)) {
            best_attainable = [0, 1].map(|constraint| {
                if meets_constraint(stats, 1 - constraint) {
                    best_attainable[constraint].max(precision_and_recall(stats)[constraint])
                } else {
                    best_attainable[constraint]
                }
            });
        } else if best.is_none_or(|(best, ..)| value > best + best.abs() * TIE_TOLERANCE) {
            best = Some((value, key, stats));
        }
    }
    let (value, key, stats) =
        best.ok_or_else(|| make_unmet_constraint_error(objective, best_attainable))?;
    let [precision, recall] = precision_and_recall(stats);
    Ok(ThresholdResult {
        threshold: scores::key_to_score(key),
        score: value,
        precision,
        recall,
        bound: if counts.is_exact() { value } else { bound.max(value) },
        negative_label: counts.negative_label.clone(),
    })
}

fn make_unmet_constraint_error(
    objective: ThresholdObjective,
    [precision, recall]: [f64; 2],
) -> Error {
    match objective.minimums {
        [Some(min_precision), None] => Error::from_kind(
            ErrorKind::UnmetMinimum,
            format!("no threshold reaches min_precision={min_precision}"),
            format!("the highest precision is {precision}"),
        ),
        [Some(min_precision), Some(min_recall)] => Error::from_kind(
            ErrorKind::UnmetMinimum,
            format!(
                "no threshold reaches both min_precision={min_precision} and \
                 min_recall={min_recall}"
            ),
            format!(
                "at that recall the highest precision is {precision}, and at that precision the \
                 highest recall is {recall}"
            ),
        ),
        _ => Error::invalid("y_true or y_score changed while being read", ""),
    }
}

/// Returns `[thresholds, fbeta, precision, recall]`, for each distinct score in ascending order.
pub fn compute_curve(counts: &ScoreCounts, beta: Beta) -> Result<[Vec<f64>; 4]> {
    let (support, len) = (compute_validated_total(counts)?[1].value(), counts.keys.len());
    let (mut tps, mut predicted) = (memory::allocate_zeroed(len)?, memory::allocate_zeroed(len)?);
    counts.accumulate(
        #[inline(always)]
        |index, cumulative| {
            ClassStats { tp: tps[index], predicted: predicted[index], .. } =
                compute_class_stats(cumulative, cumulative)
        },
    );
    interrupt::check_interrupt()?;
    // The divisions are in separate loops so that they can be vectorized.
    let scores =
        beta.score_all((tps.iter().zip(&predicted)).map(|(&tp, &predicted)| ClassStats {
            tp,
            predicted,
            support,
        }))?;
    interrupt::check_interrupt()?;
    for (tp, predicted) in tps.iter_mut().zip(&mut predicted) {
        let stats = ClassStats { tp: *tp, predicted: *predicted, support };
        [*predicted, *tp] =
            [Beta::PRECISION, Beta::RECALL].map(|beta| beta.score(stats).unwrap_or(0.0));
    }
    interrupt::check_interrupt()?;
    Ok([memory::collect(counts.scores())?, scores, predicted, tps])
}

fn compute_validated_total(counts: &ScoreCounts) -> Result<BinaryCounts> {
    counts.compute_validated_totals()?.validate_not_empty(false)?;
    let total = counts.sum_by_class();
    validate_has_positives(total, &counts.positive_label).map(|()| total)
}

fn validate_has_positives(total: BinaryCounts, pos_label: &Label) -> Result<()> {
    if total[1].value() > 0.0 {
        return Ok(());
    }
    let problem = format!(
        "y_true has no positive rows (pos_label={pos_label}) of any weight, so every \
         threshold scores 0"
    );
    Err(Error::from_kind(ErrorKind::NoPositives, problem, "check pos_label"))
}
