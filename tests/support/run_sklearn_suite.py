"""Run pytest with scikit-learn's metrics replaced by fbeta's; count the tests that call one."""

import functools
import sys
from collections import Counter

import pytest
import sklearn.metrics
import sklearn.metrics._classification
import sklearn.metrics._ranking

import fbeta.sklearn


class MetricPatcher:
    """A pytest plugin that patches the metrics and counts the outcomes of tests that call one."""

    def __init__(self):
        self.called, self.outcomes = False, Counter()
        for name in fbeta.sklearn._NATIVE_METRICS:
            # Other metrics, such as balanced accuracy, call these through the private module.
            replacement = self.record_calls(getattr(fbeta.sklearn, name))
            for module in (
                sklearn.metrics,
                sklearn.metrics._classification,
                sklearn.metrics._ranking,
            ):
                setattr(module, name, replacement)

    def record_calls(self, function):
        @functools.wraps(function)
        def wrapper(*arguments, **options):
            self.called = True
            return function(*arguments, **options)

        return wrapper

    def pytest_runtest_setup(self):
        self.called = False

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and self.called:
            self.outcomes[report.outcome] += 1


patcher = MetricPatcher()
exit_code = pytest.main([*sys.argv[1:], "-p", "no:cacheprovider"], [patcher])
print(f"calling fbeta: {patcher.outcomes['passed']} passed, {patcher.outcomes['skipped']} skipped")
sys.exit(exit_code)
