"""Large requests wait for room, so that memory is bounded by bytes and not by their number."""

import asyncio

import numpy as np
import pytest
from PIL import Image

import mfmeval
from mfmeval.engine.calls import room
from tests.support.sums import write_cases


class Counting:
    info = mfmeval.ModelInfo(identity={"name": "counting"}, concurrency=16)

    def __init__(self):
        self.now = self.most = 0

    async def generate(self, request):
        self.now += 1
        self.most = max(self.most, self.now)
        await asyncio.sleep(0.05)
        self.now -= 1
        return "yes"


@pytest.mark.parametrize(("pictures", "most"), [(0.5, 1), (3.5, 3), (1000, 16)])
def test_no_more_are_in_flight_than_fit(tmp_path, monkeypatch, caplog, pictures, most):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.jpg")
    size = (tmp_path / "a.jpg").stat().st_size
    monkeypatch.setattr(room, "MAX_BYTES", pictures * size)
    monkeypatch.setattr(room, "_FIRST_GUESS", size)
    rows = [{"question": f"Is it {n}?", "answer": "yes", "media": ["a.jpg"]} for n in range(20)]
    run = mfmeval.run(write_cases(tmp_path, rows), model := Counting(), out=tmp_path / "run")
    assert run.complete and model.most == most
    assert caplog.text.count(f"only about {most} are sent at once") == (most < 16)
