"""A long episode takes room in proportion to its turns, and every request comes back whole."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfmeval
from mfmeval import Attempt, Message, Request
from mfmeval.store import deltas
from mfmeval.store.run_store import open_run
from tests.support.servers import OpenAIServer
from tests.support.sums import Scripted, write_sums

LINES = st.lists(
    st.sampled_from(["x" * 500, "\n", "\\n", '"]],[', "é😀", "\\", "y\n"]), max_size=12
)


@given(st.lists(st.lists(LINES.map("".join), max_size=3), min_size=1, max_size=5))
def test_any_series_of_requests_comes_back_whole(series):
    documents = [{"messages": [["user", parts]], "seed": n} for n, parts in enumerate(series)]
    stored = {"0": documents[0]}
    for n in range(1, len(documents)):
        changes = deltas.as_changes(documents[n], str(n - 1), documents[n - 1])
        stored[str(n)] = json.loads(json.dumps(changes))
    assert [deltas.whole(one, stored.__getitem__) for one in stored.values()] == documents


def test_ten_times_the_turns_take_no_more_than_ten_times_the_room(tmp_path):
    case = next(one for one in mfmeval.load_suite("household").cases if one.kind == "plan")
    sizes = []
    for turns in (30, 300):
        model, suite = Scripted(lambda _: "open(nothing)"), mfmeval.Suite(name="a", cases=(case,))
        run = mfmeval.run(suite, model, f"closed-loop,steps={turns}", out=tmp_path / str(turns))
        with open_run(run) as store:
            assert [call.request.text for call in store.calls(1)] == [
                x.text for x in model.requests
            ]
            sizes += store.database.query("SELECT sum(length(request)) FROM calls")[0]
    assert sizes[1] <= 10 * sizes[0]


async def chat(question, ask):
    messages = [Message("user", ("Think. " * 200, question.text))]
    for _ in range(3):
        reply = await ask(Request(tuple(messages)))
        messages += [Message("assistant", (reply.text,)), Message("user", ("Sure?",))]
    return Attempt(reply, question.read(reply))


@pytest.mark.parametrize("batch", [False, True])
def test_a_conversation_is_whole_after_a_batch_and_a_merge(tmp_path, batch):
    suite = write_sums(tmp_path, 4)
    with OpenAIServer("1") as server:
        shards = [
            mfmeval.run(suite, server.spec(), chat, shard=f"{n}/2", out=tmp_path / n, batch=batch)
            for n in "12"
        ]
    with open_run(mfmeval.merge(*shards, out=tmp_path / "merged")) as store:
        assert store.database.query(
            "SELECT count(*) FROM calls WHERE instr(request, 'pieces')"
        ) == [(8,)]
        for result in store.results()["result_id"]:
            requests = [call.request for call in store.calls(result)]
            assert [len(one.messages) for one in requests] == [1, 3, 5]
            assert all(one.text.startswith("Think. " * 200) for one in requests)
