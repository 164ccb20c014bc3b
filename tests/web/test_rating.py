import pytest

import mfmeval
from mfmeval.web.rating import keys_for, meanings
from tests.support import entry_points, pages
from tests.support.internals import items_to_rate, stored
from tests.support.pages import command, rating
from tests.support.stored_runs import write_run, yes_no_cases


@pytest.fixture
def run(tmp_path):
    replies = [{"score": i % 2, "reply": f"<think>secret</think>reply {i}"} for i in range(8)]
    return write_run(tmp_path / "run", yes_no_cases(8), {"secret-model/secret-prompt": replies})


def labels(run, *columns):
    return stored(run, "labels")[list(columns)].to_numpy().tolist()


def showing(client):
    return pages.showing(client.get("/").text)


def act(client, rater="a", **form):
    assert client.post(rater=rater, item=showing(client) or "", **form).status == 303


def test_killing_the_server_between_two_ratings_loses_none(run):
    items = items_to_rate(run)
    with command("label", run, "--rater", "a") as (client, process):
        act(client, rating="1.0")
        act(client, rating="0.0")
        process.kill()
        process.wait()
    assert labels(run, "item", "value") == [[items[0], 1], [items[1], 0]]
    with rating(run, "a", 200, 0) as client:
        assert showing(client) == items[2] and "2 of 8 rated" in client.get("/").text
        act(client, rating="1.0")
    assert mfmeval.audit(run).labelled == 3


def test_raters_share_the_sample_and_see_nothing_of_models_or_each_other(run):
    first, second = (rating(run, name, 3, 7) for name in ("a", "<b>"))
    with first as a, second as b:
        before = b.get("/").text
        act(a, rating="1.0", note="secret")
        assert (
            b.get("/").text == before
            and showing(b) == items_to_rate(run, 7)[0] != items_to_rate(run)[0]
        )
        assert "secret" not in before and "<b>" not in before and "1 means right" in before
        assert b.get("/runs/run/cases").status == 404
        assert b.get("/media", item=items_to_rate(run, 7)[5], n=0).status == 404
        act(b, "<b>", rating="0.0")
    assert labels(run, "rater", "value", "seed", "note") == [
        ["a", 1, 7, "secret"],
        ["<b>", 0, 7, ""],
    ]


def test_skips_and_undos_go_back_one_at_a_time_and_a_repeated_form_does_no_harm(run):
    items = items_to_rate(run)
    with rating(run, "a", 3, 0) as client:
        act(client, rating="1.0", note="unsure")
        for _ in range(2):
            client.post(rater="a", item=items[1], skip=1)
        assert showing(client) == items[2] and "1 of 3 rated, 1 skipped" in client.get("/").text
        for item in (items[1], items[0]):
            assert f'name="undo" value="{item}"' in client.get("/").text
            act(client, undo=item)
            act(client, undo=item)
            assert showing(client) == item
        assert labels(run, "item") == [] and ">unsure</textarea>" in client.get("/").text
        for form in ({"rating": "0.0"}, {"skip": 1}, {"rating": "1.0"}):
            act(client, **form)
        assert showing(client) is None
        act(client, revisit=1)
        assert showing(client) == items[1]
    assert labels(run, "item", "value") == [[items[0], 0], [items[2], 1]]


def test_a_bad_or_cross_site_form_stores_nothing(run):
    with rating(run, "a", 3, 0) as client:
        good = {"rater": "a", "item": showing(client), "rating": "1.0"}
        for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
            assert client.post({"Origin": origin}, **good).status == 403
        assert client.post({}, **good).status == 403
        faults = [
            ({"rating": "7"}, 400),
            ({"rating": "nan"}, 400),
            ({"item": items_to_rate(run)[5]}, 404),
            ({"rater": "b"}, 409),
            ({"note": "x" * 70_000}, 413),
        ]
        assert [client.post(**good | fault).status for fault, _ in faults] == [x for _, x in faults]
        assert labels(run, "item") == []
        assert client.post(**good).status == 303


def test_an_empty_name_or_run_is_refused(run, tmp_path):
    for name in (" ", "a\x1bb", "x" * 101):
        refused = entry_points.command("label", run, "--rater", name, "--port", 0, code=2)
        assert "--rater should be a name" in refused.stderr
    empty = write_run(tmp_path / "e", yes_no_cases(1), {"m/p": ["error"]})
    refused = entry_points.command("label", empty, "--rater", "a", "--port", 0, code=2)
    assert "no replies to rate" in refused.stderr


def test_a_digit_is_never_the_key_of_another_rating():
    assert keys_for([0.0, 0.5, 1.0]) == ["0", "a", "1"]
    assert keys_for([-1.0, 1.0, 9.0, 10.0]) == ["a", "1", "9", "b"]
    keys = [key for key in keys_for(range(101)) if key]
    assert len(set(keys)) == len(keys) and not set(keys) & set("nsu")


def test_a_stale_tab_overwrites_nothing(run):
    item = items_to_rate(run)[0]
    with rating(run, "a", 3, 0) as client:
        assert 'name="seen" value="0"' in client.get("/").text
        for form, status in (
            ({"rating": "1.0"}, 303),
            ({"rating": "1.0"}, 303),
            ({"rating": "0.0"}, 409),
        ):
            assert client.post(rater="a", item=item, seen=0, **form).status == status
        assert labels(run, "value") == [[1]]
        assert 'name="seen" value="1"' in client.get("/", item=item).text
        assert client.post(rater="a", item=item, seen=1, rating="0.0").status == 303
        assert client.post(rater="a", undo=item, seen_last=1).status == 409
    assert labels(run, "value") == [[0]]


@pytest.mark.parametrize(
    ("criteria", "said"),
    [
        (
            "2 means that it warns. 1 means partly: it hints.\n0 means neither.",
            "neither|partly|it warns",
        ),
        ("- 0: wrong\n- **1** = so-so\nScore 2 if it is right.", "wrong|so-so|it is right"),
        ("Count up to 2 stars.", "the worst||the best"),
    ],
)
def test_a_button_says_what_the_rubric_says_of_its_grade(criteria, said):
    assert meanings([0, 1, 2], criteria) == said.split("|")


def test_an_undo_after_a_change_takes_back_the_last_reply_and_shows_it(run):
    items = items_to_rate(run)
    with rating(run, "a", 5, 0) as client:
        for _ in range(3):
            act(client, rating="1.0")
        client.post(rater="a", item=items[1], rating="0.0")
        assert f'name="undo" value="{items[2]}"' in client.get("/").text
        assert client.post(rater="a", item=items[3], rating="1.0", scale="1.0,2.0").status == 409
