//! The properties of an input from which the counting strategy is chosen.

/// What is known of the input so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputStats {
    pub row_count: usize,
    /// The cost of reading one row, in units of reading one stored number.
    pub row_cost: usize,
    /// The number of group codes, including the one for a missing key.
    pub group_count: usize,
    /// The number of class codes, including the one for no class.
    pub code_count: usize,
    /// An estimate of the number of distinct labels.
    pub label_count: usize,
    /// Whether the result needs every (truth, prediction) cell, and not only the class sums.
    pub keeps_cells: bool,
    pub multilabel: bool,
    pub weighted: bool,
    /// Whether the labels are stored in 64 bits.
    pub has_wide_labels: bool,
    /// The fraction of rows that have the same truth as the previous row.
    pub repeat_fraction: f32,
    /// The fraction of sampled scores that occur more than once.
    pub tied_fraction: f32,
}

impl InputStats {
    #[inline(always)]
    pub(super) fn class_count(self) -> usize {
        self.code_count.saturating_sub(1)
    }

    #[inline(always)]
    pub(super) fn is_grouped(self) -> bool {
        self.group_count > 1
    }

    /// Returns whether rows are fully described by their pair of codes, as the byte kernels need.
    #[inline(always)]
    pub(super) fn has_only_code_pairs(self) -> bool {
        !self.weighted && !self.is_grouped() && !self.multilabel
    }
}
