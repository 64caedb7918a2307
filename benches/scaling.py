"""Benchmarks of a billion streamed rows, small batches, scaling with row count, and import time."""

import re
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

import fbeta
from baselines import generate_labels
from harness import format_duration, print_header, print_row


def time_billion_rows():
    print_header("A billion rows, made and counted into", "Time", "Peak memory")
    for job in ("a matrix", "1,000 slices", "score counts"):
        subprocess.run(
            [sys.executable, Path(__file__).with_name("billion_rows.py"), job], check=True
        )


def time_small_batches():
    print_header("update, 256 rows", "Into an empty matrix", "After 10M rows", "Ratio")
    for class_count in (10, 100_000):
        batches = (
            np.stack(generate_labels(256 * 2000, class_count, seed=1))
            .reshape(2, -1, 256)
            .swapaxes(0, 1)
        )

        def time_updates(cm, batches=batches):
            return timeit.timeit(lambda: [cm.update(*batch) for batch in batches], number=1) / len(
                batches
            )

        empty_time, full_time = (
            min(time_updates(make_matrix()) for _ in range(3))
            for make_matrix in (
                fbeta.ConfusionMatrix,
                fbeta.count(*generate_labels(10**7, class_count)).__copy__,
            )
        )
        print_row(
            [
                f"{class_count:,} classes",
                format_duration(empty_time),
                format_duration(full_time),
                f"{full_time / empty_time:.2f}",
            ]
        )


def time_row_scaling():
    print_header("score", "20M rows", "200M rows", "Ratio")
    for class_count in (10, 1000):
        base_columns = generate_labels(2 * 10**7, class_count, np.int32)
        times = [
            min(
                timeit.repeat(
                    lambda columns=columns: fbeta.score(*columns, average="macro"),
                    number=1,
                    repeat=7,
                )
            )
            for columns in (base_columns, [np.tile(codes, 10) for codes in base_columns])
        ]
        print_row(
            [
                f"{class_count:,} classes, int32",
                *map(format_duration, times),
                f"{times[1] / times[0]:.1f}",
            ]
        )


def time_import():
    code = "import numpy, timeit; print(timeit.timeit('import fbeta', number=1))"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"import fbeta adds {1000 * seconds:.1f} ms to numpy's import")


def main(pattern):
    benchmarks = {
        "billion": time_billion_rows,
        "batches": time_small_batches,
        "scaling": time_row_scaling,
        "importing": time_import,
    }
    for name, run_benchmark in benchmarks.items():
        if re.search(pattern, name):
            run_benchmark()
            print(flush=True)
