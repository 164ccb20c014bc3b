"""A small suite whose answers a scripted model can work out from the request alone."""

import json
import re

from PIL import Image

import mfmeval


def write_sums(folder, count=12, *, pictures=False, **fields):
    """Case `sN` asks for N + 1. Returns the case file."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for n in range(count):
        rows.append({"id": f"s{n}", "kind": "number", "question": f"{n} + 1?", "answer": n + 1})
        rows[-1] |= fields
        if pictures:
            Image.new("RGB", (32, 32), (n * 9 % 256, n // 28, 0)).save(folder / f"{n}.png")
            rows[-1]["media"] = [f"{n}.png"]
    return write_cases(folder, rows)


def write_cases(folder, rows, name="cases.jsonl"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


def asked(text):
    return int(re.findall(r"(\d+) \+ 1", text)[-1])


def solve(call):
    """A server's handler that is right on all but every fourth case."""
    n = asked(call.text)
    return str(n + 1 if n % 4 else 0)


class Scripted:
    """A model that replies with `answer(request)`, and keeps its requests."""

    def __init__(self, answer=lambda request: str(asked(request.text) + 1), **info):
        self.answer, self.requests = answer, []
        self.info = mfmeval.ModelInfo(identity={"name": "scripted"}, **info)

    async def generate(self, request):
        self.requests.append(request)
        return self.answer(request)


def statuses(run):
    return run.results["status"].value_counts().to_dict()
