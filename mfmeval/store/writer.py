"""Writes a run. One process at a time may do so."""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, fields
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from mfmeval.core.request import Image, Reply
from mfmeval.core.results import NOT_ASKED, Status
from mfmeval.core.strategy import Attempt
from mfmeval.files.lock import locked
from mfmeval.media.library import FileRecord
from mfmeval.store.database import Database
from mfmeval.store.records import (
    Charge,
    EarlierRow,
    Entry,
    HashedCase,
    Outcome,
    RunInfo,
    StoredVerdict,
    VerdictKey,
    dumps,
    reply_to_json,
    storable,
)
from mfmeval.store.run_store import FILE_NAME, OF_ITEM, RunStore, now

_OUTCOME = [field.name for field in fields(Outcome)]
_AS_JSON = [name in ("answer", "metrics", "calls", "details") for name in _OUTCOME]
_values_of = attrgetter(*_OUTCOME)
_SELECT = f"SELECT {', '.join(_OUTCOME)} FROM results WHERE id = ?"
_UPDATE = f"UPDATE results SET {', '.join(f'{name} = ?' for name in _OUTCOME)} WHERE id = ?"
_INSERT_VERDICT = """INSERT OR IGNORE INTO verdicts (item, judge, rubric, value, raw, reasoning)
    VALUES (?, ?, ?, ?, ?, ?)"""
_OF_VERDICT = "judge = ?2 AND rubric = ?3"
_AMONG = "id IN (SELECT value FROM json_each(?))"
_BATCH = 500


@contextmanager
def open_writer(folder: Path) -> Iterator["RunWriter"]:
    """Lock a run's folder, and create its store or bring that to the present format."""
    with locked(folder), ExitStack() as stack:
        database = Database(folder / FILE_NAME)
        database.open_for_writing()
        writer = stack.enter_context(RunWriter(database))
        stack.callback(writer.flush)
        database.prepare_for_many_writes()
        yield writer


class RunWriter(RunStore):
    """Replies are committed as they arrive. Rows are batched: they can be rebuilt from those."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._rows: list[list[Any]] = []
        self._verdicts: list[Sequence[Any]] = []

    def begin(self, info: RunInfo, settings: Mapping[str, Any]) -> None:
        self.note("suite", info)
        self.put_command(settings)

    def put_command(self, settings: Mapping[str, Any]) -> None:
        self.database.query(
            "INSERT INTO commands (started, settings) VALUES (?, ?)", [now(), dumps(settings)]
        )

    def register(
        self,
        table: Literal["models", "prompts", "rubrics"],
        identity: str,
        name: str,
        settings: Mapping[str, Any],
    ) -> int:
        """The row number of this identity. An earlier owner of the name becomes `name@1`."""
        name, query = storable(name), self.database.query
        with self.database.transaction():
            taken = dict(query(f"SELECT name, identity FROM {table}"))
            if taken.get(name, identity) != identity:
                free = next(n for i in itertools.count(1) if (n := f"{name}@{i}") not in taken)
                query(f"UPDATE {table} SET name = ? WHERE name = ?", [free, name])
            query(
                f"""INSERT INTO {table} (identity, name, settings) VALUES (?, ?, ?)
                ON CONFLICT (identity)
                DO UPDATE SET name = excluded.name, settings = excluded.settings""",
                [identity, name, dumps(settings)],
            )
            return int(query(f"SELECT id FROM {table} WHERE identity = ?", [identity])[0][0])

    def register_entry(self, table: Literal["models", "prompts"], entry: Entry) -> int:
        with self.database.transaction():
            if entry.formerly:
                sql = f"UPDATE {table} SET identity = ? WHERE identity = ?"
                self.database.query(sql, [entry.identity, entry.formerly])
            return self.register(table, entry.identity, entry.name, entry.settings)

    def row_of(self, table: Literal["models", "prompts", "rubrics"], identity: str) -> int | None:
        rows = self.database.query(f"SELECT id FROM {table} WHERE identity = ?", [identity])
        return rows[0][0] if rows else None

    def put_judge_setup(
        self, model: int, prompt: int, judge: int, rubric: int | None, judge_all: bool
    ) -> None:
        self.database.query(
            """REPLACE INTO judge_setups (model, prompt, judge, rubric, judge_all)
            VALUES (?, ?, ?, ?, ?)""",
            [model, prompt, judge, rubric, judge_all],
        )

    def forget_judge_setup(self, model: int, prompt: int) -> None:
        sql = "DELETE FROM judge_setups WHERE model = ? AND prompt = ?"
        self.database.query(sql, [model, prompt])

    def put_files(self, records: Iterable[FileRecord]) -> None:
        rows = ((r.path, r.stamp, r.digest, r.is_video) for r in records if r.path.isprintable())
        self.database.write_many(
            "REPLACE INTO files (path, stamp, digest, is_video) VALUES (?, ?, ?, ?)", rows
        )

    def complete_contents(self, contents: Iterable[tuple[int, str]]) -> None:
        """Give cases whose media were out of reach their whole hashes, by row number."""
        self.database.write_many("UPDATE OR IGNORE cases SET content = ?2 WHERE id = ?1", contents)

    def put_cases(self, cases: Sequence[HashedCase], retired: Iterable[int]) -> list[int]:
        """Make these the present versions of their cases. Returns their row numbers."""
        with self.database.transaction():
            self.database.write_many(
                "UPDATE cases SET current = 0 WHERE id = ?", ([row] for row in retired)
            )
            self.database.write_many(
                """INSERT INTO cases (current, case_id, content, kind, grp, tags, expected,
                tolerance, rubric, question, choices, media, context, reference)
                VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (case_id, content) DO UPDATE SET current = 1, grp = excluded.grp,
                tags = excluded.tags, rubric = excluded.rubric,
                media = iif(instr(excluded.media, '"digest":'), excluded.media, media)
                WHERE (current, grp, tags, rubric, media) IS NOT
                (1, excluded.grp, excluded.tags, excluded.rubric, excluded.media)""",
                map(_case_values, cases),
            )
        present = self.present_cases()
        return [present[storable(hashed.case.id)][0] for hashed in cases]

    def reserve(self, model: int, prompt: int, repeat: int, cases: Sequence[int]) -> list[int]:
        """The result ids of these cases. New rows are errors, so a killed run reads as such."""
        self.database.write_many(
            f"""INSERT OR IGNORE INTO results (model, prompt, repeat, case_row, status, error)
            VALUES (?, ?, ?, ?, '{Status.ERROR}', '{NOT_ASKED}')""",
            ((model, prompt, repeat, case) for case in cases),
        )
        chunks = self.database.chunks(
            "SELECT case_row, id FROM results WHERE model = ? AND prompt = ? AND repeat = ?",
            [model, prompt, repeat],
        )
        numbers = dict(itertools.chain.from_iterable(chunks))
        return [numbers[case] for case in cases]

    def await_again(self, result_ids: Sequence[int]) -> None:
        """Those of these rows that failed for want of a reply wait once more."""
        self.database.query(
            f"""UPDATE results SET error = '{NOT_ASKED}'
            WHERE status = '{Status.ERROR}' AND error != '{NOT_ASKED}' AND +{_AMONG}""",
            [dumps(result_ids)],
        )

    def further_repeats(
        self, model: int, prompt: int, known: Collection[int], cases: Collection[int]
    ) -> list[int]:
        """The result ids that a variant has for these cases, in repeats other than the `known`."""
        chunks = self.database.chunks(
            """SELECT case_row, id FROM results WHERE model = ? AND prompt = ?
            AND repeat NOT IN (SELECT value FROM json_each(?)) ORDER BY repeat, id""",
            [model, prompt, dumps(list(known))],
        )
        return [result_id for rows in chunks for case, result_id in rows if case in cases]

    def put_call(
        self,
        key: str,
        request: Mapping[str, Any],
        reply: Reply,
        cost: float | None,
        images: Sequence[Image] = (),
        *,
        of_judge: bool = False,
    ) -> None:
        self.put_images(images)
        self.database.query(
            """INSERT OR IGNORE INTO calls (key, cost, reply, request, of_judge)
            VALUES (?, ?, ?, ?, ?)""",
            [key, cost, dumps(reply_to_json(reply)), dumps(request), of_judge],
        )

    def put_images(self, images: Sequence[Image]) -> None:
        if images:
            self.database.write_many(
                "INSERT OR IGNORE INTO images (digest, mime, data) VALUES (?, ?, ?)",
                ((image.digest, image.mime, image.data) for image in images),
            )

    def put_charge(self, name: str, key: str | None, charge: Charge, *, of_judge: bool) -> bool:
        """Store a billed call that left no reply. False if one of that name is there already."""
        rows = self.database.query(
            """INSERT OR IGNORE INTO bill (id, key, of_judge, input_tokens, output_tokens, cost)
            VALUES (?, ?, ?, ?, ?, ?) RETURNING 1""",
            [name, key, of_judge, *astuple(charge)],
        )
        return bool(rows)

    def all_finished(self, result_ids: Sequence[int]) -> bool:
        sql = f"SELECT 1 FROM results WHERE {_AMONG} AND error IS NOT NULL LIMIT 1"
        return not self.database.query(sql, [dumps(result_ids)])

    def drop(
        self, variant: tuple[int, int], beaten_by: tuple[int, int], unreached: Sequence[int]
    ) -> set[int]:
        """Mark a variant, by its model and prompt, as stopped by a race.

        Of its `unreached` rows, those with no reply are deleted, and returned.
        """
        query = self.database.query
        with self.database.transaction():
            sql = "REPLACE INTO dropped (model, prompt, by_model, by_prompt) VALUES (?, ?, ?, ?)"
            query(sql, [*variant, *beaten_by])
            sql = f"DELETE FROM results WHERE {_AMONG} AND item IS NULL RETURNING id"
            return {row for (row,) in query(sql, [dumps(unreached)])}

    def forget_completed_drops(self) -> None:
        """A variant is partial only while it lacks a case of the one that beat it."""
        self.database.query(
            """DELETE FROM dropped WHERE NOT EXISTS (
            SELECT case_row FROM results JOIN cases c ON c.id = case_row
            WHERE c.current AND model = by_model AND prompt = by_prompt
            EXCEPT SELECT case_row FROM results r
            WHERE r.model = dropped.model AND r.prompt = dropped.prompt)"""
        )

    def put_observation(self, model: str, kind: str, value: str) -> None:
        sql = "INSERT OR IGNORE INTO observations (model, kind, value) VALUES (?, ?, ?)"
        self.database.query(sql, [model, kind, storable(value)])

    def verdict(self, key: VerdictKey) -> StoredVerdict | None:
        sql = f"SELECT value, raw, reasoning FROM verdicts WHERE item = ?1 AND {_OF_VERDICT}"
        rows = self.database.query(sql, key)
        return StoredVerdict(*rows[0]) if rows else None

    def put_verdict(self, key: VerdictKey, verdict: StoredVerdict) -> None:
        """For an item that has none. Rows that share it may each bring it."""
        self._verdicts.append((*key, *verdict))

    def replace_verdict(self, key: VerdictKey, verdict: StoredVerdict | None) -> int:
        """Correct the reading of a judge's reply, in every row that has its score from it.

        None says that the reply holds no verdict. Returns the number of rows that change.
        """
        self.flush()
        query, rows = self.database.query, f"{OF_ITEM} AND {_OF_VERDICT} AND score IS NOT ?4"
        value = verdict.value if verdict else None
        with self.database.transaction():
            [(changed,)] = query(f"SELECT count(*) FROM results WHERE {rows}", [*key, value])
            if verdict is None:
                query(f"DELETE FROM verdicts WHERE item = ?1 AND {_OF_VERDICT}", key)
                query(
                    f"""UPDATE results SET status = '{Status.UNJUDGED}', score = NULL, judge = NULL,
                    judge_score = NULL, rubric = NULL, error = ?5 WHERE {rows}""",
                    [*key, value, "the judge's stored reply holds no valid verdict."],
                )
            else:
                query(
                    f"""UPDATE verdicts SET value = ?4, raw = ?5, reasoning = ?6
                    WHERE item = ?1 AND {_OF_VERDICT}""",
                    [*key, *verdict],
                )
                query(
                    f"UPDATE results SET score = ?4, judge_score = ?4 WHERE {rows}", [*key, value]
                )
        return int(changed)

    def earlier_row(self, result_id: int) -> EarlierRow | None:
        """None while the row has no reply."""
        rows = self.database.query(
            """SELECT judge, rubric, judge_score, status, item, asked_item, reply, asked, decided
            FROM results WHERE id = ? AND item IS NOT NULL""",
            [result_id],
        )
        if not rows:
            return None
        verdict, rest = rows[0][:3], rows[0][3:]
        return EarlierRow._make((*rest, None if verdict[0] is None else verdict))

    def earlier_attempt(self, result_id: int) -> tuple[Attempt, str]:
        """Of a row whose reply came from a file, with the key of that reply."""
        [(key, reply, answer, confidence, details)] = self.database.query(
            """SELECT key, calls.reply, coalesce(answer, 'null'), confidence, details FROM results r
            JOIN calls ON calls.key = json_extract(r.calls, '$[0]') WHERE r.id = ?""",
            [result_id],
        )
        stored = Reply(**json.loads(reply))
        return Attempt(stored, json.loads(answer), confidence, json.loads(details)), key

    def put_outcome(self, result_id: int, outcome: Outcome) -> bool:
        """Returns whether this changes a score that the row already had."""
        values = list(map(_cell, _values_of(outcome), _AS_JSON))
        [stored] = self.database.query(_SELECT, [result_id])
        if list(stored) != values:
            self._rows.append([*values, result_id])
        if len(self._rows) + len(self._verdicts) >= _BATCH:
            self.flush()
        score = stored[_OUTCOME.index("score")]
        return score is not None and bool(score != outcome.score)

    def flush(self) -> None:
        rows, verdicts, self._rows, self._verdicts = self._rows, self._verdicts, [], []
        if rows or verdicts:
            with self.database.transaction():
                self.database.write_many(_UPDATE, rows)
                self.database.write_many(_INSERT_VERDICT, verdicts)


def _cell(value: Any, as_json: bool) -> Any:
    if value is None:
        return None
    if as_json:
        return dumps(value)
    if isinstance(value, str):
        return storable(str(value))
    return value if isinstance(value, int) else float(value)


def _case_values(hashed: HashedCase) -> tuple[Any, ...]:
    case = hashed.case
    media: list[dict[str, Any]] = [
        {"path": str(entry.path)}
        | {k: v for k in ("start", "end", "label", "fps") if (v := getattr(entry, k)) is not None}
        for entry in case.media
    ]
    for entry, visual in zip(media, hashed.visuals, strict=False):
        entry |= {"digest": visual.digest, "is_video": visual.is_video}
    return (
        *(storable(case.id), hashed.content, case.kind, storable(hashed.group), dumps(case.tags)),
        *(_cell(case.answer, True), case.tolerance, case.rubric, storable(case.question)),
        *map(dumps, (case.choices, media, case.context, case.reference)),
    )
