"""Fast, exact F-beta scoring.

>>> import fbeta
>>> fbeta.score([1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 0, 1, 0, 0, 0], beta=0.5)
0.625
"""

import importlib
import warnings
from typing import TYPE_CHECKING

from . import _core
from ._counts.counting import count, count_by, count_scores
from ._counts.matrix import ConfusionMatrix, MultilabelConfusionMatrix
from ._counts.score_counts import ScoreCounts
from ._counts.slice_score_counts import SliceScoreCounts
from ._counts.slices import Slices
from ._errors import BetaOverflowError, UndefinedMetricError, UndefinedMetricWarning
from ._gate.compare_tables import compare_tables
from ._gate.comparison_report import ComparisonReport
from ._inputs.label_collections import label_sets, spans
from ._inputs.model_outputs.argmax import argmax
from ._inputs.model_outputs.at_least import at_least
from ._inputs.model_outputs.top_k import top_k
from ._metrics.intervals import Comparison, Interval, compare, interval
from ._metrics.report import report
from ._metrics.scores import per_class, score, score_by
from ._metrics.slice_thresholds import SliceThresholds
from ._metrics.threshold_results import Threshold, ThresholdCurve
from ._metrics.thresholds import best_threshold, threshold_curve
from ._pickle_migrations import register_pickled_modules
from ._reports.class_report import Report
from ._reports.slice_report import SliceReport
from ._tables.count_table import count_table

__all__ = [
    "BetaOverflowError",
    "Comparison",
    "ComparisonReport",
    "ConfusionMatrix",
    "Interval",
    "MultilabelConfusionMatrix",
    "Report",
    "ScoreCounts",
    "SliceReport",
    "SliceScoreCounts",
    "SliceThresholds",
    "Slices",
    "Threshold",
    "ThresholdCurve",
    "UndefinedMetricError",
    "UndefinedMetricWarning",
    "argmax",
    "at_least",
    "best_threshold",
    "compare",
    "compare_tables",
    "count",
    "count_by",
    "count_scores",
    "count_table",
    "interval",
    "label_sets",
    "per_class",
    "report",
    "score",
    "score_by",
    "spans",
    "threshold_curve",
    "top_k",
]
__version__ = _core.VERSION

# Pickles and tracebacks refer to public classes as `fbeta.Name`, so private modules can move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
register_pickled_modules()

if _core.DEBUG:
    warnings.warn(
        "fbeta was built in debug mode and is many times slower; rebuild it with --release",
        RuntimeWarning,
        stacklevel=2,
    )

if TYPE_CHECKING:
    from . import dask as dask
    from . import online as online
    from . import seqeval as seqeval
    from . import sklearn as sklearn
    from . import torchmetrics as torchmetrics
else:

    def __getattr__(name: str) -> object:
        if name in ("dask", "online", "seqeval", "sklearn", "torchmetrics"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module 'fbeta' has no attribute {name!r}")
