"""Measures the peak memory of runs whose requests are large, and the store of a long episode."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

from scripts.measuring import MFMEVAL, calls_to, measure, served

WORKLOADS = Path(__file__).parent / "peers/workloads.py"
IN_FLIGHT, LATENCY = 64, 10
RUNS = {  # workload, cases, options
    "64 frames of a 720p clip": ("clips", 256, ["--frames", 64]),
    "A 12-megapixel photo": ("photos", 192, []),
}


def store_size(turns, folder):
    """Of a closed loop whose model repeats an action that is refused, so that nothing is drawn."""
    import mfmeval

    class Stubborn:
        def generate(self, request):
            return "open(nothing)"

    case = next(one for one in mfmeval.load_suite("household").cases if one.kind == "plan")
    suite, prompt = mfmeval.Suite(name="one", cases=(case,)), f"closed-loop,steps={turns}"
    return (mfmeval.run(suite, Stubborn(), prompt, out=folder).path / "run.db").stat().st_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="write the media here, or use those it holds")
    given = parser.parse_args()
    print("| Each request holds | Wall s | CPU s | Peak MiB |")
    with tempfile.TemporaryDirectory() as scratch:
        for title, (kind, count, options) in RUNS.items():
            if not (suite := (given.keep or Path(scratch)) / f"{kind}-{count}").exists():
                measure([sys.executable, WORKLOADS, kind, suite, count])
            with served(LATENCY) as url:
                command = [*MFMEVAL, "run", suite, "-m", f"openai:test,base_url={url}", *options]
                found = measure(
                    [*command, "--concurrency", IN_FLIGHT, "--out", Path(scratch, kind)]
                )
                assert calls_to(url) == count
            print(f"| {title} | {found} |", flush=True)
        sizes = {turns: store_size(turns, Path(scratch, str(turns))) for turns in (1, 100, 1000)}
    for (few, small), (many, large) in itertools.pairwise(sizes.items()):
        each = (large - small) / (many - few)
        print(f"From {few:,} to {many:,} turns, run.db grows by {each:,.0f} bytes a turn.")


if __name__ == "__main__":
    main()
