"""Measures start-up, reruns, and how time, memory and disk grow with the number of cases."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from scripts.measuring import MFMEVAL, calls_to, measure, served

WORKLOADS = Path(__file__).parent / "peers/workloads.py"


def grow(count, data):
    suite = data / str(count)
    if not suite.exists():
        measure([sys.executable, WORKLOADS, "texts", suite, count])
    with served(0) as url, tempfile.TemporaryDirectory() as out:
        model = f"openai:test,base_url={url}"
        command = [*MFMEVAL, "run", suite, "-m", model, "--concurrency", 64, "--out", out]
        for name in ("run", "rerun"):
            found = measure(command)
            size = (Path(out) / "run.db").stat().st_size / count
            print(f"| {name}, {count:,} cases | {found} | {size:,.0f} |", flush=True)
        assert calls_to(url) == count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="write the suites here, or use those it holds")
    given = parser.parse_args()
    print("| Command | Wall s | CPU s | Peak MiB | Bytes a result |")
    helps = [measure([*MFMEVAL, "--help"]) for _ in range(9)]
    print(f"| --help | {statistics.median_low(helps)} | |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for count in given.sizes:
            grow(count, given.keep or Path(scratch))


if __name__ == "__main__":
    main()
