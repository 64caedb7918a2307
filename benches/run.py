"""Run the benchmarks: ``python benches/run.py [suite ...] [-k REGEX]``."""

import argparse
import importlib
import warnings

import fbeta
import harness
from baselines import CORE_COUNT

SUITES = [
    "end_to_end",
    "files",
    "jobs",
    "batches",
    "torch_metrics",
    "counting",
    "sklearn_metrics",
    "scaling",
    "argmax_sweep",
    "input_sweep",
    "api_sweep",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {SUITES}; by default the first eight")
parser.add_argument("-k", default="", metavar="REGEX", help="only the workloads that match")
arguments = parser.parse_args()
if fbeta._core.DEBUG:
    parser.exit(1, "this is a debug build; benchmark a release build\n")
warnings.simplefilter("ignore")
print(f"fbeta {fbeta.__version__}, {CORE_COUNT} cores, {fbeta._core.SIMD}")
for name in arguments.suites or SUITES[:8]:
    print(f"\n## {name}\n")
    suite = importlib.import_module(name)
    if hasattr(suite, "CASES"):
        harness.print_table(suite.CASES, arguments.k)
    else:
        suite.main(arguments.k)
