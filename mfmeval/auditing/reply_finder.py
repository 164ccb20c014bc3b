"""Finds the reply that a row of labels is about, by what it names and never by its position."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from mfmeval.auditing import label_studio
from mfmeval.auditing.rating_cells import text_of, tidy
from mfmeval.auditing.sheet import KEY
from mfmeval.core.errors import InputError, log
from mfmeval.core.request import Reply
from mfmeval.files.tables import Table
from mfmeval.store import search
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import count

VARIANT_COLUMNS = ("variant", "model", "prompt", "repeat")
COLUMNS = ("item", "case_id", "id", "question", "reply", *VARIANT_COLUMNS)

_UPLOAD_MARK = re.compile(r"[0-9a-f]{8}-")
"""What Label Studio puts before the name of a file that is uploaded to it."""


class Found(NamedTuple):
    result_id: int
    item: str
    seed: int | None
    """That of the sample that it was in."""


class ReplyFinder:
    def __init__(self, store: RunStore, table: Table) -> None:
        rows = store.results(columns=["result_id", "item", "case_id", *VARIANT_COLUMNS])
        rows = rows.dropna(subset="item").reset_index(drop=True)
        self._store, self._cells = store, {name: rows[name].to_numpy() for name in rows.columns}
        self._by_item = dict(zip(rows["item"], rows["result_id"], strict=True))
        self._by_case = rows.groupby("case_id").indices
        self._path, self._quoted = table.path, list[tuple[int, str]]()
        self._named: dict[str, dict[str, set[str]]] = {}
        if not table.first_column(["item", "case_id"]):
            self._named = self._other_names(table)

    def find(self, row: Mapping[str, Any]) -> Found:
        found = self._find(row)
        if text := _letters(text_of(row.get("reply"))):
            self._quoted.append((found.result_id, text))
        return found

    def check_replies(self) -> None:
        """That the rows found so far quote the replies which they name, where they quote any."""
        own = self._store.results(result_ids=[x for x, _ in self._quoted], columns=["reply"])
        pairs = zip(self._quoted, own["reply"], strict=True)
        if not (other := [x for (_, x), reply in pairs if x not in _forms(reply)]):
            return
        every = {
            x
            for reply in self._store.results(columns=["reply"])["reply"].unique()
            for x in _forms(reply)
        }
        problem = (
            f"{self._path}: the column reply is not the run's reply in {count(len(other), 'row')}"
        )
        if every.intersection(other):
            raise InputError(
                f"{problem}, but another of its replies. Were its columns sorted apart?"
            )
        log.warning("Warning: %s. Check that the ratings are of this run.", problem)

    def _find(self, row: Mapping[str, Any]) -> Found:
        item = text_of(row.get("item"))
        if (key := KEY.fullmatch(item.lower())) and item not in self._by_case:
            if key[2] not in self._by_item:
                raise InputError(
                    "this reply is not in the run. The sheet is of another run, or the case has "
                    "been edited since, or the row shows another question than the model answered: "
                    "remove the row."
                )
            return Found(int(self._by_item[key[2]]), key[2], int(key[1]) if key[1] else None)
        case_id = self._case_id(row) if self._named else text_of(row.get("case_id")) or item
        found = list(map(int, self._by_case.get(case_id, ())))
        for name in VARIANT_COLUMNS:
            if wanted := text_of(row.get(name)):
                found = [i for i in found if str(self._cells[name][i]) == wanted]
        if len({self._cells["item"][i] for i in found}) > 1 and text_of(row.get("reply")):
            found = self._with_reply(found, tidy(text_of(row["reply"])))
        if not found:
            raise InputError(f"the run has no such reply to a case {case_id[:100]!r}.")
        if len({self._cells["item"][i] for i in found}) > 1:
            raise InputError(
                f"the case {case_id[:100]!r} has several replies. Say which was rated, in the "
                "columns model, prompt and repeat."
            )
        return Found(int(self._cells["result_id"][found[0]]), self._cells["item"][found[0]], None)

    def _with_reply(self, rows: Sequence[int], text: str) -> list[int]:
        replies = self._store.results(result_ids=self._cells["result_id"][rows], columns=["reply"])
        said = (tidy(Reply(reply or "").said) for reply in replies["reply"])
        return [row for row, own in zip(rows, said, strict=True) if own == text]

    def _other_names(self, table: Table) -> dict[str, dict[str, set[str]]]:
        """For each column that names cases in another way, the ids that go with each name."""
        files, questions = defaultdict(set), defaultdict(set)
        for case_id, question, paths in search.questions_and_media(self._store):
            questions[tidy(question)].add(case_id)
            for path in paths:
                files[PurePath(path).name].add(case_id)
        found: dict[str, dict[str, set[str]]] = {}
        for column in table.columns:
            texts = {text_of(row.get(column)) for row in table.rows}
            named = {
                text: questions[tidy(text)] if column == "question" else _of_file(text, files)
                for text in texts
            }
            if any(named.values()):
                found[column] = named
        if found:
            return found
        if "id" not in table.columns or (label_studio.is_export(table) and files):
            raise table.lacks(
                "no column names the run's replies. It needs item or case_id, or one with the "
                "cases' media files or questions."
            )
        if label_studio.is_export(table):
            log.warning(
                "Warning: the column id is taken for the ids of cases. That is wrong if Label "
                "Studio numbered these tasks itself: they then need a column case_id."
            )
        ids = (text_of(row.get("id")) for row in table.rows)
        return {"id": {name: {name} for name in ids}}

    def _case_id(self, row: Mapping[str, Any]) -> str:
        texts = {column: text_of(row.get(column)) for column in self._named}
        ids = set.intersection(*(self._named[column][text] for column, text in texts.items()))
        if len(ids) != 1:
            named = " and ".join(f"the {column} {text[:100]!r}" for column, text in texts.items())
            remedy = " Say which was rated, in a column case_id." if ids else ""
            raise InputError(
                f"the run has {'several cases' if ids else 'no case'} with {named}.{remedy}"
            )
        return next(iter(ids))


def _letters(text: str) -> str:
    """What a spreadsheet leaves as it is, whatever it does to signs, accents and long cells."""
    return re.sub("[^a-z]+", "", text[:2000].lower())[:200]


def _forms(reply: str | None) -> set[str]:
    return {_letters(reply or ""), _letters(Reply(reply or "").said)}


def _of_file(text: str, files: Mapping[str, set[str]]) -> set[str]:
    """The cases that have a file of the name in which a path or an address ends."""
    name = re.split(r"[/\\]", unquote(text))[-1]
    names = (name, name.partition("?")[0], _UPLOAD_MARK.sub("", name, count=1))
    return next((files[own] for own in names if own in files), set())
