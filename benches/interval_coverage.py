"""How often 95% intervals cover the true score: the table in docs/intervals.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import populations


def print_coverage_table(run_count=1000):
    print("| Population | Covered | Width | p < 0.05 between equals |\n|---|--:|--:|--:|")
    for name, population in populations.POPULATIONS.items():
        coverage, false_positives, width = populations.simulate(population, run_count, 999)
        print(f"| {name} | {coverage:.1%} | {width:.2f} | {false_positives:.1%} |", flush=True)


if __name__ == "__main__":
    print_coverage_table(*map(int, sys.argv[1:]))
