//! Forcing code paths and recording which were used, for tests.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::kernel::{get_level, get_vector_bytes};

/// One outcome of a strategy decision. Each is described where it is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodePath {
    DenseRange,
    LinearSearch,
    DenseLayout,
    ClassSumsLayout,
    DiagonalSparseLayout,
    SparseLayout,
    Replicas,
    FusedEncode,
    BinaryBytes,
    RunLength,
    CompareCells,
    CompareDiagonal,
    IndicatorRows,
    IndicatorColumns,
    ScoreBuckets,
    HashTies,
    ScorePartitions,
    ScoreBins,
    ScorePivots,
    /// Only ever forced: a flush after every few rows.
    FrequentFlushes,
    /// Only ever forced: several threads for any input.
    Threads,
}

/// The name by which Python tests refer to each code path.
pub const CODE_PATH_NAMES: [(CodePath, &str); 21] = [
    (CodePath::DenseRange, "DenseRange"),
    (CodePath::LinearSearch, "LinearSearch"),
    (CodePath::DenseLayout, "DenseLayout"),
    (CodePath::ClassSumsLayout, "ClassSumsLayout"),
    (CodePath::DiagonalSparseLayout, "DiagonalSparseLayout"),
    (CodePath::SparseLayout, "SparseLayout"),
    (CodePath::Replicas, "Replicas"),
    (CodePath::FusedEncode, "FusedEncode"),
    (CodePath::BinaryBytes, "BinaryBytes"),
    (CodePath::RunLength, "RunLength"),
    (CodePath::CompareCells, "CompareCells"),
    (CodePath::CompareDiagonal, "CompareDiagonal"),
    (CodePath::IndicatorRows, "IndicatorRows"),
    (CodePath::IndicatorColumns, "IndicatorColumns"),
    (CodePath::ScoreBuckets, "ScoreBuckets"),
    (CodePath::HashTies, "HashTies"),
    (CodePath::ScorePartitions, "ScorePartitions"),
    (CodePath::ScoreBins, "ScoreBins"),
    (CodePath::ScorePivots, "ScorePivots"),
    (CodePath::FrequentFlushes, "FrequentFlushes"),
    (CodePath::Threads, "Threads"),
];

impl CodePath {
    #[inline(always)]
    fn to_bit(self) -> u32 {
        1 << self as u32
    }
}

const NOT_FORCED: u32 = u32::MAX;
static FORCED_PATHS: AtomicU32 = AtomicU32::new(NOT_FORCED);
static RECORDED_PATHS: AtomicU32 = AtomicU32::new(0);

/// The only code paths to use wherever they are possible, or no restriction.
#[derive(Clone, Copy, Debug)]
pub struct Overrides(u32);

impl Overrides {
    pub const NONE: Self = Self(NOT_FORCED);

    pub fn from_paths(paths: impl IntoIterator<Item = CodePath>) -> Self {
        Self(paths.into_iter().fold(0, |bits, path| bits | path.to_bit()))
    }

    /// Applies these overrides to the whole process.
    pub fn install(self) {
        FORCED_PATHS.store(self.0, Relaxed);
    }
}

/// The inputs of a strategy decision other than the data.
#[derive(Clone, Copy, Debug)]
pub struct Environment {
    /// The number of bytes in one SIMD vector.
    pub vector_bytes: usize,
    pub overrides: Overrides,
}

impl Environment {
    #[inline(always)]
    pub fn current() -> Self {
        Self {
            vector_bytes: get_vector_bytes(get_level()),
            overrides: Overrides(FORCED_PATHS.load(Relaxed)),
        }
    }

    /// Returns `is_faster`, unless a test has forced `path` on or off.
    #[inline(always)]
    pub(super) fn should_use(self, path: CodePath, is_faster: bool) -> bool {
        match self.overrides.0 {
            NOT_FORCED => is_faster,
            forced_bits => forced_bits & path.to_bit() != 0,
        }
    }

    #[cfg(test)]
    pub(super) const AVX2: Self = Self { vector_bytes: 32, overrides: Overrides::NONE };
}

/// The code paths that the process has used.
pub struct Trace(u32);

impl Trace {
    #[inline]
    pub fn record_path(path: impl Into<CodePath>) {
        let bit = path.into().to_bit();
        if RECORDED_PATHS.load(Relaxed) & bit == 0 {
            RECORDED_PATHS.fetch_or(bit, Relaxed);
        }
    }

    /// Returns the paths recorded since the previous call.
    pub fn take_recorded_paths() -> Self {
        Self(RECORDED_PATHS.swap(0, Relaxed))
    }

    pub fn contains(&self, path: CodePath) -> bool {
        self.0 & path.to_bit() != 0
    }
}
