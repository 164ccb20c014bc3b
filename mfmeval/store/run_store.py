"""Reads a run, and adds human labels to it. Reading never rescores."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from mfmeval.core.case import Case, Media
from mfmeval.core.errors import InputError
from mfmeval.core.request import Image, Reply, Visual
from mfmeval.core.results import COLUMNS, Status
from mfmeval.files.paths import user_path
from mfmeval.media.library import FileRecord
from mfmeval.store import deltas
from mfmeval.store.database import Database
from mfmeval.store.records import (
    WITH_SCORER,
    Call,
    Charge,
    Grading,
    HashedCase,
    Label,
    Named,
    RunInfo,
    StoredSetup,
    Variant,
    VariantKey,
    call_from_json,
    dumps,
    storable,
)

if TYPE_CHECKING:
    import pandas as pd

FILE_NAME = "run.db"
RANKING = "ranking"
"""Notes the variants' names, best first, when a command ends."""
OF_ITEM = "(asked_item = ?1 OR (item = ?1 AND asked_item IS NULL))"
"""Picks the results of the item that is a query's first value."""


def open_run(path: str | os.PathLike[str], *, mapped: bool = False) -> "RunStore":
    """Open a run's folder, or its `run.db`, also while another process is writing to it."""
    given = user_path(path)
    file = given if given.is_file() else given / FILE_NAME
    if not file.is_file():
        near = [found.parent for found in sorted(given.glob(f"*/{FILE_NAME}"))]
        near += [found for found in [Path("runs") / given] if (found / FILE_NAME).is_file()]
        hint = f" Did you mean {' or '.join(map(str, near[:5]))}?" if near else ""
        raise InputError(f"{given} is not a run: it holds no {FILE_NAME}.{hint}")
    database = Database(file)
    database.open_for_reading(mapped=mapped)
    return RunStore(database)


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.path = database.path.parent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @cached_property
    def info(self) -> RunInfo:
        """With the run's primary metric: the one that a command last named, or the suite's own."""
        return replace(self.suite_info, metric=self.named_metric() or self.suite_info.metric)

    def named_metric(self) -> str | None:
        """The last `--metric` that the run was given."""
        return next(filter(None, (one.get("metric") for one in reversed(self.commands()))), None)

    @cached_property
    def suite_info(self) -> RunInfo:
        rows = self.database.query("SELECT value FROM meta WHERE key = 'suite'")
        return RunInfo.from_json(rows[0][0]) if rows else RunInfo(self.path.name)

    def results(
        self,
        large: Sequence[str] = (),
        *,
        result_ids: Iterable[int] | None = None,
        columns: Sequence[str] = COLUMNS,
    ) -> "pd.DataFrame":
        """The rows of the suite's present cases, or the given rows in the order given."""
        from mfmeval.store.frames import read_results

        return read_results(self.database, list(dict.fromkeys([*columns, *large])), result_ids)

    def size(self) -> int:
        """How many rows `results` gives."""
        sql = "SELECT count(*) FROM results r JOIN cases c ON c.id = r.case_row WHERE c.current"
        return int(self.database.query(sql)[0][0])

    def outdated(self) -> dict[str, int]:
        """By variant, how many edited cases it has answered only in an earlier version."""
        rows = self.database.query(
            """SELECT m.name || '/' || p.name, count(DISTINCT old.case_id) FROM cases old
            CROSS JOIN cases new ON new.case_id = old.case_id AND new.current
            CROSS JOIN results r ON r.case_row = old.id
            JOIN models m ON m.id = r.model JOIN prompts p ON p.id = r.prompt
            WHERE NOT old.current AND NOT EXISTS (SELECT 1 FROM results
                WHERE case_row = new.id AND model = r.model AND prompt = r.prompt)
            GROUP BY r.model, r.prompt"""
        )
        return dict(rows)

    def gradings(self) -> list[Grading]:
        """The ways in which the present rows that have a reply were graded."""
        rows = self.database.query(
            f"""SELECT m.name || '/' || p.name, kind, own, decided, answered, checker,
            j.name, u.name, j.identity || u.identity
            FROM (SELECT DISTINCT model, prompt, kind, c.rubric AS own, decided, checker, judge,
                r.rubric, status IN ('{Status.SCORED}', '{Status.UNSCORED}') AS answered
                FROM results r JOIN cases c ON c.id = r.case_row
                WHERE c.current AND status NOT IN ('{Status.ERROR}', '{Status.UNJUDGED}')) g
            JOIN models m ON m.id = g.model JOIN prompts p ON p.id = g.prompt
            LEFT JOIN models j ON j.id = g.judge LEFT JOIN rubrics u ON u.id = g.rubric"""
        )
        return [Grading(*row) for row in rows]

    def scorers(self) -> dict[VariantKey, str]:
        """The name of a scorer that gave some of a variant's present scores, if one did."""
        rows = self.database.query(
            """SELECT m.identity, p.identity, checker FROM
            (SELECT DISTINCT model, prompt, checker FROM results r JOIN cases c ON c.id = r.case_row
                WHERE c.current AND instr(checker, ?)) r
            JOIN models m ON m.id = r.model JOIN prompts p ON p.id = r.prompt""",
            [WITH_SCORER],
        )
        return {row[:2]: row[2].partition(WITH_SCORER)[2].rpartition("@")[0] for row in rows}

    def variants(self) -> list[Variant]:
        models, prompts = self._named("models"), self._named("prompts")
        pairs = self.database.query("SELECT DISTINCT model, prompt FROM results ORDER BY 1, 2")
        return [Variant(models[model], prompts[prompt]) for model, prompt in pairs]

    def judges(self) -> list[Named]:
        """The models that have given verdicts. `settings["spec"]` loads one again."""
        models = self._named("models")
        used = self.database.query("SELECT DISTINCT judge FROM verdicts ORDER BY 1")
        return [models[judge] for (judge,) in used]

    def rubrics(self) -> list[Named]:
        """The rubrics that judges were given; `settings["spec"]` loads one again."""
        return list(self._named("rubrics").values())

    def _named(self, table: str) -> dict[int, Named]:
        rows = self.database.query(f"SELECT id, name, settings FROM {table} ORDER BY id")
        return {number: Named(name, json.loads(settings)) for number, name, settings in rows}

    def commands(self) -> list[dict[str, Any]]:
        """The settings and library versions of each command that wrote to the run."""
        rows = self.database.query("SELECT started, settings FROM commands ORDER BY id")
        return [{"started": started, **json.loads(settings)} for started, settings in rows]

    def files(self, digest: str | None = None) -> list[FileRecord]:
        """All, or those of one content. `MediaLibrary` then need not hash them again."""
        where, values = ("", []) if digest is None else ("WHERE digest = ?", [digest])
        sql = f"SELECT path, stamp, digest, is_video FROM files {where}"
        chunks = self.database.chunks(sql, values)
        return [FileRecord(p, s, d, bool(video)) for rows in chunks for p, s, d, video in rows]

    def present_cases(self) -> dict[str, tuple[int, str]]:
        """The row number and content of each case's present version, by its id."""
        chunks = self.database.chunks("SELECT case_id, id, content FROM cases WHERE current")
        return {case_id: (row, content) for rows in chunks for case_id, row, content in rows}

    def repeats(self) -> dict[VariantKey, int]:
        """How many repeats each variant has."""
        rows = self.database.query(
            """SELECT m.identity, p.identity, last + 1 FROM
            (SELECT model, prompt, max(repeat) AS last FROM results GROUP BY model, prompt) r
            JOIN models m ON m.id = r.model JOIN prompts p ON p.id = r.prompt"""
        )
        return {(model, prompt): count for model, prompt, count in rows}

    def judge_setups(self) -> dict[VariantKey, StoredSetup]:
        """Of the variants that are judged, oldest first."""
        rubrics = self._named("rubrics")
        rows = self.database.query(
            """SELECT m.identity, p.identity, judge, rubric, judge_all FROM judge_setups s
            JOIN models m ON m.id = s.model JOIN prompts p ON p.id = s.prompt ORDER BY s.id"""
        )
        return {
            (model, prompt): StoredSetup(judge, rubrics.get(rubric), bool(judge_all))
            for model, prompt, judge, rubric, judge_all in rows
        }

    def by_identity(self, table: Literal["models", "prompts"]) -> dict[str, Named]:
        rows = self.database.query(f"SELECT identity, name, settings FROM {table} ORDER BY id")
        return {identity: Named(name, json.loads(settings)) for identity, name, settings in rows}

    def replies_of(self, model: str) -> dict[tuple[str, int, str], str]:
        """A model's replies, by their prompt's identity, their repeat and their case's id."""
        chunks = self.database.chunks(
            """SELECT p.identity, repeat, case_id, reply FROM results r
            JOIN cases c ON c.id = r.case_row JOIN prompts p ON p.id = r.prompt WHERE c.current
            AND reply IS NOT NULL AND model = (SELECT id FROM models WHERE identity = ?)""",
            [model],
        )
        return {row[:3]: row[3] for rows in chunks for row in rows}

    def answered(self, model: str, prompt: str) -> set[str]:
        """The contents of the cases that a model and a prompt, by identity, have replied to."""
        chunks = self.database.chunks(
            """SELECT content FROM results r JOIN cases c ON c.id = r.case_row
            WHERE item IS NOT NULL AND model = (SELECT id FROM models WHERE identity = ?)
            AND prompt = (SELECT id FROM prompts WHERE identity = ?)""",
            [model, prompt],
        )
        return {content for rows in chunks for (content,) in rows}

    def case(self, result_id: int) -> HashedCase:
        """The case behind a result, as it was then."""
        rows = self.database.query(
            """SELECT case_id, content, kind, grp, question, tolerance, c.rubric,
            tags, coalesce(expected, 'null'), choices, media, context, reference
            FROM results r JOIN cases c ON c.id = r.case_row WHERE r.id = ?""",
            [result_id],
        )
        if not rows:
            raise InputError(f"{self.path} has no result {result_id}.")
        case_id, content, kind, group, question, tolerance, rubric = rows[0][:7]
        tags, answer, choices, media, context, reference = map(json.loads, rows[0][7:])
        shown = [{key: m.get(key) for key in ("start", "end", "label", "fps")} for m in media]
        pairs = list(zip(media, shown, strict=True))
        case = Case(
            id=case_id,
            kind=kind,
            question=question,
            answer=answer,
            choices=tuple(choices),
            media=tuple(Media(Path(m["path"]), **rest) for m, rest in pairs),
            tags=tags,
            group=group,
            context=context,
            reference=reference,
            tolerance=tolerance,
            rubric=rubric,
        )
        visuals = (Visual(m["digest"], m["is_video"], **rest) for m, rest in pairs if "digest" in m)
        return HashedCase(case, content, group, tuple(visuals))

    def calls(self, result_id: int, limit: int = -1) -> list[Call]:
        """The model's calls behind a result, in the order asked."""
        rows = self.database.query(
            """SELECT calls.key, request, calls.reply, calls.cost FROM results r,
            json_each(r.calls) k JOIN calls ON calls.key = k.value
            WHERE r.id = ? ORDER BY k.key LIMIT ?""",
            [result_id, limit],
        )
        calls, known = [], dict[str, Any]()
        for key, request, reply, cost in rows:
            known[key] = deltas.read_whole(self.database, json.loads(request), known)
            calls.append(call_from_json(known[key], Reply(**json.loads(reply)), cost, self.image))
        return calls

    def reply(self, key: str) -> tuple[Reply, float | None] | None:
        """A stored reply with its cost."""
        rows = self.database.query("SELECT reply, cost FROM calls WHERE key = ?", [key])
        return (Reply(**json.loads(rows[0][0])), rows[0][1]) if rows else None

    def has_reply(self, key: str) -> bool:
        return bool(self.database.query("SELECT 1 FROM calls WHERE key = ?", [key]))

    def has_replies(self) -> bool:
        return bool(self.database.query("SELECT 1 FROM calls LIMIT 1"))

    def failed_attempts(self) -> dict[str, Charge]:
        """By request key, what was billed for attempts that left no reply."""
        rows = self.database.query(
            """SELECT key, sum(input_tokens), sum(output_tokens), sum(cost) FROM bill
            WHERE key IS NOT NULL GROUP BY key"""
        )
        return {key: Charge(*charge) for key, *charge in rows}

    def costs(self) -> tuple[float | None, float | None]:
        """What all the run's calls have cost, each counted once, and the judges' part of that."""
        [(cost, judges)] = self.database.query(
            """SELECT sum(cost), sum(cost) FILTER (WHERE of_judge)
            FROM (SELECT cost, of_judge FROM calls UNION ALL SELECT cost, of_judge FROM bill)"""
        )
        return cost, judges

    def errors(self) -> dict[str, int]:
        """How many rows have failed for each reason."""
        sql = "SELECT error, count(*) FROM results WHERE error IS NOT NULL GROUP BY error"
        return dict(self.database.query(sql))

    def noted(self, key: str) -> Any:
        """What `note` has stored, or None."""
        rows = self.database.query("SELECT value FROM meta WHERE key = ?", [key])
        return json.loads(rows[0][0]) if rows else None

    def note(self, key: str, value: object) -> None:
        self.database.make_writable()
        self.database.query("REPLACE INTO meta (key, value) VALUES (?, ?)", [key, dumps(value)])

    def observations(self, kind: str) -> dict[str, list[str]]:
        """By the name of a model or judge, what its replies have shown, oldest first."""
        found: dict[str, list[str]] = {}
        for name, value in self.database.query(
            """SELECT name, value FROM observations o JOIN models m ON m.identity = o.model
            WHERE kind = ? ORDER BY o.rowid""",
            [kind],
        ):
            found.setdefault(name, []).append(value)
        return found

    def dropped(self) -> dict[str, str]:
        """The variants that a race stopped, each with the name of the one that had beaten it."""
        rows = self.database.query(
            """SELECT m.name || '/' || p.name, bm.name || '/' || bp.name FROM dropped d
            JOIN models m ON m.id = d.model JOIN prompts p ON p.id = d.prompt
            JOIN models bm ON bm.id = by_model JOIN prompts bp ON bp.id = by_prompt"""
        )
        return dict(rows)

    def image(self, digest: str) -> Image:
        """A picture that a strategy drew."""
        rows = self.database.query("SELECT data, mime FROM images WHERE digest = ?", [digest])
        if not rows:
            raise InputError(f"{self.path} holds no such picture.")
        data, mime = rows[0]
        return Image(data, mime, digest=digest)

    def verdicts(self) -> "pd.DataFrame":
        """Every judge's verdicts: item, judge, rubric, value (0 to 1), raw and reasoning."""
        from mfmeval.store.frames import read_frame

        return read_frame(
            self.database,
            ("item", "judge", "rubric", "value", "raw", "reasoning"),
            """SELECT item, m.name, u.name, value, raw, reasoning FROM verdicts v
            JOIN models m ON m.id = v.judge JOIN rubrics u ON u.id = v.rubric ORDER BY v.rowid""",
        )

    def labels(self) -> "pd.DataFrame":
        """Each rater's standing labels, oldest first, with `Label`'s fields and `created`."""
        from mfmeval.store.frames import read_frame

        columns = ("item", "rater", "value", "raw", "rubric", "scale", "seed", "note", "created")
        return read_frame(
            self.database,
            columns,
            f"""SELECT {", ".join(columns)} FROM labels WHERE value IS NOT NULL AND id IN
            (SELECT max(id) FROM labels GROUP BY rater, item, rubric) ORDER BY id""",
        )

    def has_verdicts(self) -> bool:
        return bool(self.database.query("SELECT 1 FROM verdicts LIMIT 1"))

    def has_labels(self) -> bool:
        return bool(self.database.query("SELECT 1 FROM labels LIMIT 1"))

    def skips(self) -> set[str]:
        """The items that a rater passed over, or whose rating was taken back."""
        return {
            item for (item,) in self.database.query("SELECT item FROM labels WHERE value IS NULL")
        }

    def add_labels(self, labels: Iterable[Label]) -> None:
        """Store labels durably, all or none. Earlier ones are superseded, never deleted."""
        created = now()
        self.database.make_writable()
        self.database.write_many(
            """INSERT INTO labels (item, rater, value, raw, rubric, scale, seed, note, created)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                (
                    *(x.item, storable(x.rater), x.value, x.raw, x.rubric),
                    *(dumps(x.scale), x.seed, storable(x.note), created),
                )
                for x in labels
            ),
        )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
