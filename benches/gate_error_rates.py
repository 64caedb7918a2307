"""The release gate's error rates and power: the table in docs/release-gate.md."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import NormalDist

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.gate_populations import POPULATIONS, simulate_verdicts

#: The rows and the slices.
SIZES = [(100, 1), (1_000, 10), (5_000, 50)]
#: The size that takes minutes, and the number of populations that are simulated at it.
LARGE_SIZE, LARGE_POPULATION_COUNT = (50_000, 500), 3
MARGIN = 0.02
MIN_DETECTABLE_DROP = 0.05
MAX_DROP = 0.5


def find_detected_drop(simulate, drop, run_count):
    """Return the drop that fails 80% of runs, by probit interpolation from the guess `drop`."""
    quantile = NormalDist().inv_cdf
    for _ in range(6):
        power = simulate(drop, run_count=run_count)["failed"]
        distance = quantile(0.975) + quantile(min(max(power, 0.2), 0.99))
        drop *= (quantile(0.975) + quantile(0.8)) / distance
        if drop > MAX_DROP:
            return None
        if abs(power - 0.8) < 0.1:
            break
    return drop


def simulate_case(run_count, case):
    population, row_count, slice_count = case
    simulate = partial(simulate_verdicts, *case, run_count=run_count)
    equal = simulate(0)
    rates = [
        equal["failed"],
        simulate(MARGIN, MARGIN)["failed"],
        simulate(MIN_DETECTABLE_DROP)["passed"],
        simulate(MARGIN + MIN_DETECTABLE_DROP, MARGIN)["passed"],
        equal["passed"],
    ]
    drop = find_detected_drop(simulate, 1.5 / row_count**0.5, run_count // 2)
    cells = [population, f"{row_count:,}", f"{slice_count}", *(f"{rate:.1%}" for rate in rates)]
    return "| " + " | ".join([*cells, "none" if drop is None else f"{drop:.2g}"]) + " |"


def print_table(run_count=400):
    print(
        "| Population | Rows | Slices | Equal: fails | At the margin: fails | Drop of 0.05: passes "
        "| Margin + 0.05: passes | Equal: passes | Drop found in 80% |\n|---" + "|--:" * 8 + "|"
    )
    cases = [(name, *size) for name in POPULATIONS for size in SIZES]
    cases += [(name, *LARGE_SIZE) for name in list(POPULATIONS)[:LARGE_POPULATION_COUNT]]
    with ProcessPoolExecutor() as executor:
        for row in executor.map(partial(simulate_case, run_count), cases):
            print(row, flush=True)


if __name__ == "__main__":
    print_table(*map(int, sys.argv[1:]))
