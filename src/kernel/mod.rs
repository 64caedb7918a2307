//! The inner loops. Each kernel is written once and compiled for every SIMD level; the best level
//! is selected at run time. Kernels operate on slices, one block at a time.

/// Runs the scalar loop `$body` compiled for the level `$cpu`, so that the compiler auto-vectorises
/// it. Variables are captured by value: references could alias the output, which would prevent
/// vectorisation.
macro_rules! vectorize {
    ($cpu:expr, $body:expr) => {
        $crate::kernel::run_at_level(
            $cpu,
            #[inline(always)]
            move || $body,
        )
    };
}

pub mod argmax;
mod code;
pub mod convert;
pub mod counter;
mod cpu;
pub mod csv_index;
pub mod histogram;
pub mod linear_search;
pub mod number;
pub mod pairs;
pub mod prefetch;
mod range_encode;
pub mod recode;
pub mod scores;
pub mod search;
pub mod sort;
pub mod table_shape;
#[cfg(test)]
mod tests;

pub use code::Code;
pub use cpu::{SELECTED_LEVEL, get_level, get_vector_bytes, list_levels, run_at_level};
pub use fearless_simd::Level;
pub use prefetch::Prefetcher;
