"""Runs and scores the made-up releases."""

import json
from itertools import count

import pytest

import mfmeval
from tests.support.releases import BUILDERS, text


@pytest.fixture
def release(tmp_path):
    """Writes a benchmark's release, and returns its folder."""

    def write(name, **options):
        BUILDERS[name](tmp_path / name, **options)
        return tmp_path / name

    return write


@pytest.fixture
def answer(tmp_path):
    """Scores the replies that a function of the case gives, and returns the run."""
    numbers = count()

    def score(spec, reply, **settings):
        suite, folder = mfmeval.load_suite(spec), tmp_path / f"scored-{next(numbers)}"
        rows = ({"case_id": case.id, "reply": reply(case), "model": "m"} for case in suite.cases)
        file = text(folder.with_suffix(".jsonl"), "\n".join(map(json.dumps, rows)))
        return mfmeval.score(suite, file, out=folder, progress=False, **settings)

    return score
