//! The key of an entry in `Counts`.

/// Sentinel for `Cell::truth` or `Cell::pred`. A cell that contains it stores metadata, not a
/// confusion count; `Cell` lists the cases.
pub const SENTINEL_CODE: u32 = u32::MAX;

/// A group and a pair of class codes. Class codes start at 1, and 0 means no class.
///
/// | `truth`, `pred` | Rows counted |
/// |---|---|
/// | `t, p` | rows of class `t` predicted as `p` |
/// | `t, 0` and `0, p` | an unpaired false negative, and an unpaired false positive |
/// | `0, 0` | dropped rows |
/// | `0, SENTINEL_CODE` | all counted multilabel rows |
/// | `t, SENTINEL_CODE` | multilabel rows in which label `t` is skipped |
/// | both `SENTINEL_CODE` | none; flags negative weights, which may have cancelled |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
pub struct Cell {
    pub group: u32,
    pub truth: u32,
    pub pred: u32,
}

impl Cell {
    #[inline(always)]
    pub fn new(truth: u32, pred: u32) -> Self {
        Self { group: 0, truth, pred }
    }

    /// Calls `add` with the index of each sum that this cell contributes to, in a flat array of
    /// `[tp, fn, fp]` per class.
    #[inline(always)]
    pub fn for_each_sum_index(self, mut add: impl FnMut(usize)) {
        let Self { truth, pred, .. } = self;
        if truth != 0 && pred != SENTINEL_CODE {
            add(3 * (truth as usize - 1) + usize::from(truth != pred));
        }
        if pred != 0 && pred != SENTINEL_CODE && pred != truth {
            add(3 * (pred as usize - 1) + 2);
        }
    }

    /// Returns the label indices of this cell's classes.
    #[inline(always)]
    pub fn class_indices(self) -> impl Iterator<Item = usize> {
        [self.truth, self.pred]
            .into_iter()
            .filter(|&code| code != 0 && code != SENTINEL_CODE)
            .map(|code| code as usize - 1)
    }

    /// Returns an integer that has the same order as the cell and compares without branches.
    #[inline(always)]
    pub(super) fn to_sort_key(self) -> u128 {
        (u128::from(self.group) << 64) | (u128::from(self.truth) << 32) | u128::from(self.pred)
    }

    /// Returns this cell in `group`, with each class code `i + 1` mapped to `classes[i] + 1`.
    #[inline(always)]
    pub(super) fn renumber(self, group: u32, classes: &[u32]) -> Self {
        let renumber_class =
            |code: u32| classes.get(code.wrapping_sub(1) as usize).map_or(code, |index| index + 1);
        Self { group, truth: renumber_class(self.truth), pred: renumber_class(self.pred) }
    }
}
