"""Copies the tables of several runs into one draft, with each thing once, and publishes it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mfmeval.core.errors import InputError
from mfmeval.core.hashing import digest
from mfmeval.core.results import same_content
from mfmeval.store.database import Database
from mfmeval.store.progress import COMMAND, SETTLED
from mfmeval.store.snapshot import NamedTable, Snapshot
from mfmeval.store.writer import open_writer

NAMED_TABLES: tuple[NamedTable, ...] = ("models", "prompts", "rubrics")

_UNIONS = ("files", "images", "verdicts", "bill", "batches", "batch_requests", "observations")
"""A row of these stands for the same thing in every run. The first run's is kept."""
_LATEST = ("meta", "judge_setups", "dropped")
"""These say how things stand, so the row of the run that was written last is kept."""
_BESIDE = "."
"""Between a request's key and the hash of a second reply to it."""


class CaseVersion(NamedTuple):
    """The present version of a case."""

    holder: Snapshot
    content: str
    group: str


class Draft:
    """Rows wait in the table `staged`, with the number of their run, until one of each is taken."""

    def __init__(self, file: Path, parts: Sequence[Snapshot]) -> None:
        self.database, self.parts = Database(file), parts
        self.other_replies: set[str] = set()
        """The keys of requests that were answered with different texts."""

    def fill(
        self, names: Mapping[NamedTable, Mapping[str, str]], cases: Mapping[str, CaseVersion]
    ) -> None:
        """`names` are by identity, and `cases` by id."""
        query = self.database.query
        query("PRAGMA synchronous = OFF")
        query("CREATE TABLE staged AS SELECT 0 AS part, * FROM results")
        query("CREATE TABLE other_verdicts AS SELECT item, judge, rubric FROM verdicts")
        query("CREATE TABLE case_rows (old INTEGER PRIMARY KEY, content, leads, new)")
        for number, part in enumerate(self.parts):
            with _attached(self.database, part.store.database.path):
                for named in NAMED_TABLES:
                    self._copy(named)
                self._add_cases(part, cases)
                self._copy("results", into="staged", part=str(number))
                self._add_calls(number)
                for table in _UNIONS:
                    self._copy(table)
                self._note_other_verdicts()
        for part in sorted(self.parts, key=lambda part: part.last_started):
            with _attached(self.database, part.store.database.path):
                for table in _LATEST:
                    self._copy(table, clash="REPLACE")
        self.database.query("DELETE FROM meta WHERE key IN (?, ?)", [COMMAND, SETTLED])
        for table, own in names.items():
            sql = f"UPDATE {table} SET name = ?2 WHERE identity = ?1"
            self.database.write_many(sql, own.items())
        self.database.write_many(
            "UPDATE cases SET current = 1, grp = ? WHERE case_id = ? AND content = ?",
            ((version.group, name, version.content) for name, version in cases.items()),
        )
        self._add_log("commands", "started")
        self._add_log("labels", "created")
        self._forget_collected_batches()

    def columns(self, table: str) -> list[str]:
        """All but the row's own number."""
        rows = self.database.query("SELECT name, type, pk FROM pragma_table_info(?)", [table])
        return [name for name, kind, is_key in rows if not (is_key and kind == "INTEGER")]

    def _copy(self, table: str, into: str = "", clash: str = "IGNORE", **more: str) -> None:
        """From the attached run, with the draft's numbers for the rows that each refers to."""
        values = {name: f"t.{name}" for name in self.columns(table)} | more
        sql = 'SELECT "from", "table" FROM pragma_foreign_key_list(?)'
        for name, target in self.database.query(sql, [table]):
            if target == "cases":
                values[name] = f"(SELECT new FROM case_rows WHERE old = t.{name})"
            elif target in NAMED_TABLES:
                values[name] = _renumbered(target, f"t.{name}")
        self.database.query(
            f"""INSERT OR {clash} INTO main.{into or table} ({", ".join(values)})
            SELECT {", ".join(values.values())} FROM other.{table} t"""
            + ("" if table == "files" else " ORDER BY t.rowid")
        )

    def _add_cases(self, part: Snapshot, present: Mapping[str, CaseVersion]) -> None:
        """A case whose media were out of reach joins the version that has them."""
        query = self.database.query
        query("DELETE FROM case_rows")
        query("INSERT INTO case_rows (old, content) SELECT id, content FROM other.cases")
        self.database.write_many(
            "UPDATE case_rows SET content = ?, leads = ? WHERE old = ?",
            (
                (version.content, version.holder is part, row)
                for name, (row, content) in part.store.present_cases().items()
                if (version := present.get(name)) and same_content(content, version.content)
                if version.holder is part or content != version.content
            ),
        )
        names = self.columns("cases")
        values = {name: f"t.{name}" for name in names} | {"content": "r.content", "current": "0"}
        insert = f"""INSERT INTO main.cases ({", ".join(values)})
            SELECT {", ".join(values.values())}
            FROM case_rows r CROSS JOIN other.cases t ON t.id = r.old"""
        replaced = ", ".join(f"{name} = excluded.{name}" for name in names)
        query(f"{insert} ORDER BY old ON CONFLICT DO NOTHING")
        query(f"{insert} WHERE leads ON CONFLICT (case_id, content) DO UPDATE SET {replaced}")
        query(
            """UPDATE case_rows AS r SET new = (SELECT c.id FROM other.cases t
            CROSS JOIN main.cases c ON (c.case_id, c.content) = (t.case_id, r.content)
            WHERE t.id = r.old)"""
        )

    def _add_calls(self, number: int) -> None:
        """A second reply to a request was paid for too. It is kept under a key of its own."""
        names, query = self.columns("calls"), self.database.query
        listed = ", ".join(names)
        query(
            f"""INSERT OR IGNORE INTO main.calls ({listed})
            SELECT {listed} FROM other.calls WHERE NOT instr(key, '{_BESIDE}') ORDER BY rowid"""
        )
        said = "json_extract({}.reply, '$.text', '$.stop', '$.probabilities')".format
        seconds = query(
            f"""SELECT o.key, m.key, o.reply, o.reply = m.reply, {said("o")} = {said("m")}
            FROM other.calls o CROSS JOIN main.calls m
            ON m.key = substr(o.key, 1, instr(o.key || '{_BESIDE}', '{_BESIDE}') - 1)
            WHERE o.key != m.key OR o.reply != m.reply"""
        )
        keys = {}
        for old, key, reply, is_first, says_the_same in seconds:
            new = key if is_first else f"{key}{_BESIDE}{digest(reply)}"
            values = ", ".join("?2" if name == "key" else name for name in names)
            query(
                f"""INSERT OR IGNORE INTO main.calls ({listed})
                SELECT {values} FROM other.calls WHERE key = ?1""",
                [old, new],
            )
            keys[old] = key if says_the_same else new
            if not says_the_same:
                self.other_replies.add(key)
        self._point_rows_to(keys, number)

    def _point_rows_to(self, keys: Mapping[str, str], number: int) -> None:
        sql = "SELECT s.rowid, k.value FROM staged s, json_each(s.calls) k WHERE part = ?"
        chunks = self.database.chunks(sql, [number]) if keys else ()
        moved = [(key, keys[key], row) for rows in chunks for row, key in rows if key in keys]
        self.database.write_many(
            """UPDATE staged SET calls = replace(calls, json_quote(?), json_quote(?))
            WHERE rowid = ?""",
            moved,
        )

    def _note_other_verdicts(self) -> None:
        self.database.query(
            f"""INSERT INTO other_verdicts SELECT v.item, v.judge, v.rubric
            FROM other.verdicts t CROSS JOIN main.verdicts v ON v.item = t.item
            AND v.judge = {_renumbered("models", "t.judge")}
            AND v.rubric = {_renumbered("rubrics", "t.rubric")} WHERE v.value != t.value"""
        )

    def _add_log(self, table: str, time: str) -> None:
        """In the order of time. What two runs share, as copies do, comes once."""
        names = self.columns(table)
        listed = ", ".join(names)
        times: dict[tuple[Any, ...], str] = {}
        for part in self.parts:
            seen, latest = Counter[tuple[Any, ...]](), ""
            for row in part.store.database.query(f"SELECT {listed} FROM {table} ORDER BY id"):
                seen[row] += 1
                latest = max(latest, row[names.index(time)])  # a clock may have been put back
                times.setdefault((seen[row], *row), latest)
        self.database.write_many(
            f"INSERT INTO {table} ({listed}) VALUES ({', '.join('?' * len(names))})",
            (entry[1:] for entry in sorted(times, key=times.__getitem__)),
        )

    def _forget_collected_batches(self) -> None:
        """One that is open in an older copy of a run may have been collected since."""
        self.database.query(
            """DELETE FROM batches WHERE NOT EXISTS (SELECT 1 FROM batch_requests r
            WHERE r.label = batches.label AND r.key NOT IN (SELECT key FROM calls))"""
        )
        sql = "DELETE FROM batch_requests WHERE label NOT IN (SELECT label FROM batches)"
        self.database.query(sql)

    def publish(self, folder: Path, earlier: Snapshot | None) -> None:
        """In one transaction. `earlier` is what the folder held, which the draft includes."""
        with open_writer(folder) as writer, _attached(writer.database, self.database.path):
            query = writer.database.query
            if _extent(writer.database) != (_extent(earlier.store.database) if earlier else 0):
                raise InputError(f"{folder} was written to during the merge. Merge again.")
            sql = "SELECT name FROM main.sqlite_master WHERE type = 'table'"
            for (table,) in query(sql):
                query(f"DELETE FROM main.{table}")
                query(f"INSERT INTO main.{table} SELECT * FROM other.{table}")


def _extent(database: Database) -> int:
    """It grows with whatever is added to a run."""
    counts = (f"(SELECT count(*) FROM main.{table})" for table in ("commands", "calls", "labels"))
    return int(database.query(f"SELECT {' + '.join(counts)}")[0][0])


def _renumbered(table: str, column: str) -> str:
    return f"""(SELECT m.id FROM other.{table} o JOIN main.{table} m ON m.identity = o.identity
        WHERE o.id = {column})"""


@contextmanager
def _attached(database: Database, file: Path) -> Iterator[None]:
    """A transaction in which that file's tables are `other`'s."""
    database.query("ATTACH ? AS other", [file.absolute().as_uri()])
    try:
        with database.transaction():
            yield
    finally:
        database.query("DETACH other")
