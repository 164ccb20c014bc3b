"""Finds cases, verdicts and labels. SQLite does the filtering, so it is quick on a large run."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from mfmeval.core.results import NOT_ASKED, WAITING, Status
from mfmeval.store.records import Label, dumps
from mfmeval.store.run_store import OF_ITEM, RunStore

RIGHT, WRONG = "right", "wrong"
"""Full marks, and any lower score. They can be asked for like a status."""
MAX_SEARCH = 200
QUESTION_START = 3000
_TELLING = 3
"""So many ASCII characters in a row rule out most replies."""
_SAMPLE = 4000

_OUTCOMES = {
    RIGHT: "score >= 1",
    WRONG: "score < 1",
    WAITING: f"error = '{NOT_ASKED}'",
    Status.ERROR: f"status = '{Status.ERROR}' AND error IS NOT '{NOT_ASKED}'",
}
_VARIANT = """(model, prompt) IN
    (SELECT m.id, p.id FROM models m, prompts p WHERE m.name || '/' || p.name = ?)"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Empty fields ask for nothing. `model`, `prompt` and `status` must hold of one row."""

    text: str = ""
    """In a case's id, question or options, or in a reply by the model and prompt asked for."""
    model: str = ""
    prompt: str = ""
    status: str = ""
    right: str = ""
    """A variant."""
    wrong: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)


def find_cases(store: RunStore, wanted: Filter) -> list[int]:
    """The row numbers of the present cases that pass, in the suite's order."""
    tests = list(_case_tests(wanted))
    where = " AND ".join(f"({sql})" for sql, _ in tests)
    [(found,)] = store.database.query(
        f"SELECT json_group_array(id) FROM cases c WHERE current AND {where}",
        [value for _, values in tests for value in values],
    )
    return sorted(json.loads(found))


def _case_tests(wanted: Filter) -> Iterator[tuple[str, Sequence[Any]]]:
    before = count(len(wanted.tags))
    for tag, value in wanted.tags.items():
        pair = dumps({tag: value})[1:-1]
        yield "instr(tags, ?) OR instr(tags, ?)", ["{" + pair, "," + pair]
    for variant, outcome in ((wanted.right, RIGHT), (wanted.wrong, WRONG)):
        if variant:
            yield _with_row([_OUTCOMES[outcome], _VARIANT], next(before)), [variant]
    rows, values = [], []
    for column, name in (("model", wanted.model), ("prompt", wanted.prompt)):
        if name:
            rows.append(f"{column} IN (SELECT id FROM {column}s WHERE name = ?)")
            values.append(name)
    if wanted.status:
        rows.append(_OUTCOMES.get(wanted.status, "status = ?"))
        values += [] if wanted.status in _OUTCOMES else [wanted.status]
    if rows:
        yield _with_row(rows, next(before)), values
    if text := wanted.text.replace("\0", "").strip()[:MAX_SEARCH]:
        in_case, for_case = _containing(text, "case_id", "question", "choices")
        in_reply, for_reply = _containing(text, "reply")
        yield (
            f"{in_case} OR {_with_row([*rows, in_reply], next(before))}",
            [*for_case, *values, *for_reply],
        )
    if not rows:  # a shard stores the cases of the others too
        yield "EXISTS (SELECT 1 FROM results WHERE case_row = c.id)", []


def _with_row(tests: Sequence[str], filters_before: int) -> str:
    """By one pass over the results; or case by case, once two filters have left few of them."""
    if filters_before >= 2:
        return f"EXISTS (SELECT 1 FROM results WHERE case_row = c.id AND {' AND '.join(tests)})"
    # The plus keeps SQLite from seeking each case by its id.
    return f"+c.id IN (SELECT case_row FROM results WHERE {' AND '.join(tests)})"


def _containing(text: str, *columns: str) -> tuple[str, list[str]]:
    """A test that ignores letter case, with its values. LIKE does so for ASCII only."""
    plain = max(re.findall("[\x01-\x7f]*", text), key=len)
    like, escaped = r"{0} LIKE ? ESCAPE '\'", re.sub(r"[\\%_]", r"\\\g<0>", plain)
    if plain == text:
        test, patterns = like, [f"%{escaped}%"]
    elif len(plain) >= _TELLING:  # GLOB is slow, so a quicker test sifts first
        test, patterns = f"{like} AND {{0}} GLOB ?", [f"%{escaped}%", f"*{_any_case(text)}*"]
    else:
        # GLOB is quick only from a plain character, so the first one beyond ASCII sifts first.
        rare = next(index for index, character in enumerate(text) if not character.isascii())
        forms, rest = _forms(text[rare]), _any_case(text[rare + 1 :])
        sieves = [value for form in forms for value in (form, f"*{form}{rest}*")]
        either = " OR ".join(["instr({0}, ?) AND {0} GLOB ?"] * len(forms))
        test, patterns = f"({either}) AND {{0}} GLOB ?", [*sieves, f"*{_any_case(text)}*"]
    return f"({' OR '.join(map(test.format, columns))})", patterns * len(columns)


def _forms(character: str) -> str:
    return "".join({x for x in (character, character.lower(), character.upper()) if len(x) == 1})


def _any_case(text: str) -> str:
    return "".join(f"[{x}]" if len(x) > 1 or x in "*?[" else x for x in map(_forms, text))


def case_row(store: RunStore, case_id: str) -> int | None:
    found = store.database.query("SELECT id FROM cases WHERE case_id = ? AND current", [case_id])
    return int(found[0][0]) if found else None


def case_id(store: RunStore, row: int) -> str:
    return str(store.database.query("SELECT case_id FROM cases WHERE id = ?", [row])[0][0])


def results_of_cases(store: RunStore, case_rows: Sequence[int]) -> list[int]:
    found = store.database.query(
        """SELECT r.id FROM json_each(?) i CROSS JOIN results r ON r.case_row = i.value
        ORDER BY i.key, model, prompt, repeat""",
        [json.dumps(list(case_rows))],
    )
    return [result_id for (result_id,) in found]


def result_of_item(store: RunStore, item: str) -> int | None:
    found = store.database.query(f"SELECT id FROM results WHERE {OF_ITEM} LIMIT 1", [item])
    return int(found[0][0]) if found else None


def _sample(store: RunStore, column: str) -> list[str]:
    """Its distinct values; in a large suite, those of a few thousand scattered cases."""
    [(cases,)] = store.database.query("SELECT max(id) FROM cases")
    [(found,)] = store.database.query(
        f"""WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        SELECT json_group_array(DISTINCT {column}) FROM n
        CROSS JOIN cases ON id = 1 + i * 2654435761 % ? WHERE current""",
        [min(cases or 0, _SAMPLE), cases],
    )
    return list(json.loads(found))


def questions(store: RunStore) -> list[str]:
    """The beginnings of a sample of them."""
    return _sample(store, f"substr(question, 1, {QUESTION_START})")


def tag_values(store: RunStore) -> dict[str, set[str]]:
    """Each tag's values, in a sample of the cases."""
    values = defaultdict(set)
    for tags in map(json.loads, _sample(store, "tags")):
        for tag, value in tags.items():
            values[tag].add(str(value))
    return values


def verdicts_on(store: RunStore, item: str | None) -> list[tuple[str, str, float, str]]:
    """Judge, rubric, grade and reasoning. Those that give a present score come first."""
    return store.database.query(
        f"""SELECT m.name, u.name, raw, reasoning FROM verdicts v JOIN models m ON m.id = v.judge
        JOIN rubrics u ON u.id = v.rubric WHERE item = ?1 ORDER BY NOT EXISTS
        (SELECT 1 FROM results WHERE {OF_ITEM} AND judge = v.judge AND rubric = v.rubric),
        v.rowid""",
        [item],
    )


def labels_on(store: RunStore, item: str | None) -> list[tuple[str, float | None, str]]:
    """Rater, rating and note of the standing labels, and of skips that have a note."""
    return store.database.query(
        """SELECT rater, raw, note FROM labels WHERE (raw IS NOT NULL OR note != '') AND id IN
        (SELECT max(id) FROM labels WHERE item = ? GROUP BY rater, rubric) ORDER BY id""",
        [item],
    )


def labels_by(store: RunStore, rater: str, item: str | None = None) -> list[Label]:
    """All that a rater ever gave or took back, or those for one item, oldest first."""
    names = ("item", "rater", "value", "raw", "rubric", "seed", "note")
    sql = f"""SELECT scale, {", ".join(names)} FROM labels
        WHERE rater = ?1 AND (?2 IS NULL OR item = ?2) ORDER BY id"""
    return [
        Label(scale=tuple(json.loads(scale)), **dict(zip(names, cells, strict=True)))
        for scale, *cells in store.database.query(sql, [rater, item])
    ]


def standing_labels(store: RunStore, rater: str) -> dict[str, Label]:
    """By item, in the order first given. One with no value undoes what stood, or is a skip."""
    standing: dict[str, Label] = {}
    for label in labels_by(store, rater):
        if label.value is not None or standing.pop(label.item, None) is None:
            standing[label.item] = label
    return standing


def questions_and_media(store: RunStore) -> Iterator[tuple[str, str, list[str]]]:
    """Each present case's id, question and media paths."""
    for rows in store.database.chunks("SELECT case_id, question, media FROM cases WHERE current"):
        for case_id, question, media in rows:
            yield case_id, question, [one["path"] for one in json.loads(media)]
