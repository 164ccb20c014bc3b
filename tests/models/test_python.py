"""Users' own classes as models."""

import asyncio
import signal
import subprocess
import sys
import threading
import time

import pytest

import mfmeval
from tests.support.entry_points import adapter
from tests.support.sums import asked, write_sums


class Adder:
    def __init__(self, **held):
        self.held, self.calls = held, 0

    def generate(self, request):
        self.calls += 1
        return str(asked(request.text) + self.held["step"])


@pytest.fixture
def run(tmp_path):
    suite = write_sums(tmp_path, 4)
    return lambda model, **settings: mfmeval.run(suite, model, out=tmp_path / "out", **settings)


def outcome(done):
    return done.calls, done.results["score"].mean()


def test_objects_share_replies_only_while_they_hold_the_same_values(run):
    model = Adder(step=1)
    assert [outcome(run(m)) for m in (model, model, Adder(step=1))] == [(4, 1), (0, 1), (0, 1)]
    model.held["step"] = 5
    assert outcome(run(model)) == (4, 0)
    with pytest.raises(mfmeval.InputError, match="two different models"):
        run([Adder(step=1), Adder(step=2)])


def test_a_change_to_one_of_mfmevals_functions_costs_its_holder_no_replies(run, monkeypatch):
    assert run(Adder(step=1, helper=mfmeval.load_results)).calls == 4
    monkeypatch.setattr(mfmeval.load_results, "__defaults__", ("runs",))
    assert run(Adder(step=1, helper=mfmeval.load_results)).calls == 0
    assert run(Adder(step=1, helper=mfmeval.catalogue)).calls == 4


def test_an_object_that_cannot_be_looked_into_shares_replies_with_no_other(run, caplog):
    first, second = Adder(step=1, net=threading.Lock()), Adder(step=1, net=threading.Lock())
    assert [run(model).calls for model in (first, first, second)] == [4, 0, 4]
    assert "ModelInfo(identity" in caplog.text


def test_a_class_with_no_source_is_known_by_its_inherited_code(run):
    for reply, calls in (("1", 4), ("1", 0), ("2", 4)):
        cell = {"__name__": "notebook"}
        exec(f"class A:\n def generate(s, r): return '{reply}'\nclass B(A): pass", cell)  # noqa: S102
        assert run(cell["B"]()).calls == calls


@pytest.mark.parametrize(
    "answer",
    [sys.exit, lambda: None, lambda: mfmeval.Reply(None), lambda: mfmeval.Reply("1", "stop")],
)
def test_exiting_or_returning_no_reply_stops_the_run_by_name(run, answer):
    class Odd:
        def generate(self, request):
            return answer()

    done = run(Odd())
    assert (done.complete, done.calls, "Odd.generate" in done.stopped) == (False, 0, True)


def test_a_plain_generate_runs_as_many_at_once_as_asked(run):
    together = threading.Barrier(40, timeout=60)

    class Waiting:
        info = mfmeval.ModelInfo(identity={"name": "waiting"})

        def generate(self, request):
            return str(together.wait())

    assert run(Waiting(), repeats=10, concurrency=40).complete


def test_a_secret_is_refused_as_an_option(run):
    with pytest.raises(mfmeval.InputError, match="would be stored") as raised:
        run("python:mine.py:Mine,token=hunter2")
    assert "hunter2" not in str(raised.value)


def test_objects_that_declare_one_identity_never_share_replies_in_silence(run, caplog):
    class Stepper(Adder):
        info = mfmeval.ModelInfo(identity={"weights": "abc"})

        def __init__(self, step):
            super().__init__(step=step)
            self.step, self.name = step, f"step-{step}"

    with pytest.raises(mfmeval.InputError, match="step-1 and step-2 differ in their attributes"):
        run([Stepper(1), Stepper(2)])
    first = Stepper(1)
    assert [run(model).calls for model in (first, first, Stepper(1))] == [4, 0, 0]
    assert "same identity" not in caplog.text
    assert run(Stepper(2)).calls == 0 and "same identity" in caplog.text


def test_a_letter_keeps_its_case_among_a_models_own_probabilities():
    class Scoring:
        def generate(self, request):
            shares = {"A": 0.3, " A": 0.15, "a": 0.25, "B": 0.15, " YES": 0.15}
            return mfmeval.Reply("A", probabilities=shares)

    request = mfmeval.Request.user("?", candidates=("A", "B", "yes"))
    reply = asyncio.run(adapter(Scoring()).generate(request))
    assert reply.probabilities == pytest.approx({"A": 0.6, "B": 0.2, "yes": 0.2})


def test_an_interrupt_says_what_it_waits_for_and_a_second_one_leaves_at_once(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, signal, time\nclass Slow:\n    def generate(self, request):\n"
        "        os.kill(os.getpid(), signal.SIGINT)\n        time.sleep(300)\n"
    )
    line = [sys.executable, "-m", "mfmeval", "run", write_sums(tmp_path, 1)]
    with subprocess.Popen(
        [*line, "-m", "python:slow.py:Slow"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert "interrupt again" in command.stderr.readline()
        time.sleep(1)
        command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.stderr.read() and command.wait() != 0
