"""How well the amount of motion alone tells faulty clips from correct ones.

python -m scripts.motion_control SUITE...
"""

import sys

import av
import numpy as np
from scipy.stats import binomtest, mannwhitneyu

import mfmeval
from mfmeval.physics.generate.legibility import motion
from mfmeval.physics.generate.world import SHOWN


def motions(case):
    with av.open(case.media[0].path) as clip:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)])
    return motion(frames[list(SHOWN)]), motion(frames)


def main():
    print("| Suite | Frames | AUC | Pairs whose faulty clip moves more |\n|---|---|--:|--:|")
    for spec in sys.argv[1:]:
        found = np.array([motions(case) for case in mfmeval.load_suite(spec).cases])
        for title, correct, faulty in zip(("8", "all"), found[::2].T, found[1::2].T, strict=True):
            auc = mannwhitneyu(faulty, correct).statistic / len(faulty) ** 2
            more = binomtest(int((faulty > correct).sum()), len(faulty))
            low, high = more.proportion_ci()
            print(
                f"| {spec} | {title} | {auc:.2f} | {more.k} of {more.n} ({low:.0%} to {high:.0%}) |"
            )


if __name__ == "__main__":
    main()
