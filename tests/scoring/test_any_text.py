"""Any text gives an answer of the right form or none, in time linear in its length."""

import json
import time
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfmeval import Question, Reply
from mfmeval.core.thinking import find_said
from mfmeval.scoring.extract import MAX_REPLY_CHARS
from mfmeval.scoring.extract_grade import read_grade
from mfmeval.scoring.extract_points import read_points
from scripts.extraction_accuracy import half, is_main, outcome, records
from tests.support.damage import texts_of
from tests.support.entry_points import checker

CHOICES = ("red", "dark red", "No", "3")
FORMS = {
    "single_choice": lambda answer: answer in ("A", "B", "C", "D"),
    "multi_choice": lambda answer: answer == sorted(set(answer) & set("ABCD")),
    "yes_no": lambda answer: answer in ("yes", "no"),
    "sorting": lambda answer: len(answer) > 1 and all(type(place) is int for place in answer),
    "number": lambda answer: abs(answer) < float("inf"),
    "estimate": lambda answer: abs(answer) < float("inf"),
    "rating": lambda answer: answer in range(1, 6),
    "points": lambda answer: answer and all(len(point) == 2 for point in answer),
    "open": lambda answer: isinstance(answer, str),
}
PIECES = [
    *"ABCEIa .,:;-/?()[]{}\"'\n\\*019",
    *("Answer: ", "the answer is ", "Option ", " or ", " and ", "not ", "correct", "yes", "No"),
    *("red", "dark ", "Score: ", "\\boxed{", '{"answer": ', "</think>", "Question:", "so ", "e9"),
    *(
        " fits",
        ", which ",
        "than ",
        "if ",
        "the ",
        "left",
        "\u9009\u9879",
        "\uc740",
        "_",
        "<|im_end|>",
    ),
    *("(0.2, 7)", "[x] A\n", "All except ", " km", "\\frac{1}{", " out of "),
    *("twenty", " million", " = ", "Image ", "\u0663", "\u00b2", "\u0130", "\u017f", "\u27e6"),
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join)


def read(kind, text, stop="end"):
    choices = () if kind in ("number", "estimate", "rating", "points", "open") else CHOICES
    question = Question(kind=kind, text="Is it red?", choices=choices, reader=checker(kind))
    return question.read(Reply(text, stop))


@given(st.lists(texts, min_size=5, max_size=5), st.sampled_from(["end", "length"]))
def test_any_text_gives_a_well_formed_answer_or_none(replies, stop):
    for text in replies:
        for kind, is_well_formed in FORMS.items():
            answer = read(kind, text, stop)
            assert answer is None or is_well_formed(answer), kind
        assert read_grade(text, (0, 1)) in (None, 0, 1)


@given(texts, st.sampled_from("ABCD"))
def test_a_final_answer_stands_whatever_was_thought_before(thought, letter):
    assert read("single_choice", f"{thought}</think>\nAnswer: {letter}") == letter


@given(st.integers(-(10**9), 10**9), st.sampled_from(["{}", "{:,}", "{}.0 m", "$\\boxed{{{}}}$"]))
def test_a_number_comes_back_however_it_is_written(number, form):
    assert read("number", f"Answer: {form.format(number)}") == number


@given(
    st.lists(st.lists(st.integers(0, 999), min_size=2, max_size=2), min_size=1, max_size=4),
    st.sampled_from(["({}, {})", '{{"point": [{}, {}]}}', '<point x="{}" y="{}">cup</point>']),
)
def test_points_come_back_however_they_are_written(points, form):
    assert read_points(f"[{', '.join(form.format(*point) for point in points)}]") == points


@given(st.lists(st.booleans(), min_size=4, max_size=4).filter(any))
def test_the_ticks_of_a_checklist_come_back(ticks):
    marked = dict(zip("ABCD", ticks, strict=True))
    reply = "\n".join(f"- [{'x' if tick else ' '}] {name}" for name, tick in marked.items())
    assert read("multi_choice", reply) == [name for name, tick in marked.items() if tick]


@given(
    texts_of("<think>", "</think>", "[THINK]", "<|channel|>final<|message|>", "<|end|>", *" `\nx"),
    st.booleans(),
)
def test_what_is_said_is_the_part_of_the_reply_that_it_is_said_to_be(reply, cut_off):
    said = find_said(reply, cut_off=cut_off)
    assert reply[said.start :].lstrip().startswith(said.text)
    assert find_said(f"{reply}\n</think>\nDone.", cut_off=cut_off).text == "Done."


@pytest.mark.parametrize("kind", ["multi_choice", "sorting"])
def test_lines_without_a_word_take_linear_time(kind):
    start = time.process_time()
    assert read(kind, "-.\n" * 20_000) is None
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    "unit",
    [
        "A, ",
        "A\n",
        "Answer: ",
        "[",
        '{"a": ',
        "\\boxed{",
        "1 ",
        "1\n",
        "option A ",
        " \n",
        "B fits. ",
        "red, which is, ",
        "\nQ: A?",
        "A\u548c",
    ],
)
def test_a_reply_that_repeats_itself_takes_linear_time(unit):
    def seconds(length):
        text, start = unit * (length // len(unit)) + "?", time.process_time()
        for kind in FORMS.keys() - {"estimate", "rating"}:  # both are read as numbers are
            read(kind, text)
        read_grade(text, (0, 1))
        return time.process_time() - start

    # Quadratic time would be 100 times as long. The clock may tick too slowly for the short one.
    assert seconds(10_000) < 40 * max(seconds(1_000), 0.02)


def test_the_middle_of_an_overlong_reply_is_not_read():
    filler = "x" * (MAX_REPLY_CHARS // 2)
    assert read("yes_no", f"Answer: yes\n{filler}\nAnswer: no\n{filler}") == "yes"


SOURCES = ("mathvista", "mcq_mismatch", "mmmu_pro", "videogameqa")


def test_replies_of_real_models_are_read_as_labelled(reference):
    rows = [row for row in records(reference / "extraction") if row["source"] in SOURCES]
    results = [outcome(row) for row in rows if is_main(row)]
    assert len(results) == 1880
    assert results.count("as labelled") >= 0.977 * len(results)
    assert results.count("different") <= 0.005 * len(results)


def test_held_out_prose_is_read_as_labelled_whichever_model_wrote_it(reference):
    rows = [row for row in records(reference / "extraction") if row["source"] == "blink"]
    results, unanswered = defaultdict(list), []
    for row in (row for row in rows if half(row) == "held out"):
        (results[row["model"]] if is_main(row) else unanswered).append(outcome(row))
    every = [result for own in results.values() for result in own]
    assert len(every) == 1092
    assert every.count("as labelled") >= 0.95 * len(every)
    assert every.count("different") <= 0.015 * len(every)
    assert unanswered.count("as labelled") >= 0.95 * len(unanswered)
    # Two small LLaVA variants fall short: their labels name options that their replies do not.
    short = {name for name, own in results.items() if own.count("as labelled") < 0.9 * len(own)}
    assert short <= {"llava-internlm2-7b", "llava-v1.5-13b-xtuner"}


def test_known_faults_in_reading_choices_stay_mended(reference):
    with (reference.parent / "faults/replies.jsonl").open(encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row["kind"] != "number"]
    assert len(rows) > 40
    for row in rows:
        choices, kind = tuple(row["choices"] or ()), row["kind"]
        question = Question(kind=kind, text="Which?", choices=choices, reader=checker(kind))
        assert question.read(Reply(row["reply"])) == row["want"], row["reply"]
