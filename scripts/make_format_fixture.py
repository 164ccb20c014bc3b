"""Writes the stored runs that every later version must open.

Run `python -m scripts.make_format_fixture` once for each new format version. It leaves those
that exist as they are.
"""

import json
import shutil
import signal
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

import mfmeval
from mfmeval.media.encode import write_video
from mfmeval.store.migrations import MIGRATIONS
from mfmeval.store.records import Label
from mfmeval.store.run_store import open_run
from tests.support import internals
from tests.support.episodes import NUDGE, write_tasks
from tests.support.processes import Command
from tests.support.servers import Fault, Http, OpenAIServer, Say
from tests.support.sums import asked, write_cases, write_sums

FIXTURE = Path(__file__).parents[1] / f"tests/store/format-{len(MIGRATIONS)}"
REPLIES = ["1", "Two, señor.", Say("Let me see", "length"), Say("", "blocked"), "5", Http(400)]
COMMANDS = {
    "episode": "run plans.jsonl -m {plan} -p closed-loop,steps=4",
    "pictures": "run phyre:.,split=all -m {ball}",
    "race": "run cases.jsonl -m {right} -m {wrong} --race",
    "judged": "run choices.jsonl -m {shaky} -p circular -p other.jinja --judge {judge} --judge-all",
    "scan": "scan fade.mp4 -m {yes}",
    "batch": "run cases.jsonl -m {right} --limit 4 --batch",
}
"""By their folders. Together they fill every table, and every kind of note."""


def write_suite(folder):
    rows = [{"id": f"s{n}", "question": f"{n} + 1?", "answer": n + 1} for n in range(6)]
    rows[0] |= {"media": ["dot.png"], "tags": {"shown": "picture"}}
    rows[1] |= {"media": [{"path": "fade.mp4", "start": 0.5}], "kind": "open", "answer": "2"}
    rows[4] |= {"kind": "number", "answer": None}
    write_cases(folder, rows)
    Image.new("RGB", (16, 16), "red").save(folder / "dot.png")
    write_video(folder / "fade.mp4", (Image.new("L", (32, 32), 30 * n) for n in range(8)), 4)


def write_plain_run():
    FIXTURE.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        suite, out = Path(scratch) / "sums", Path(scratch) / "run"
        write_suite(suite)
        with (
            OpenAIServer(lambda c: REPLIES[asked(c.text)]) as model,
            OpenAIServer("Score: 1") as judge,
        ):
            for text in ("{{ question }}", "Think: {{ question }}"):
                (suite / "mine.jinja").write_text(text)
                spec = model.spec(name="mock", input_price=1, output_price=2)
                mfmeval.run(
                    suite, spec, suite / "mine.jinja", out=out, judges=judge.spec(name="judge")
                )
        with open_run(out) as store:
            item = store.results()["item"][1]
            scale = {"rubric": "binary", "scale": (0, 1), "seed": 0}
            store.add_labels([Label(item=item, rater="script", value=0, raw=0, note="ñ", **scale)])
        mfmeval.export(out, "jsonl", FIXTURE / "expected.jsonl")
        shutil.copy(out / "run.db", FIXTURE)
        shutil.copytree(suite, FIXTURE / "sums")


def write_features(folder):
    """The batch is left uncollected, as by a kill while the command waits for it."""
    shaky = iter([Say("A", "unfinished")])
    replies = {"plan": "grasp(cake)", "wrong": "0", "judge": "Score: 1", "yes": "Yes"}
    replies["ball"] = NUDGE

    def answer(call):
        if call.model == "shaky":
            return next(shaky, "A")
        return replies.get(call.model) or str(asked(call.text) + 1)

    def kill(*moment):
        if moment == ("poll", "before"):
            command.send_signal(signal.SIGKILL)
            return Fault.DROP
        return None

    write_sums(folder, 64)
    write_tasks(folder)
    (folder / "other.jinja").write_text("Name a letter.")
    choices = [{"question": "Which is red?", "choices": ["snow", "blood"], "answer": "B"}]
    write_cases(folder, choices, "choices.jsonl")
    for name in ("plans.jsonl", "dot.png", "fade.mp4"):
        shutil.copy(FIXTURE.parents[1] / "surface/inputs" / name, folder)
    with tempfile.TemporaryDirectory() as scratch, OpenAIServer(answer) as server:
        server.on_stage = kill
        specs = {name: server.spec(name, name=name) for name in (*replies, "right", "shaky")}
        with chdir(shutil.copytree(folder, Path(scratch, "inputs"))):
            for name, line in COMMANDS.items():
                command = Command(*line.format(**specs).split(), "--out", name)
                assert command.wait().returncode in (0, 1, -signal.SIGKILL), command.stderr
                (folder / name).mkdir()
                with open_run(name) as store:
                    store.database.query("VACUUM INTO ?", [str(folder / name / "run.db")])
                if name != "scan":
                    mfmeval.export(name, "jsonl", folder / name / "expected.jsonl")
            turns = [call.request.text for call in internals.stored("episode", "calls", 1)]
    (folder / "episode/requests.json").write_text(json.dumps(turns, indent=0))
    (folder / "commands.json").write_text(json.dumps(COMMANDS, indent=0))


if __name__ == "__main__":
    if not FIXTURE.exists():
        write_plain_run()
    if not (features := FIXTURE.with_name(f"{FIXTURE.name}-features")).exists():
        write_features(features)
