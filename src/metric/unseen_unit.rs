//! The unseen unit, which represents the outcomes that a sample may lack.
//!
//! ```text
//! for each class: its tp, fn and fp mass = typical rows per unit * typical weight of such a row
//! correct unit:   the tp that raises the sample's score most
//! incorrect unit: the fn or fp that lowers it most; or, if every error is both, such a pair
//! ```
//!
//! The choice costs O(classes), once for each model.

use super::average::{Average, Scoring};
use super::row_weights::RowWeights;
use crate::count::ClassStats;
use crate::error::Result;

/// An increment of one class's statistics.
pub type Increment = (usize, ClassStats);

#[derive(Clone, Default)]
pub struct UnseenUnit {
    pub incorrect: Vec<Increment>,
    pub correct: Vec<Increment>,
}

/// Returns the increments of an unseen `[tp, fn, fp]`. `rows_per_unit` is `[incorrect, correct]`.
pub fn list_increments(weights: RowWeights, rows_per_unit: [f64; 2]) -> [ClassStats; 3] {
    let [incorrect_rows, correct_rows] = rows_per_unit;
    let (tp, zero) = (correct_rows * weights.true_positive, ClassStats::default());
    [
        ClassStats { tp, predicted: tp, support: tp },
        ClassStats { support: incorrect_rows * weights.false_negative, ..zero },
        ClassStats { predicted: incorrect_rows * weights.false_positive, ..zero },
    ]
}

/// Returns `stats + size * increment`.
pub fn add_increment(stats: ClassStats, increment: ClassStats, size: f64) -> ClassStats {
    ClassStats {
        tp: stats.tp + size * increment.tp,
        predicted: stats.predicted + size * increment.predicted,
        support: stats.support + size * increment.support,
    }
}

/// An increment, and a value proportional to its change of the average score.
#[derive(Clone, Copy)]
struct Candidate {
    increment: Increment,
    effect: f64,
}

impl UnseenUnit {
    /// Chooses the units with the largest effect on the score of `class_stats`. `get_increments`
    /// returns `list_increments` of a class.
    pub fn choose(
        scoring: &Scoring,
        class_stats: &[ClassStats],
        get_increments: impl Fn(usize) -> [ClassStats; 3],
        error_is_fn_and_fp: bool,
    ) -> Result<Self> {
        let classes = class_stats.iter().copied().enumerate();
        let (mean, _) = scoring.compute_mean(classes.clone(), &mut Vec::new())?;
        let compute_deviation = |class: usize, stats: ClassStats| {
            let weight = match &scoring.average {
                Average::Given(weights) => weights[class],
                Average::BySupport => stats.support,
                Average::Micro | Average::Macro => 1.0,
            };
            let score = scoring.score_class(class, stats).unwrap_or(scoring.zero_division_value);
            if score.is_nan() { 0.0 } else { weight * (score - mean) }
        };
        // A class without support is bounded by `UnsupportedBound`, or has no weight in the mean.
        let any_support = class_stats.iter().any(|stats| stats.support != 0.0);
        let classes = classes.filter(|(_, stats)| stats.support != 0.0 || !any_support);
        let list_candidates = |outcome: usize| {
            let (get_increments, compute_deviation) = (&get_increments, &compute_deviation);
            classes.clone().map(move |(class, stats)| {
                let increment = get_increments(class)[outcome];
                let effect = compute_deviation(class, add_increment(stats, increment, 1.0))
                    - compute_deviation(class, stats);
                Candidate { increment: (class, increment), effect }
            })
        };
        let compare_effects = |a: &Candidate, b: &Candidate| a.effect.total_cmp(&b.effect);
        let find_worst = |outcome: usize, excluded_class: Option<usize>| {
            list_candidates(outcome)
                .filter(|candidate| Some(candidate.increment.0) != excluded_class)
                .min_by(compare_effects)
        };
        let errors = [[1, 2], [2, 1]].map(|[outcome, paired_outcome]| {
            let worst = find_worst(outcome, None);
            // The two errors of a row are in different classes, unless a micro average sums those.
            let excluded_class =
                worst.filter(|_| class_stats.len() > 1).map(|worst| worst.increment.0);
            let paired = error_is_fn_and_fp.then(|| find_worst(paired_outcome, excluded_class));
            worst.into_iter().chain(paired.flatten())
        });
        let effects = errors.clone().map(|error| error.map(|item| item.effect).sum::<f64>());
        let worst_error = errors[usize::from(effects[1] < effects[0])].clone();
        let best_correct = list_candidates(0).max_by(compare_effects);
        let incorrect = match scoring.average {
            // The first true row gives its class all the weight, so only that class's errors count.
            Average::BySupport if !any_support && !class_stats.is_empty() => {
                get_increments(0)[1..].iter().map(|&increment| (0, increment)).collect()
            }
            _ => worst_error.map(|candidate| candidate.increment).collect(),
        };
        Ok(Self {
            incorrect,
            correct: best_correct.iter().map(|candidate| candidate.increment).collect(),
        })
    }
}
