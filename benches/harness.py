"""Time fbeta against baselines: check the results, interleave the calls, keep the minimum times."""

import gc
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from baselines import make_memory_read_call

ROUND_COUNT = 5
SECONDS_PER_ROUND = 0.02
#: A call within this factor of the memory read time is memory-bound.
MEMORY_BOUND_RATIO = 1.2
#: A baseline that takes at least this long is timed only once, when its result is checked.
SINGLE_RUN_SECONDS = 0.4


@dataclass
class BenchmarkCase:
    name: str
    fbeta_call: Callable
    baselines: dict[str, Callable]
    #: The input buffers. The time to read them once is a lower bound (the "Floor" column).
    buffers: list = field(default_factory=list)
    #: The minimum speedup over the fastest baseline. A memory-bound call meets any target.
    target_speedup: float | None = None
    #: The number of operations in one call.
    operation_count: int = 1
    tolerance: float = 1e-9
    #: Baselines that are reported, but excluded from the speedup.
    extra_baselines: dict[str, Callable] = field(default_factory=dict)


def _time_call(call, repeat_count=1):
    start = time.perf_counter()
    for _ in range(repeat_count):
        result = call()
    return (time.perf_counter() - start) / repeat_count, result


def _flatten_result(result):
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple):
        return np.concatenate([_flatten_result(value) for value in result if value is not None])
    return np.asarray(result, dtype=float).ravel()


def measure_case(case, single_run_seconds=SINGLE_RUN_SECONDS):
    """Return the minimum seconds per operation of each call in ``case``, by name."""
    calls = {"fbeta": case.fbeta_call, **case.baselines, **case.extra_baselines}
    min_seconds, expected = {}, case.fbeta_call()
    for name, call in calls.items():
        min_seconds[name], result = _time_call(call)
        if isinstance(expected, str):
            assert result == expected, (
                f"{case.name}: {name} returned {result!r}, expected {expected!r}"
            )
        else:
            np.testing.assert_allclose(
                _flatten_result(result),
                _flatten_result(expected),
                atol=case.tolerance,
                err_msg=f"{case.name}: {name}",
            )
    if case.buffers:
        calls["memory_read"] = make_memory_read_call(case.buffers)
        min_seconds["memory_read"] = _time_call(calls["memory_read"])[0]
    # A first numba call is mostly compiling, so it is repeated however long it took.
    repeated_names = [
        name
        for name in calls
        if min_seconds[name] < single_run_seconds
        or name in ("fbeta", "memory_read")
        or "numba" in name
    ]
    gc.disable()
    for _ in range(ROUND_COUNT):
        for name in repeated_names:
            repeat_count = max(1, int(SECONDS_PER_ROUND / 4 / min_seconds[name]))
            for _ in range(4 if min_seconds[name] < SECONDS_PER_ROUND else 1):
                min_seconds[name] = min(min_seconds[name], _time_call(calls[name], repeat_count)[0])
    gc.enable()
    return {name: seconds / case.operation_count for name, seconds in min_seconds.items()}


def format_duration(seconds):
    if seconds is None:
        return ""
    power = min(3, max(0, math.ceil(-math.log10(seconds) / 3)))
    return f"{float(f'{seconds * 1000**power:.3g}'):g} {('s', 'ms', 'µs', 'ns')[power]}"


def format_ratio(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*names):
    print_row(names)
    print_row(["---", *["--:"] * (len(names) - 1)])


def print_table(cases, pattern=""):
    """Print a row for each ``(name, build_case)`` in ``cases`` whose name matches ``pattern``."""
    print_header("Workload", "fbeta", "Peers", "Floor", "Fastest peer / ours (target)")
    for name, build_case in cases:
        if not re.search(pattern, name):
            continue
        case = build_case(name)
        times = measure_case(case)
        fbeta_time, memory_read_time = times.pop("fbeta"), times.pop("memory_read", None)
        speedup = min(times[baseline] for baseline in case.baselines) / fbeta_time
        is_memory_bound = (
            memory_read_time is not None and fbeta_time <= MEMORY_BOUND_RATIO * memory_read_time
        )
        verdict = ""
        if case.target_speedup is not None:
            target_text = "floor" if case.target_speedup == math.inf else f"{case.target_speedup:g}"
            outcome = (
                ""
                if speedup >= case.target_speedup
                else ": at the floor"
                if is_memory_bound
                else ": missed"
            )
            verdict = f" ({target_text}{outcome})".replace("floor: at the", "at the")
        baseline_times = ", ".join(
            f"{baseline} {format_duration(times[baseline])}"
            for baseline in sorted(times, key=times.get)
        )
        print_row(
            [
                name,
                format_duration(fbeta_time),
                baseline_times,
                format_duration(memory_read_time),
                format_ratio(speedup) + verdict,
            ]
        )
