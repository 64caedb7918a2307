//! One-sided confidence bounds of the difference between two models' scores.
//!
//! ```text
//! losses, gains = the sums of the negative and of the positive swap effects
//! low = difference - hypot(upper bound of losses - losses, gains - lower bound of gains)
//! ```
//!
//! Each sum is a weighted sum of rare events, and gets the gamma bounds of Fay and Feuer (1997).
//! The upper one includes an unseen unit of the largest effect, so a small sample without losses
//! still has a wide interval. The two are combined as by Zou and Donner (2008).

use super::effects::Effects;

/// Returns the quantile at the normal `z_score` of the gamma distribution with these moments, by
/// the approximation of Wilson and Hilferty.
fn compute_gamma_quantile([mean, variance]: [f64; 2], z_score: f64) -> f64 {
    if mean == 0.0 {
        return 0.0;
    }
    let root_variance = variance / (9.0 * mean * mean);
    mean * (1.0 - root_variance + z_score * root_variance.sqrt()).max(0.0).powi(3)
}

/// Returns the upper bound of the mean of a count that is 0: about 3 at a confidence of 95%.
pub(super) fn compute_unseen_count(z_score: f64) -> f64 {
    compute_gamma_quantile([1.0; 2], z_score)
}

/// Returns `[low, high]`. Each holds at the confidence whose normal quantile is `z_score`.
pub(super) fn compute_bounds(effects: &Effects, z_score: f64) -> [f64; 2] {
    let losses = effects.sum_swap_effects(|effect| effect < 0.0).map(f64::abs);
    let gains = effects.sum_swap_effects(|effect| effect > 0.0);
    let (difference, unseen) = (effects.get_difference(), effects.unseen_effect);
    let other_variance = (effects.jackknife_variance - losses[1] - gains[1]).max(0.0);
    let compute_distance = |raised: [f64; 2], lowered: [f64; 2]| {
        let with_unseen = [raised[0] + unseen, raised[1] + unseen * unseen];
        let above = compute_gamma_quantile(with_unseen, z_score) - raised[0];
        let below = lowered[0] - compute_gamma_quantile(lowered, -z_score);
        (above * above + below * below + z_score * z_score * other_variance).sqrt()
    };
    // The bias grows with the true difference, so more than half of that is noise.
    let max_bias = difference.abs() / 2.0;
    let corrected = difference - effects.bias.max(-max_bias).min(max_bias);
    let low = difference.min(corrected) - compute_distance(losses, gains);
    let high = difference.max(corrected) + compute_distance(gains, losses);
    [low.max(-1.0).min(difference), high.min(1.0).max(difference)]
}
