//! A confidence interval for each group, with the groups resampled in parallel.

use std::sync::Arc;

use super::bootstrap_sample::BootstrapSample;
use super::interval::{BootstrapOptions, compute_interval};
use super::request::{Context, Request};
use super::support::Resampling;
use crate::count::Counts;
use crate::error::Result;
use crate::memory;
use crate::threads::{Threads, WORK_PER_THREAD};

/// Returns the bounds around `scores[i]` for group `i` of `counts`, or NaN if that score is NaN.
/// They equal those of the group's counts alone.
pub fn compute_group_intervals(
    counts: &Counts,
    request: &Request,
    context: Context,
    scores: &[f64],
    options: BootstrapOptions,
    threads: Threads,
) -> Result<Vec<[f64; 2]>> {
    let group_threads = Threads((threads.0 / scores.len().max(1)).max(1));
    let items = memory::collect(scores.iter().copied().enumerate())?;
    threads.map_items(items, WORK_PER_THREAD, |(group, score)| {
        if score.is_nan() {
            return Ok([f64::NAN; 2]);
        }
        let sample = BootstrapSample::from_counts(Arc::new(counts.select_group(group)?))?;
        let context = Context { classes: &sample.counts[0].labels, ..context };
        let resampling = Resampling::new(&sample, request, context, options.seed)?;
        compute_interval(&resampling, score, options, group_threads)
    })
}
