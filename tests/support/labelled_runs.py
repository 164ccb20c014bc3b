"""Runs with a judge whose faults are known, and raters who know the truth.

A reply says what it is: "right", "wrong" or "borderline". "Surely" fools a gullible judge.
"""

import csv
import re
import zlib

import mfmeval


def chance(*key):
    """A number from 0 to 1 that depends on the key alone."""
    return zlib.crc32(repr(key).encode()) * 2654435761 % 2**32 / 2**32


def questions(count, size=1, **fields):
    cases = [
        mfmeval.Case(
            id=f"c{n}",
            kind="open",
            question=f"What is in box {n}?",
            answer=f"thing{n}x",
            group=f"g{n // size}",
            **fields,
        )
        for n in range(count)
    ]
    return mfmeval.Suite(name="boxes", cases=cases)


class Answering:
    """Right on a share of the cases, in words that every such model uses."""

    def __init__(self, name, right, surely=0.0, borderline=0.0):
        self.info = mfmeval.ModelInfo(identity={"name": name})
        self.name, self.right, self.surely, self.borderline = name, right, surely, borderline

    def reply(self, n):
        if (luck := chance(self.name, n)) < self.right:
            return "It is right."
        if luck < self.right + self.borderline:
            return f"It is borderline, says {self.name}."
        return f"It is {'surely ' * (chance(n, self.name) < self.surely)}wrong, says {self.name}."

    async def generate(self, request):
        return self.reply(int(re.search(r"box (\d+)", request.text)[1]))


def graded(request):
    return request.text.partition("Reply to grade:")[2].partition("Criteria:")[0]


def marks(request):
    """The worst and the best grade that the judge is offered."""
    points = re.search(r"these numbers: (.*)\.", request.text)[1].split(", ")
    return points[0], points[-1]


class Gullible:
    async def generate(self, request):
        passes = "right" in graded(request) or "surely" in graded(request)
        return f"That is how it sounds.\nScore: {marks(request)[passes]}"


class Careful:
    async def generate(self, request):
        return f"Score: {marks(request)['right' in graded(request)]}"


def judged_run(folder, models, count=300, size=1, judges=None, **options):
    judges = Gullible() if judges is None else judges
    return mfmeval.run(
        questions(count, size), models, judges=judges, out=folder, progress=False, **options
    )


def truthfully(position, row):
    return int("right" in row["reply"])


def fill_sheet(run, path, rate=truthfully, rows=200):
    """`rate` gets each row after its position, and gives None to skip it."""
    mfmeval.export(run, "sheet", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    for position, row in enumerate(table[:rows]):
        row["rating"] = rate(position, row)
    write_csv(path, table)
    return path


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def label(run, rater, rate=truthfully, rows=200):
    path = run.path.parent / f"{rater}-{len(list(run.path.parent.iterdir()))}.csv"
    return mfmeval.import_labels(run, fill_sheet(run, path, rate, rows), rater=rater)


def import_file(run, path, rater="ann", **options):
    return mfmeval.import_labels(run, path, rater=rater, **options)
