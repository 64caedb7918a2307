//! The `fbeta._core` extension module. It converts Python arguments to the core's types and results
//! to Python objects, and stores the labels of online metrics.

mod arrow;
mod batch;
mod bootstrap;
mod class_sums;
mod column;
mod count_input;
mod dense_matrix;
mod enums;
mod errors;
mod execution;
mod gate;
mod group_index;
mod grouped_scores;
mod input;
mod join;
mod keys;
mod labels;
mod matrix;
mod numpy_arrays;
mod objects;
mod online;
mod options;
mod request;
mod row_dicts;
mod scan;
mod scan_driver;
mod score_counts;
mod score_input;
mod shared_counts;
mod strategy_overrides;
mod wrappers;

use pyo3::prelude::*;

// Reading object columns and online labels relies on the GIL for synchronization.
#[pymodule(gil_used = true)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arrow::PyBatchStream, batch::PyBatch, bootstrap::PySample, class_sums::PyClassSums,
        column::find_first_label, column::get_dtype_code, count_input::PyCountInput,
        enums::PyMeasure, enums::PyMultilabelMode, execution::resolve_thread_count,
        gate::PyComparisonFamily, gate::PyPairedRows, group_index::PyGroupIndex,
        grouped_scores::PyGroupedScoreCounts, input::PyColumn, join::PyIds, join::PyPackedColumn,
        join::join_ids, labels::is_missing, labels::parse_label_array, matrix::MatrixEntries,
        matrix::PyMatrix, online::OnlineMatrix, online::OnlineMetric,
        online::normalize_missing_label, options::PyLabelPolicy, options::validate_beta,
        row_dicts::transpose_rows, scan::PyScan, scan::parse_identifier,
        score_counts::PyScoreCounts, score_input::PyScoreInput,
        score_input::find_positive_indicator, strategy_overrides::force_paths,
        strategy_overrides::take_recorded_paths, wrappers::lower_threshold,
        wrappers::make_argmax_column, wrappers::make_at_least_column, wrappers::make_top_k_column,
        wrappers::select_sparse_top_k, wrappers::split_strings, wrappers::stack_columns,
        wrappers::wrap_label_sets, wrappers::wrap_spans,
    };

    #[pymodule_export]
    const DEBUG: bool = cfg!(debug_assertions);

    #[pymodule_export]
    const TIE_TOLERANCE: f64 = crate::metric::threshold::TIE_TOLERANCE;

    #[pymodule_export]
    const IGNORED_TOKEN_LABEL: i64 = crate::scan::IGNORED_TOKEN_LABEL;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("ErrorKind", super::enums::create_error_kind_enum(module.py())?)?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add(
            "LEVELS",
            crate::kernel::list_levels().into_iter().map(|level| level.0).collect::<Vec<_>>(),
        )?;
        module.add("SIMD", crate::kernel::SELECTED_LEVEL.0)
    }
}
