"""Drop-in replacements for scikit-learn's classification metrics.

Every other name of ``sklearn.metrics`` is re-exported from scikit-learn on first access.

>>> from fbeta.sklearn import f1_score
>>> f1_score([0, 1, 2, 2], [0, 2, 2, 2], average="micro")
0.75
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from ._agreement import balanced_accuracy_score as balanced_accuracy_score
from ._agreement import cohen_kappa_score as cohen_kappa_score
from ._agreement import matthews_corrcoef as matthews_corrcoef
from ._auc import average_precision_score as average_precision_score
from ._auc import roc_auc_score as roc_auc_score
from ._curves import precision_recall_curve as precision_recall_curve
from ._curves import roc_curve as roc_curve
from ._matrices import accuracy_score as accuracy_score
from ._matrices import confusion_matrix as confusion_matrix
from ._matrices import multilabel_confusion_matrix as multilabel_confusion_matrix
from ._reexport import get_sklearn_attribute
from ._report import classification_report as classification_report
from ._scores import f1_score as f1_score
from ._scores import fbeta_score as fbeta_score
from ._scores import jaccard_score as jaccard_score
from ._scores import precision_recall_fscore_support as precision_recall_fscore_support
from ._scores import precision_score as precision_score
from ._scores import recall_score as recall_score

#: The metrics that fbeta implements, by name.
_NATIVE_METRICS = {
    name: function
    for name, function in globals().items()
    if name.endswith(("_score", "_matrix", "_report", "_curve", "_support", "_corrcoef"))
    and name[0] != "_"
}


def get_scorer(scoring: Any) -> Any:
    """Return scikit-learn's scorer for ``scoring``, using fbeta's metric if there is one.

    Args:
        scoring: A scorer name such as ``"f1_macro"``. A callable or ``None`` is returned unchanged.

    >>> get_scorer("f1_macro")
    make_scorer(f1_score, response_method='predict', pos_label=None, average=macro)
    """
    scorer = get_sklearn_attribute("sklearn.metrics._scorer", "get_scorer")(scoring)
    if isinstance(scoring, str):  # for a name, scikit-learn returns a copy that is safe to mutate
        scorer._score_func = _NATIVE_METRICS.get(scorer._score_func.__name__, scorer._score_func)
    return scorer


# Type checkers see the explicit names and not `__getattr__`, so they report a misspelled name.
if TYPE_CHECKING:
    from sklearn.metrics import ConfusionMatrixDisplay as ConfusionMatrixDisplay
    from sklearn.metrics import DetCurveDisplay as DetCurveDisplay
    from sklearn.metrics import DistanceMetric as DistanceMetric
    from sklearn.metrics import PrecisionRecallDisplay as PrecisionRecallDisplay
    from sklearn.metrics import PredictionErrorDisplay as PredictionErrorDisplay
    from sklearn.metrics import RocCurveDisplay as RocCurveDisplay
    from sklearn.metrics import adjusted_mutual_info_score as adjusted_mutual_info_score
    from sklearn.metrics import adjusted_rand_score as adjusted_rand_score
    from sklearn.metrics import auc as auc
    from sklearn.metrics import brier_score_loss as brier_score_loss
    from sklearn.metrics import calinski_harabasz_score as calinski_harabasz_score
    from sklearn.metrics import check_scoring as check_scoring
    from sklearn.metrics import class_likelihood_ratios as class_likelihood_ratios
    from sklearn.metrics import completeness_score as completeness_score
    from sklearn.metrics import confusion_matrix_at_thresholds as confusion_matrix_at_thresholds
    from sklearn.metrics import consensus_score as consensus_score
    from sklearn.metrics import coverage_error as coverage_error
    from sklearn.metrics import d2_absolute_error_score as d2_absolute_error_score
    from sklearn.metrics import d2_brier_score as d2_brier_score
    from sklearn.metrics import d2_log_loss_score as d2_log_loss_score
    from sklearn.metrics import d2_pinball_score as d2_pinball_score
    from sklearn.metrics import d2_tweedie_score as d2_tweedie_score
    from sklearn.metrics import davies_bouldin_score as davies_bouldin_score
    from sklearn.metrics import dcg_score as dcg_score
    from sklearn.metrics import det_curve as det_curve
    from sklearn.metrics import euclidean_distances as euclidean_distances
    from sklearn.metrics import explained_variance_score as explained_variance_score
    from sklearn.metrics import fowlkes_mallows_score as fowlkes_mallows_score
    from sklearn.metrics import get_scorer_names as get_scorer_names
    from sklearn.metrics import hamming_loss as hamming_loss
    from sklearn.metrics import hinge_loss as hinge_loss
    from sklearn.metrics import (
        homogeneity_completeness_v_measure as homogeneity_completeness_v_measure,
    )
    from sklearn.metrics import homogeneity_score as homogeneity_score
    from sklearn.metrics import (
        label_ranking_average_precision_score as label_ranking_average_precision_score,
    )
    from sklearn.metrics import label_ranking_loss as label_ranking_loss
    from sklearn.metrics import log_loss as log_loss
    from sklearn.metrics import make_scorer as make_scorer
    from sklearn.metrics import max_error as max_error
    from sklearn.metrics import mean_absolute_error as mean_absolute_error
    from sklearn.metrics import mean_absolute_percentage_error as mean_absolute_percentage_error
    from sklearn.metrics import mean_gamma_deviance as mean_gamma_deviance
    from sklearn.metrics import mean_pinball_loss as mean_pinball_loss
    from sklearn.metrics import mean_poisson_deviance as mean_poisson_deviance
    from sklearn.metrics import mean_squared_error as mean_squared_error
    from sklearn.metrics import mean_squared_log_error as mean_squared_log_error
    from sklearn.metrics import mean_tweedie_deviance as mean_tweedie_deviance
    from sklearn.metrics import median_absolute_error as median_absolute_error
    from sklearn.metrics import metric_at_thresholds as metric_at_thresholds
    from sklearn.metrics import mutual_info_score as mutual_info_score
    from sklearn.metrics import nan_euclidean_distances as nan_euclidean_distances
    from sklearn.metrics import ndcg_score as ndcg_score
    from sklearn.metrics import normalized_mutual_info_score as normalized_mutual_info_score
    from sklearn.metrics import pair_confusion_matrix as pair_confusion_matrix
    from sklearn.metrics import pairwise_distances as pairwise_distances
    from sklearn.metrics import pairwise_distances_argmin as pairwise_distances_argmin
    from sklearn.metrics import pairwise_distances_argmin_min as pairwise_distances_argmin_min
    from sklearn.metrics import pairwise_distances_chunked as pairwise_distances_chunked
    from sklearn.metrics import pairwise_kernels as pairwise_kernels
    from sklearn.metrics import r2_score as r2_score
    from sklearn.metrics import rand_score as rand_score
    from sklearn.metrics import root_mean_squared_error as root_mean_squared_error
    from sklearn.metrics import root_mean_squared_log_error as root_mean_squared_log_error
    from sklearn.metrics import silhouette_samples as silhouette_samples
    from sklearn.metrics import silhouette_score as silhouette_score
    from sklearn.metrics import top_k_accuracy_score as top_k_accuracy_score
    from sklearn.metrics import v_measure_score as v_measure_score
    from sklearn.metrics import zero_one_loss as zero_one_loss

    from . import cluster as cluster
    from . import pairwise as pairwise
else:

    def __getattr__(name: str) -> Any:
        if name != "__all__":
            return get_sklearn_attribute("sklearn.metrics", name)
        is_installed = importlib.util.find_spec("sklearn") is not None
        sklearn_names = get_sklearn_attribute("sklearn.metrics", name) if is_installed else []
        return sorted({*_NATIVE_METRICS, "get_scorer", *sklearn_names})
