//! Scores from counts: the F-beta formula, averages, threshold search and bootstrap resampling.

pub mod area_bounds;
pub mod auc;
mod average;
pub mod bootstrap_sample;
mod formula;
pub mod gate;
pub mod group_intervals;
pub mod group_thresholds;
pub mod interval;
mod multiplicities;
mod request;
mod resample;
pub mod resampling_units;
mod row_weights;
pub mod slices;
pub mod support;
pub mod threshold;
mod threshold_buckets;
pub mod threshold_rounding;
mod unit_sizes;
mod unseen_unit;

pub use average::{Average, Measures, Scoring};
pub use formula::{Beta, Measure};
pub use request::{
    Averaging, ByClass, Context, LabelFormatter, MeasureSelection, Plan, Request,
    make_missing_entry_error,
};
