"""How often a corrected difference between two of SummEval's systems holds that of all the humans.

    python -m scripts.summeval_differences summeval.csv [--draws 10] [--articles 30] [--resample]

Each draw keeps the experts' labels of some of the 100 articles, and compares every pair of the 16
systems. The table is that of `summeval_coverage`.
"""

import argparse
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mfmeval.analysis.evidence import Matchups
from mfmeval.analysis.metrics import SCORE
from mfmeval.analysis.pairing import VariantRows
from mfmeval.analysis.sampling import labels_by_variant
from mfmeval.core.hashing import digest
from mfmeval.core.results import Status
from scripts.simulate_coverage.cells import shipped
from scripts.simulate_coverage.labelling import JUDGED
from scripts.summeval_coverage import JUDGE

SPAN = 4
"""Of the scale from 1 to 5."""


class Aspect(NamedTuple):
    name: str
    covered: float
    width: float
    judge_covers: float


def _drawn(table, random, resample):
    """With `resample`, the articles are drawn afresh from those that there are."""
    articles = table["article"].unique()
    chosen = random.choice(articles, len(articles), replace=resample)
    rows = pd.DataFrame({"article": chosen, "group": range(len(chosen))}).merge(table)
    items = [digest(*key) for key in zip(rows["group"].tolist(), rows["variant"], strict=True)]
    return rows.assign(
        item=items, case_id=rows["group"], content="", status=Status.SCORED, kind="open"
    )


def _intervals(rows, humans, articles):
    """For each pair of systems: the corrected interval, and the judge's own."""
    labels = rows[rows["group"] < articles].melt("item", humans, "rater").assign(seed=None)
    own, metric, matchups = labels_by_variant(rows, labels, ()), shipped()[SCORE], Matchups()
    sides = [
        VariantRows(name, Path(), side, metric, {}, JUDGED, labels=own[name])
        for name, side in rows.groupby("variant")
    ]
    for first, second in combinations(sides, 2):
        found = matchups.evidence([(first, second)])
        yield first.name, second.name, found.test.estimate, found.automatic


def coverage(path, draws, articles=30, resample=False):
    table, random = pd.read_csv(path), np.random.default_rng(0)
    table[["article", "variant", "aspect"]] = table.pop("item").str.split("__", expand=True)
    humans = [column for column in table if column.startswith("human:")]
    table[[*humans, "score"]] = (table[[*humans, JUDGE]].to_numpy() - 1) / SPAN
    for name, own in table.groupby("aspect"):
        means, found = own[humans].mean(axis=1).groupby(own["variant"]).mean(), []
        for _ in range(draws):
            for first, second, *both in _intervals(_drawn(own, random, resample), humans, articles):
                truth = means[second] - means[first]
                holds = [x.low is not None and x.low <= truth <= x.high for x in both]
                width = np.nan if both[0].low is None else SPAN * (both[0].high - both[0].low)
                found.append((holds[0], width, holds[1]))
        yield Aspect(name, *np.nanmean(found, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--articles", type=int, default=30, help="those that are labelled")
    parser.add_argument(
        "--resample", action="store_true", help="draw the articles with replacement"
    )
    options = parser.parse_args()
    print(
        "| Aspect | Corrected covers | Its mean width | The judge's own covers |\n|---|--:|--:|--:|"
    )
    for x in coverage(options.table, options.draws, options.articles, options.resample):
        print(f"| {x.name} | {x.covered:.1%} | {x.width:.2f} | {x.judge_covers:.1%} |", flush=True)


if __name__ == "__main__":
    main()
