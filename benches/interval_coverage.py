"""How often 95% intervals cover the true score: the table in docs/intervals.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import populations

MIN_COVERAGE = 0.93


def print_coverage_table(run_count=1000, resamples=199):
    """Print the table, and return the names of the populations below `MIN_COVERAGE`."""
    print("| Population | Covered | Width | p < 0.05 between equals |\n|---|--:|--:|--:|")
    failed_names = []
    for name, population in populations.POPULATIONS.items():
        coverage, false_positives, width = populations.simulate(population, run_count, resamples)
        print(f"| {name} | {coverage:.1%} | {width:.2f} | {false_positives:.1%} |", flush=True)
        if coverage < MIN_COVERAGE:
            failed_names.append(name)
    return failed_names


if __name__ == "__main__":
    if failed_names := print_coverage_table(*map(int, sys.argv[1:])):
        sys.exit(f"coverage is below {MIN_COVERAGE:.0%} for {failed_names}")
