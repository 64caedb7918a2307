//! Online counts over any hashable labels, and metrics that read them.

mod label_table;
mod matrix;
mod metric;

pub use label_table::normalize_missing_label;
pub use matrix::OnlineMatrix;
pub use metric::OnlineMetric;
