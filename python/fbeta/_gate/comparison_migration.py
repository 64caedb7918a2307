"""The migration of a ``ComparisonReport`` that release 0.3 pickled."""

import math
from typing import Any

import numpy as np


def migrate_report_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return ``state`` with the attributes that it lacks. No test is run again.

    The stored verdict has two values, and its rows have no ``inconclusive`` result.
    """
    numbers, settings = state["_numbers"], state["_settings"]
    is_regressed, is_untested = numbers["regressed"], np.isnan(numbers["p_value"])
    results = np.select([is_regressed, is_untested], ["regressed", "not tested"], "ok")
    new_columns = {
        "result": results.astype(object),
        "measure": np.full(len(results), settings.measure, object),
    }

    # Each model was scored on its own classes, so a class may be absent from one report.
    reports = state["_class_reports"]
    support_by_label = {
        label: support
        for report in reports
        for label, support in zip(report.labels.tolist(), report.support.tolist(), strict=True)
    }
    labels = list(support_by_label)
    baseline, candidate = (
        np.array([score_by_label.get(label, math.nan) for label in labels])
        for score_by_label in (
            dict(zip(report.labels.tolist(), report.fbeta.tolist(), strict=True))
            for report in reports
        )
    )
    class_numbers = {
        "label": np.fromiter(labels, object, len(labels)),
        "rows": np.array(list(support_by_label.values())),
        "baseline": baseline,
        "candidate": candidate,
        "difference": candidate - baseline,
        **{
            name: np.full(len(labels), math.nan)
            for name in ("low", "high", "p_value", "adjusted_p_value")
        },
        "regressed": np.zeros(len(labels), np.bool_),
        "result": np.full(len(labels), "not tested", object),
        "measure": np.full(len(labels), settings.measure, object),
    }
    return state | {
        "_key_names": [
            f"{name}_key" if name in new_columns else name for name in state["_key_names"]
        ],
        "_numbers": numbers | new_columns,
        "_classes": class_numbers,
        "_coverage": None,
        "_source_names": {},
    }
