import asyncio
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfmeval
from mfmeval import CaseError, InputError, Request, SlowDownError, Video
from mfmeval.core.errors import TooLargeError, UnreachableError
from mfmeval.models import ray as ray_module
from mfmeval.models.local.cluster import check_address, loopback_only, place_replicas
from mfmeval.models.ray import RayModel
from tests.support import local_models, tiny_models
from tests.support.entry_points import adapter
from tests.support.ray_cluster import two_nodes
from tests.support.sums import write_cases
from tests.support.tiny_models import picture

# Its reply is a function of the whole request. Where it ran goes to a log, and not into the reply.
WITNESS = """
import asyncio, hashlib, json, os, signal, sys
from mfmeval import CaseError, SlowDownError
from mfmeval import Reply, Video
from mfmeval.core import errors

class Witness:
    def __init__(self, log, fatal="", sure=False):
        self.log, self.fatal, self.sure = log, fatal, sure

    async def generate(self, request):
        print("noise from a worker") if self.node() else None
        if request.text == "refuse":
            raise CaseError("not this one")
        if request.text == "wait":
            raise SlowDownError("later", retry_after=7)
        if request.text in ("TooLargeError", "UnreachableError"):
            raise getattr(errors, request.text)("billed").with_usage(Reply("", input_tokens=9))
        for clip in (part for part in request.parts() if isinstance(part, Video)):
            return Reply(clip.read().decode(), billed={"seconds": clip.duration})
        await asyncio.sleep(0.01)
        if self.node() and self.fatal and self.fatal in request.text:
            if not os.path.exists(self.log + ".died"):
                open(self.log + ".died", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
        media = b"".join(image.data for image in request.images)
        seen = {"pid": os.getpid(), "node": self.node(), "file": __file__, "text": request.text}
        seen["gpus"] = os.environ.get("CUDA_VISIBLE_DEVICES")
        seen["media"] = hashlib.md5(media).hexdigest()
        with open(self.log, "a") as log:
            log.write(json.dumps(seen) + "\\n")
        whole = hashlib.md5(media + f"{request.text} {request.seed}".encode()).hexdigest()
        return f"{whole}\\nAnswer: {'yes' if whole < '8' or self.sure else 'no'}"

    def node(self):
        if "default_worker" in sys.argv[0]:
            return sys.modules["ray"].get_runtime_context().get_node_id()
"""


@pytest.fixture(scope="module", autouse=True)
def own_token():
    """Ray reads its token once for a process, and would otherwise keep one in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        yield


@pytest.fixture(scope="module")
def nodes():
    with loopback_only(), two_nodes() as started:  # the driver stays on loopback too
        yield started


@pytest.fixture
def cluster(nodes):
    return nodes[0]


@pytest.fixture
def witness(tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    return f"python:{tmp_path / 'witness.py'}:Witness,log={tmp_path / 'log'}"


@pytest.fixture
def own_disk(monkeypatch):
    """Workers look for the driver's model in vain, as they would on another machine."""
    spec_at = ray_module._ModelSource.spec_at

    def elsewhere(self, *paths):
        own = {self.path, self.base} - {None}
        return spec_at(self, *(f"/absent{path}" if path in own else path for path in paths))

    monkeypatch.setattr(ray_module._ModelSource, "spec_at", elsewhere)


def take_log(folder):
    lines = (folder / "log").read_text().splitlines()
    (folder / "log").unlink()
    return [json.loads(line) for line in lines]


def suite(folder, count):
    cases = []
    for i in range(count):
        (folder / f"{i // 3}.png").write_bytes(picture(i // 3).data)
        cases.append(
            {"id": str(i), "question": f"Q{i}?", "media": [f"{i // 3}.png"], "answer": "yes"}
        )
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    return folder / "cases.jsonl"


def rows(run):
    columns = ["case_id", "model", "prompt", "status", "reply", "score"]
    return sorted(run.results[columns].itertuples(index=False))


def closing(model, scenario):
    async def play():
        try:
            return await scenario()
        finally:
            await model.aclose()

    return asyncio.run(play())


def answers(model, requests):
    asks = map(model.generate, requests)
    return closing(model, lambda: asyncio.gather(*asks, return_exceptions=True))


def test_a_local_cluster_starts_listens_on_loopback_and_stops(witness):
    import psutil

    before = set(psutil.Process().children(recursive=True))

    async def scenario():
        model = RayModel(witness, "local", 1)
        await model.generate(Request.user("hello"))
        started = set(psutil.Process().children(recursive=True)) - before
        ports = [c for p in started for c in p.net_connections() if c.status == "LISTEN"]
        commands = " ".join(word for process in started for word in process.cmdline()[:3])
        await model.aclose()
        return started, ports, commands

    started, ports, commands = asyncio.run(scenario())
    assert ports and all(port.laddr.ip.endswith("127.0.0.1") for port in ports)
    assert "raylet" in commands and "dashboard.py" not in commands
    assert not psutil.wait_procs(started, timeout=30)[1]


@pytest.mark.parametrize("count", [2, 81])
def test_four_workers_give_the_rows_of_one_process(cluster, witness, tmp_path, capfd, count):
    cases = suite(tmp_path, count)
    spread = mfmeval.run(cases, witness, out=tmp_path / "ray", ray=cluster, workers=4)
    seen = take_log(tmp_path)
    assert rows(spread) == rows(mfmeval.run(cases, witness, out=tmp_path / "one"))
    assert spread.complete and len(spread.results) == len(seen) == count
    assert sorted(s["text"] for s in seen) == sorted(s["text"] for s in take_log(tmp_path))
    homes = defaultdict(set)
    for call in seen:
        homes[call["media"]].add(call["pid"])
    assert all(len(workers) == 1 for workers in homes.values())
    if count == 81:
        assert len({call["node"] for call in seen}) == 2
        places = {(call["node"], call["gpus"]) for call in seen}
        assert sorted(gpus for _, gpus in places) == ["0", "0", "1", "1"]
    assert "noise" not in capfd.readouterr().out

    again = mfmeval.run(cases, witness, out=tmp_path / "one", ray=cluster, workers=4)
    assert again.complete and not (tmp_path / "log").exists()


def test_a_study_that_races_on_workers_gives_the_result_of_one_process(cluster, witness, tmp_path):
    suites = []
    for name in "ab":
        (tmp_path / name).mkdir()
        cases = [{"id": n, "question": f"Q{n}{name}?", "answer": "yes"} for n in range(120)]
        suites.append(str(write_cases(tmp_path / name, cases)))

    def study(name, **more):
        keys = {
            "suites": suites,
            "models": [witness, f"{witness},sure=true,name=sure"],
            "race": True,
            **more,
        }
        (tmp_path / f"{name}.yaml").write_text(json.dumps(keys))
        runs = mfmeval.study(tmp_path / f"{name}.yaml").runs.values()
        return [(rows(run), run.race.survivors) for run in runs]

    spread = study("spread", ray=cluster, workers=2)
    assert all(call["node"] for call in take_log(tmp_path))
    assert spread == study("one")
    assert all(len(own) < 240 and left == ["sure/direct"] for own, left in spread)


def test_sigterm_ends_a_run_on_workers_as_an_interrupt(cluster, witness, tmp_path):
    line = [sys.executable, "-m", "mfmeval", "run", suite(tmp_path, 900), "-m", witness]
    line += ["--ray", cluster, "--concurrency", "1", "--out", tmp_path / "out"]
    with subprocess.Popen(line) as process:
        while not (tmp_path / "log").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 130


def test_a_run_survives_a_killed_worker(cluster, witness, own_disk, tmp_path):
    cases, spec = suite(tmp_path, 60), f"{witness},fatal=Q20?"
    run = mfmeval.run(cases, spec, out=tmp_path / "ray", ray=cluster, workers=2)
    assert (tmp_path / "log.died").exists()
    assert not any(call["file"].startswith(str(tmp_path)) for call in take_log(tmp_path))
    assert run.complete and rows(run) == rows(mfmeval.run(cases, spec, out=tmp_path / "one"))


def test_the_only_worker_is_replaced_and_errors_and_clips_cross_intact(cluster, witness, tmp_path):
    clip = Video("d", "video/mp4", lambda: f"read by {os.getpid()}".encode(), duration=2.5)
    model = RayModel(witness, cluster, 1)

    async def scenario():
        await model.generate(Request.user("first"))
        os.kill(take_log(tmp_path)[0]["pid"], signal.SIGKILL)
        with pytest.raises(mfmeval.RetryError, match="worker died"):
            await model.generate(Request.user("lost"))
        reply = await model.generate(Request.user(clip))
        assert (reply.text, reply.billed) == (f"read by {os.getpid()}", {"seconds": 2.5})
        for kind in (TooLargeError, UnreachableError):
            with pytest.raises(kind, match=r"^billed$") as caught:
                await model.generate(Request.user(kind.__name__))
            assert caught.value.usage.input_tokens == 9
        with pytest.raises(CaseError, match=r"^not this one$"):
            await model.generate(Request.user("refuse"))
        with pytest.raises(SlowDownError) as caught:
            await model.generate(Request.user("wait"))
        assert caught.value.retry_after == 7

    closing(model, scenario)


def test_an_adapter_and_its_base_travel_to_a_worker(cluster, own_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(ray_module, "_CHUNK_BYTES", 50_000)
    base = local_models.Plain(local_models.folder("instructblip"))
    tiny_models.save_lora(base.model, tmp_path / "tuned")
    spec = f"hf:{tmp_path / 'tuned'},device=cpu"
    model = RayModel(spec, cluster, 1)
    assert model.defaults == adapter(spec).defaults and not hasattr(model, "batches")
    requests = [Request.user(picture(i // 2), f"w{i}", max_tokens=5) for i in range(4)]
    requests.append(replace(requests[0], temperature=2.0, seed=5))
    expected = [reply.text for reply in answers(adapter(spec), requests)]
    assert [reply.text for reply in answers(model, requests)] == expected


def test_a_worker_with_another_model_stops_the_run(cluster, tmp_path, caplog):
    (tmp_path / "drift.py").write_text(
        "import os\nfrom mfmeval import ModelInfo\n"
        "class Model:\n    info = ModelInfo(identity={'revision': os.getpid()})\n"
        "    def generate(self, request): return 'yes'\n"
    )
    spec = f"python:{tmp_path / 'drift.py'}:Model"
    run = mfmeval.run(suite(tmp_path, 2), spec, out=tmp_path / "run", ray=cluster, workers=1)
    assert not run.complete and "scored" not in set(run.results.get("status", ()))
    assert f"and the driver's {os.getpid()}" in caplog.text


def test_the_media_of_a_lost_node_are_answered_by_the_other(nodes, witness, tmp_path):
    """It is the last test on the cluster, since it leaves only the head."""
    address, kill_node = nodes
    requests = [Request.user(picture(i), "hello") for i in range(4)]
    model = RayModel(witness, address, 2)

    async def send(request):
        for _ in range(4):
            with suppress(mfmeval.RetryError):
                return await model.generate(request)
        return await model.generate(request)

    async def scenario():
        import ray

        before = await asyncio.gather(*map(send, requests))
        assert len({call["node"] for call in take_log(tmp_path)}) == 2
        kill_node()
        while sum(node["Alive"] for node in ray.nodes()) > 1:
            await asyncio.sleep(0.1)
        assert await asyncio.gather(*map(send, requests)) == before
        assert len({call["node"] for call in take_log(tmp_path)}) == 1

    closing(model, scenario)


def test_an_absent_cluster_stops_the_run_at_once(witness, tmp_path):
    import socket

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        run = mfmeval.run(suite(tmp_path, 1), witness, out=tmp_path / "run", ray=address, workers=1)
    assert not run.complete and f"cannot use Ray at {address}" in run.stopped


@pytest.mark.parametrize(("address", "workers"), [("head", 1), ("a:99999", 1), ("local", 0)])
def test_a_bad_address_or_count_is_refused(witness, tmp_path, address, workers):
    with pytest.raises(InputError, match=r"--ray|workers"):
        mfmeval.dry_run(
            suite(tmp_path, 1), witness, out=tmp_path / "run", ray=address, workers=workers
        )


@given(st.text())
def test_any_address_is_taken_or_refused(text):
    try:
        check_address(text)
    except InputError:
        return
    assert text in ("local", "auto") or ":" in text


@pytest.mark.parametrize(
    ("gpus", "workers", "expected"),
    [
        ((4, 4), 8, [("a", 1, 4)] * 4 + [("b", 1, 4)] * 4),
        ((4, 4), 2, [("a", 4, 16), ("b", 4, 16)]),
        ((0, 4), 2, [("b", 2, 8)] * 2),
        ((8, 2), 3, [("a", 2, 5)] * 3),
        ((1, 0), 3, [("a", 0.333, 5)] * 3),
        ((2, 0), 3, [("a", 0.5, 5)] * 3),
        ((0, 0), 3, [("a", 0, 8), ("a", 0, 8), ("b", 0, 16)]),
    ],
)
def test_replicas_share_the_gpus_equally(gpus, workers, expected):
    nodes = {name: {"CPU": 16, "GPU": count} for name, count in zip("ab", gpus, strict=True)}
    found = place_replicas(nodes, workers, gpus=True)
    assert (
        sorted((placement.node, placement.gpus, placement.threads) for placement in found)
        == expected
    )
