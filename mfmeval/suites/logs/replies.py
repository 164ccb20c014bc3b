"""Takes the replies from a log, for the cases of a suite."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, log
from mfmeval.core.suite import Recorded, Suite
from mfmeval.suites.logs.agreement import Posed, can_be_checked, disagreement, may_be_row_numbers
from mfmeval.suites.logs.log import Sample
from mfmeval.suites.logs.media_names import short_path
from mfmeval.suites.logs.reading import read_log
from mfmeval.text.numbers import count, first_few

_PLAIN_GOLD = ("single_choice", "multi_choice", "yes_no", "number", "open")
"""The kinds whose gold answers another tool would write in much the same way."""
_MAX_NAMED = 5


def replies_in_log(
    path: Path, suite: Suite, options: Mapping[str, str]
) -> list[tuple[str, Recorded]]:
    """Each after its place in the log. A sample that failed has none."""
    found = read_log(path, options, with_scores=False)
    cases = {case.id: case for case in suite.cases}
    samples = _of_suite(path, found.samples, suite, cases, skip="others" in options)
    _check_same_cases(path, samples, suite, cases)
    if found.reply_is_guessed and all(_is_mark(one.reply, cases[one.id]) for one in samples):
        raise InputError(
            f"{path}: its values look like scores, not replies. To keep them as scores, use "
            "`mfmeval import`. If they are replies, add ,reply=value to the file's name."
        )
    return [
        (one.where, Recorded(one.id, one.reply, one.model, one.prompt, one.repeat, one.stop))
        for one in samples
        if one.reply is not None and one.error is None
    ]


def _is_mark(reply: str | None, case: Case) -> bool:
    if reply in ("true", "false"):
        return case.kind != "yes_no"
    is_number = reply is None or reply.replace(".", "", 1).isdecimal()
    takes_number = reply in case.choices or not isinstance(case.answer, str | list)
    return is_number and not (takes_number or str(case.answer).isdecimal())


def _of_suite(
    path: Path, samples: Sequence[Sample], suite: Suite, cases: Mapping[str, Case], *, skip: bool
) -> list[Sample]:
    """A split or a file of which the suite has nothing is left out. Any other id must be known."""
    wanted = {one.part for one in samples if one.id in cases} or {one.part for one in samples}
    kept = [one for one in samples if one.part in wanted]
    strangers = [one for one in kept if one.id not in cases]
    if strangers and (not skip or len(strangers) == len(kept)):
        part = " If the suite is only a part of its cases, add others=skip."
        raise InputError(
            f"{strangers[0].where}: {suite.name} has no case {strangers[0].id!r:.100}, and lacks "
            f"the ids of {len(strangers):,} of the {len(kept):,} rows. Its ids look like "
            f"{suite.cases[0].id!r}. If another field holds those, name it with case_id=FIELD."
            + (part if len(strangers) < len(kept) else "")
        )
    if strangers:
        log.warning(
            "Warning: %s: leaving out %s with an id that the suite lacks, such as %.100r.",
            *(path, count(len(strangers), "row"), strangers[0].id),
        )
    if others := list(dict.fromkeys(str(one.part) for one in samples if one.part not in wanted)):
        log.warning(
            "Warning: %s: leaving out %s, as the suite has no case from %s.",
            *(path, count(len(samples) - len(kept), "row"), first_few(others, _MAX_NAMED)),
        )
    return [one for one in kept if one.id in cases]


def _check_same_cases(
    path: Path, samples: Sequence[Sample], suite: Suite, cases: Mapping[str, Case]
) -> None:
    def posed(case: Case) -> Posed:
        gold = case.answer if case.kind in _PLAIN_GOLD else None
        media = tuple(short_path(one.path) for one in case.media)
        return Posed(case.id, case.question, case.choices, gold, media)

    pairs = [
        (Posed(s.id, s.question, s.choices, s.gold, s.media), posed(cases[s.id])) for s in samples
    ]
    if (found := disagreement(pairs, in_order=True)) is None:
        if may_be_row_numbers(pairs) and not can_be_checked(pairs):
            log.warning(
                "Warning: %s is joined to the suite by its ids alone, and they may be row numbers. "
                "No question, gold answer or file name that differs from case to case confirms "
                "them. If another field holds the suite's ids, name it with case_id=FIELD.",
                path,
            )
        return
    problem = f"{path} does not agree with {suite.name}: {found.text}."
    if found.is_slight:
        log.warning("Warning: %s The suite's answers count.", problem)
    elif found.part == "options":
        raise InputError(f"{problem} Its replies' letters would be read as other options.")
    else:
        raise InputError(
            f"{problem} Its ids may be row numbers, or those of another data set. Name the field "
            f"that holds the suite's ids with case_id=FIELD. If the cases are the same, add "
            f"{found.part}= with no value, which skips this check."
        )
