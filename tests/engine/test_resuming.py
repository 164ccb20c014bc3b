"""What is stored, what is asked again, and where it goes."""

import asyncio
import random
import shutil

import pytest
from PIL import Image

import mfmeval
from mfmeval.media.encode import write_video
from tests.support.servers import Http, OpenAIServer
from tests.support.sums import Scripted, asked, solve, statuses, write_cases, write_sums


@pytest.fixture
def server():
    with OpenAIServer(solve) as server:
        yield server


@pytest.fixture
def suite(tmp_path):
    return write_sums(tmp_path / "sums", pictures=True)


def test_the_same_command_again_makes_no_call(suite, server):
    first = mfmeval.run(suite, server.spec())
    again = mfmeval.run(suite, server.spec())
    assert (first.calls, again.calls, server.count) == (12, 0, 12)
    assert first.summary.variants[0].score.value == 0.75
    assert again.results.equals(first.results)
    assert str(first.path) == "runs/sums"


def test_models_endpoints_limits_seeds_and_repeats_have_separate_replies(suite, server):
    mfmeval.run(suite, server.spec())
    with OpenAIServer(solve) as other:
        for model in (server.spec("b"), server.spec(max_tokens=9), other.spec()):
            assert mfmeval.run(suite, model).calls == 12
    assert mfmeval.run(suite, server.spec(), seed=1).calls == 12
    assert mfmeval.run(suite, server.spec(), repeats=2).calls == 12
    assert mfmeval.run(suite, server.spec(timeout=5), concurrency=2).calls == 0
    assert len({call.body["seed"] for call in server.calls if asked(call.text) == 0}) == 4


def test_frame_counts_have_separate_replies_and_names(tmp_path):
    write_video(
        tmp_path / "a.mp4", (Image.new("RGB", (32, 32), (n * 20, 0, 0)) for n in range(9)), 3
    )
    suite = write_cases(tmp_path, [{"question": "1 + 1?", "answer": 2, "media": ["a.mp4"]}])
    model = Scripted()
    for frames in (2, 4, 2):
        run = mfmeval.run(suite, model, frames=frames)
    assert [len(request.images) for request in model.requests] == [2, 4]
    assert list(mfmeval.load_results(run)["prompt"]) == ["direct,frames=2", "direct,frames=4"]


def test_a_name_stands_in_for_a_server_that_moves(suite, server):
    mfmeval.run(suite, server.spec(name="mine"))
    with OpenAIServer(solve) as moved:
        assert mfmeval.run(suite, moved.spec(name="mine")).calls == 0


def test_one_model_on_two_servers_is_two_variants(suite, server):
    with OpenAIServer("0") as other:
        run = mfmeval.run(suite, [server.spec(), other.spec()])
    assert [variant.score.value for variant in run.summary.variants] == [0.75, 0]


def test_an_edited_case_or_image_redoes_only_its_row(suite, server):
    mfmeval.run(suite, server.spec())
    Image.new("RGB", (32, 32), "white").save(suite.parent / "3.png")
    suite.write_text(suite.read_text().replace('"5 + 1?"', '"What is 5 + 1?"'))
    run = mfmeval.run(suite, server.spec())
    assert sorted(asked(call.text) for call in server.calls[12:]) == [3, 5]
    assert len(mfmeval.load_results(run)) == 12


def test_a_corrected_gold_answer_is_rescored_without_a_call(suite, server):
    mfmeval.run(suite, server.spec())
    suite.write_text(suite.read_text().replace('"answer": 1,', '"answer": 0,'))
    run = mfmeval.run(suite, server.spec())
    assert (run.calls, run.results["score"].sum()) == (0, 10)


def test_an_edited_prompt_keeps_its_earlier_version(suite, server, tmp_path):
    prompt = tmp_path / "mine.jinja"
    for text, calls in (("{{ question }}", 12), ("So: {{ question }}", 12), ("{{ question }}", 0)):
        prompt.write_text(text)
        run = mfmeval.run(suite, server.spec(), prompt)
        assert run.calls == calls
        if text.startswith("So"):
            assert list(mfmeval.load_results(run)["prompt"].unique()) == ["mine@1", "mine"]


def test_an_error_is_not_stored_as_a_reply(suite, server):
    server.handler = lambda call: Http(500) if asked(call.text) < 5 else solve(call)
    first = mfmeval.run(suite, server.spec())
    assert (statuses(first), first.complete) == ({"scored": 7, "error": 5}, False)
    assert first.results.query("status == 'error'")["score"].isna().all()
    server.handler = solve
    again = mfmeval.run(suite, server.spec())
    assert (again.calls, statuses(again), again.complete) == (5, {"scored": 12}, True)


def test_replies_out_of_order_and_half_stored_land_on_their_own_cases(suite, server):
    async def shuffled(call):
        await asyncio.sleep(random.Random(call.number).random() / 20)
        return str(asked(call.text) + 1)

    server.handler = shuffled
    mfmeval.run(suite, server.spec(), limit=6)
    run = mfmeval.run(suite, server.spec())
    assert run.calls == 6
    assert dict(zip(run.results["case_id"], run.results["answer"], strict=True)) == {
        f"s{n}": n + 1 for n in range(12)
    }


def test_a_limit_after_a_full_run_loses_nothing_and_says_what_it_covers(suite, server, cli):
    full = mfmeval.run(suite, server.spec())
    assert "sample of 5 of 12 cases" in cli("run", suite, "-m", server.spec(), "--limit", 5).stdout
    assert server.count == 12
    assert mfmeval.load_results(full).equals(full.results)


def test_a_limit_does_not_split_the_groups_of_a_full_run(tmp_path):
    write_sums(tmp_path, 4, pictures=True)
    rows = [{"question": f"{n} + 1?", "answer": 1, "media": [f"{n % 4}.png"]} for n in range(16)]
    suite = write_cases(tmp_path, rows)
    mfmeval.run(suite, Scripted())
    assert mfmeval.load_results(mfmeval.run(suite, Scripted(), limit=5))["group"].nunique() == 4


def test_equal_requests_are_bought_once(tmp_path, server):
    rows = [{"id": f"twin{n}", "question": "1 + 1?", "answer": 2} for n in range(9)]
    server.latency = 0.05
    run = mfmeval.run(write_cases(tmp_path, rows), server.spec())
    assert (server.count, statuses(run)) == (1, {"scored": 9})


def test_another_suite_is_refused_or_gets_a_folder_of_its_own(tmp_path):
    one, two = write_sums(tmp_path / "a/sums", 3), write_sums(tmp_path / "b/sums", 3, answer=7)
    first, second = mfmeval.run(one, Scripted()), mfmeval.run(two, Scripted())
    assert first.path != second.path == mfmeval.run(two, Scripted()).path
    with pytest.raises(mfmeval.InputError, match="another suite"):
        mfmeval.run(two, Scripted(), out=first.path)


def test_a_suite_that_has_moved_resumes(suite, tmp_path):
    mfmeval.run(suite, Scripted())
    shutil.move(suite.parent, tmp_path / "elsewhere/sums")
    assert mfmeval.run(tmp_path / "elsewhere/sums", Scripted()).calls == 0


def test_it_runs_inside_a_running_event_loop(suite):
    async def notebook():
        return mfmeval.run(suite, Scripted())

    assert asyncio.run(notebook()).results["score"].mean() == 1


def test_the_model_sees_no_gold_id_tag_or_file_name(tmp_path, server):
    Image.new("RGB", (32, 32)).save(tmp_path / "secret-file.png")
    row = {"id": "secret-id", "kind": "open", "question": "1 + 1?", "answer": "secret-gold"}
    row |= {"media": ["secret-file.png"], "tags": {"t": "secret-tag"}, "group": "secret-group"}
    prompts = ["direct", "cot", "describe-first", "json", "self-consistency", "circular", "blind"]
    run = mfmeval.run(write_cases(tmp_path, [row]), server.spec(), prompts)
    assert run.complete and server.calls
    assert not any(b"secret" in call.raw for call in server.calls)


def test_no_key_is_stored(suite, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-private")
    server.handler = Http(400, "The key sk-very-private cannot do that.")
    run = mfmeval.run(suite, server.spec(api_key_env="MY_KEY"))
    assert server.calls[0].key == "sk-very-private"
    assert not any(b"very-private" in file.read_bytes() for file in run.path.iterdir())
