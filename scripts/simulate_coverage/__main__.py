"""How often mfmeval's intervals hold the truth, equal sides get a winner, and power is as stated.

    python -m scripts.simulate_coverage [PART...] [--metric TEXT] [--shape TEXT] [--cells FILE]

The exit code is 1 if anything misses its target, or if a registered metric has no cell.
"""

import argparse
import csv
import math
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

from mfmeval.stats.bootstrap import one_thread
from scripts.simulate_coverage import audits, labelling, pooled, power, rankings
from scripts.simulate_coverage.cells import SUBJECTS, without_cell
from scripts.simulate_coverage.shapes import SHAPES
from scripts.simulate_coverage.verdicts import LIMITS, Tally, tallies, until_decided

PARTS = ("verdicts", "pooled", "rankings", "power", "audits", "labelling")
COLUMNS = {
    f"{title}: {heading}": (figure, event)
    for title, figure in (("Alone", "alone"), ("Difference", "difference"))
    for heading, event in (
        ("covered", "covered"),
        ("warned", "warned"),
        ("withheld", "withheld"),
        ("silent miss", "failed"),
    )
} | {"False winner": ("false winner", "failed"), "True winner": ("winner", "found")}


def cells_of(tally):
    shares = (tally.share(*column) for column in COLUMNS.values())
    return [
        str(tally["difference", "drawn"]),
        *("" if math.isnan(x) else f"{x:.1%}" for x in shares),
    ]


def print_pooled(title, cells, key):
    """Each cell weighs the same, however many draws it took."""
    totals = defaultdict(Tally)
    for names, tally in cells.items():
        draws = tally["difference", "drawn"]
        totals[names[key]].update({event: seen / draws for event, seen in tally.items()})
        totals[names[key]]["all", "drawn"] += draws
    print(f"| {title} | Draws | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    for name, tally in totals.items():
        print(f"| {name} | {tally['all', 'drawn']:,} | {' | '.join(cells_of(tally)[1:])} |")
    print()


def report_cells(options, titles, wanted, running):
    """`wanted` holds each cell's subject, shape and whatever else `running` takes."""
    cells = {}
    for cell in wanted:
        if options.metric in cell[0].name and options.shape in cell[1].name:
            limits, names = (options.fewest, options.most, options.margin), [x.name for x in cell]
            tally = cells[tuple(names)] = until_decided(running(*cell, options.seed), *limits)
            print(*names, *cells_of(tally), sep=" | ", file=sys.stderr)
    for key, title in reversed(list(enumerate(titles))):
        print_pooled(title, cells, key)
    if options.cells:
        with options.cells.open("w", newline="") as file:
            rows = ([*names, *cells_of(tally)] for names, tally in cells.items())
            csv.writer(file).writerows([[*titles, "Draws", *COLUMNS], *rows])
    return [
        f"{', '.join(names)}, {figure}: {tally.share(figure, 'failed'):.1%}"
        for names, tally in cells.items()
        for figure in LIMITS
        if tally.excess(figure) > 0
    ]


@one_thread()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--metric", default="", help="only metrics with this text in their name")
    parser.add_argument("--shape", default="", help="only shapes with this text in their name")
    parser.add_argument("--cells", type=Path, help="write every cell's figures to this CSV file")
    parser.add_argument("--fewest", type=int, default=40, help="draws in a cell")
    parser.add_argument("--most", type=int, default=2000, help="draws in a cell")
    parser.add_argument("--margin", type=float, default=1.0, help="standard errors that end a cell")
    parser.add_argument("--seed", type=int, default=0, help="of the cells' draws")
    parser.add_argument("--replications", type=int, default=5000, help="of an audit's design")
    options, missed = parser.parse_args(), []
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; the parts are {', '.join(PARTS)}")
    parts = options.parts or PARTS
    if options.cells and {"verdicts", "pooled"} <= set(parts):
        parser.error("--cells takes the cells of one part: name verdicts or pooled")
    if "verdicts" in parts:
        missed += report_cells(options, ("Metric", "Shape"), product(SUBJECTS, SHAPES), tallies)
        missed += [f"{name} has no cell" for name in without_cell()]
    if "pooled" in parts:
        missed += report_cells(options, ("Metric", "Shape", "Design"), pooled.CELLS, pooled.tallies)
    if "rankings" in parts:
        missed += rankings.report(options.replications // 10)
    if "power" in parts:
        missed += power.report(options.replications // 10)
    if "audits" in parts:
        missed += audits.report(options.replications)
    if "labelling" in parts:
        missed += labelling.report(options.replications // 5)
    if missed:
        sys.exit(f"Missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
