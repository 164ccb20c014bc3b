"""Trains both detectors on a generated suite's training side, and scores them on other clips.

    mfmeval generate physics --out clips --count 306 --seed 1
    python -m scripts.detector_figures clips --out figures [--also SUITE ...]

The control is trained and scored on each clip's first frame alone.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import mfmeval
from mfmeval.physics.detector.fit import fit_detector

METRICS = ("vd_accuracy", "vd_f1", "vd_auc", "vd_paired_accuracy")


def first_frames(suite):
    cases = [replace(case, media=(replace(case.media[0], end=0.01),)) for case in suite.cases]
    return replace(suite, name=f"{suite.name}-first-frame", cases=cases)


def cell(figure):
    if figure is None or figure.value is None:
        return "-"
    interval = "" if figure.low is None else f" ({figure.low:.2f} to {figure.high:.2f})"
    return f"{figure.value:.2f}{interval}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--also", nargs="*", default=[], metavar="SUITE")
    options = parser.parse_args()
    train = mfmeval.load_suite(options.clips / "train")
    tests = {spec: mfmeval.load_suite(spec) for spec in (options.clips / "test", *options.also)}
    lines = ["| Detector | Suite | Clips | " + " | ".join(METRICS) + " |", "|---" * 7 + "|"]
    for method, view in (("mist", None), ("s3r", None), ("mist", first_frames)):
        name = f"{method}-style" + ("-first-frame" if view else "")
        folder, began = options.out / name, time.process_time()
        if not folder.exists():
            fit_detector(method, view(train) if view else train, folder)
            print(f"{name}: trained in {time.process_time() - began:.0f} CPU-s", flush=True)
        for number, (spec, test) in enumerate(tests.items()):
            suite, began = view(test) if view else test, time.process_time()
            out = options.out / f"run-{number}-{suite.name}"
            run = mfmeval.run(suite, f"detector:{folder},name={name}", "direct", out=out)
            if not run.complete:
                raise SystemExit(f"{out} is incomplete.")
            print(f"{name}: ran on {spec} in {time.process_time() - began:.0f} CPU-s")
            (variant,) = (v for v in run.summary.variants if v.model == name)
            cells = " | ".join(cell(variant.metrics.get(metric)) for metric in METRICS)
            lines.append(f"| {name} | {spec} | {len(test.cases)} | {cells} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
