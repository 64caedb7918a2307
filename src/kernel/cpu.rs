//! SIMD instruction set levels, and run-time selection of one.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, prelude::*};

#[inline(always)]
pub fn run_at_level<R>(cpu: Level, body: impl FnOnce() -> R) -> R {
    dispatch!(cpu, _ => body())
}

/// Returns the vector width of `cpu` in bytes.
pub fn get_vector_bytes(cpu: Level) -> usize {
    #[inline(always)]
    fn get_byte_lane_count<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    dispatch!(cpu, simd => get_byte_lane_count(simd))
}

/// Returns the levels that this CPU supports, best first.
pub fn list_levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let named_levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let named_levels = [("native", Some(best))];
    named_levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The best supported level, unless `FBETA_SIMD` names another supported level.
pub static SELECTED_LEVEL: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let (levels, requested_name) = (list_levels(), std::env::var("FBETA_SIMD").unwrap_or_default());
    *levels.iter().find(|(name, _)| *name == requested_name).unwrap_or(&levels[0])
});

#[inline]
pub fn get_level() -> Level {
    SELECTED_LEVEL.1
}
