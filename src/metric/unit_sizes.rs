//! Statistics of the number of incorrect and correct rows in the resampling units.

use super::bootstrap_sample::Grouping;

pub struct UnitSizes<'a> {
    /// The `[incorrect, correct]` rows of each unit.
    pub sizes: &'a [[f64; 2]],
    pub multiplicities: &'a [f64],
}

impl UnitSizes<'_> {
    fn sum_over_units(&self, term: impl Fn([f64; 2]) -> f64) -> f64 {
        self.sizes.iter().zip(self.multiplicities).map(|(&size, copies)| copies * term(size)).sum()
    }

    /// Returns the size-weighted mean `Σ x² / Σ x` and the total `Σ x`, where `x` is `get_size`.
    fn compute_mean_and_total(&self, get_size: impl Fn([f64; 2]) -> f64) -> (f64, f64) {
        let total = self.sum_over_units(&get_size);
        let square_sum = self.sum_over_units(|size| get_size(size).powi(2));
        (if total > 0.0 { square_sum / total } else { 0.0 }, total)
    }

    fn compute_overall_mean_and_total(&self) -> (f64, f64) {
        self.compute_mean_and_total(|[incorrect, correct]| incorrect + correct)
    }

    /// Returns the sum of squared deviations of each unit's incorrect rows from their expected
    /// number. Divided by all incorrect rows, this is the dispersion index of the errors: 1 for
    /// independent rows, regardless of cluster size.
    fn compute_error_dispersion(&self) -> f64 {
        let error_rate = self.sum_over_units(|[incorrect, _]| incorrect)
            / self.sum_over_units(|[incorrect, correct]| incorrect + correct);
        self.sum_over_units(|[incorrect, correct]| {
            (incorrect - error_rate * (incorrect + correct)).powi(2)
        })
    }

    /// Returns the number of `[incorrect, correct]` rows of the unseen unit, which is at least 1.
    pub fn estimate_rows_per_unit(&self, grouping: Grouping) -> [f64; 2] {
        let (unit_size, total_size) = self.compute_overall_mean_and_total();
        [0, 1].map(|outcome| {
            let row_count = match self.compute_mean_and_total(|size| size[outcome]) {
                _ if grouping == Grouping::Buckets => 1.0,
                (0.0, _) => unit_size,
                // A small sample of clusters may contain none with a high error rate, so the
                // number of clusters sets a minimum.
                (mean, total) if grouping == Grouping::Clusters => mean
                    .min(self.compute_error_dispersion() / total)
                    .max(unit_size * (2.0 * unit_size / total_size).min(1.0)),
                (mean, _) => mean,
            };
            row_count.max(1.0)
        })
    }

    /// Returns the effective number of units minus 1, or `None` if they have no rows.
    pub fn estimate_degrees_of_freedom(&self) -> Option<f64> {
        let (unit_size, total_size) = self.compute_overall_mean_and_total();
        (unit_size > 0.0).then(|| (total_size / unit_size - 1.0).max(1.0))
    }
}
