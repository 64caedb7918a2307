"""Stream a billion generated rows. Run in a separate process to isolate the peak memory."""

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import fbeta

JOBS = {"a matrix": {}, "1,000 slices": {"by": "shop"}, "score counts": {"y_score": "score"}}

rng, job_name = np.random.default_rng(0), sys.argv[1]
column_generators = {
    "label": lambda: rng.integers(0, 2 if "y_score" in JOBS[job_name] else 16, 10**6, np.uint8),
    "prediction": lambda: rng.integers(0, 16, 10**6, np.uint8),
    "shop": lambda: rng.integers(0, 1000, 10**6, np.int16),
    "score": lambda: rng.random(10**6),
}
column_names = ["label", "prediction", *JOBS[job_name].values()]
batches = (
    pa.record_batch({name: column_generators[name]() for name in column_names}) for _ in range(1000)
)
start = time.perf_counter()
counts = fbeta.count_table(batches, **JOBS[job_name])
assert (counts.total() if "by" in JOBS[job_name] else counts).rows == 10**9
seconds = time.perf_counter() - start
peak_memory_line = next(
    line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
)
print(f"| {job_name} | {seconds:.1f} s | {int(peak_memory_line.split()[1]) // 1024} MB |")
