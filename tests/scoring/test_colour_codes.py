"""Replies that were captured from a terminal."""

import pytest

import mfmeval
from tests.support.sums import Scripted, write_cases


@pytest.mark.parametrize(
    ("case", "reply"),
    [
        ({"answer": "B", "choices": ["red", "blue"]}, "\x1b[1;32mB\x1b[0m"),
        ({"answer": 7}, "Answer: \x1b[38;5;208m7\x1b[m\x1b[K"),
        ({"answer": "yes"}, "\x1b[2m<think>No?</think>\x1b[0m\n\x1b[1mYes\x1b[22m."),
    ],
)
def test_colour_codes_are_kept_but_not_read(tmp_path, case, reply):
    suite = write_cases(tmp_path, [{"question": "Which?", **case}])
    run = mfmeval.run(suite, Scripted(lambda _: reply), out=tmp_path / "run")
    assert run.results[["score", "reply"]].to_numpy().tolist() == [[1, reply]]
