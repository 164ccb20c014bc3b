"""Reads a probability of yes for each clip of IntPhys or Physion, as other systems write them."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mfmeval.benchmarks.physion import stimulus
from mfmeval.core.errors import InputError, read_each, unknown
from mfmeval.core.suite import Recorded, Suite
from mfmeval.files.cells import cell_text, is_blank, parse_count, parse_number
from mfmeval.files.tables import read_table
from mfmeval.files.text import read_text
from mfmeval.suites.logs.archive import ZIP_FAULTS
from mfmeval.suites.replies import MAX_REPEAT, refuse_options

_IDS = ("case_id", "id", "stim_ID", "stimulus", "video", "clip")
_SCORES = ("reply", "probability", "plausibility")
_VERDICTS = ("prediction", "verdict")
_ANSWERS = "answer.txt"
_MAX_ANSWER_BYTES = 2**24


def import_graded(path: Path, suite: Suite, options: Mapping[str, str]) -> list[Recorded] | None:
    """`column=NAME` names a table's scores."""
    if suite.benchmark not in ("intphys", "physion") or path.is_dir():
        return None
    column = options.get("column")
    is_answer_file = suite.benchmark == "intphys" and path.suffix.lower() in (".txt", ".zip")
    if (rows := list(_answer_rows(path)) if is_answer_file else _table_rows(path, column)) is None:
        return None
    refuse_options(path, {key: value for key, value in options.items() if key != "column"})
    ids = {case.id for case in suite.cases}
    deepest = max((name.count("/") + 1 for name in ids), default=1)

    def read(row: Mapping[str, Any]) -> Recorded | None:
        written = cell_text(row["id"])
        parts = [x for x in re.split(r"[/\\]", written) if x not in ("", "scene")][-deepest:]
        if suite.benchmark == "physion":
            parts = list(map(stimulus, parts[-1:]))
        endings = ("/".join(parts[first:]) for first in range(len(parts)))
        name = next((ending for ending in endings if ending in ids), written)
        if is_blank(row["score"]) or (name not in ids and "ledge" in name):
            return None
        model, prompt = (None if is_blank(row.get(x)) else str(row[x]) for x in ("model", "prompt"))
        repeat = parse_count(row.get("repeat"), "repeat", MAX_REPEAT) or 0
        return Recorded(name, repr(parse_number(row["score"])), model, prompt, repeat)

    return list(filter(None, read_each(rows, read)))


def _answer_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """IntPhys's own form: a video and its plausibility on each line."""
    for number, line in enumerate(_answer_text(path).splitlines(), 1):
        if len(words := line.rsplit(maxsplit=1)) == 1:
            raise InputError(f"{path}:{number}: it should be like O1/01/1 0.8.")
        if words:
            yield f"{path}:{number}", {"id": words[0].strip(), "score": words[1]}


def _answer_text(path: Path) -> str:
    if path.suffix.lower() != ".zip":
        return read_text(path)
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_ANSWERS) as file:
            if (size := archive.getinfo(_ANSWERS).file_size) > _MAX_ANSWER_BYTES:
                raise InputError(f"{path}: its {_ANSWERS} is over the limit of 16 MiB.")
            return file.read(size).decode("utf-8-sig", errors="replace")
    except (*ZIP_FAULTS, KeyError):
        raise InputError(f"{path} is not a zip file that holds {_ANSWERS}.") from None


def _table_rows(path: Path, column: str | None) -> list[tuple[str, dict[str, Any]]] | None:
    table = read_table(path, optional=[*_IDS, *_SCORES, "model", "prompt", "repeat", *_VERDICTS])
    if column is not None and column not in table.columns:
        raise InputError(f"{path}: {unknown('column', column, table.columns)}")
    name, score = table.first_column(_IDS), column or table.first_column(_SCORES)
    if name is None or score is None:
        return None
    if not column and (said := table.first_column(_VERDICTS)):
        raise InputError(
            f"{path}: {score!r} may be the confidence in {said!r}. If so, call the two columns "
            f"reply and confidence. If it is the probability of yes, add ,column={score}."
        )
    return [
        (where, {**row, "id": row.get(name), "score": row.get(score)})
        for where, row in table.records()
    ]
