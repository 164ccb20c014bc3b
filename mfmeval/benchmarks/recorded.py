"""Reads episodes that were played elsewhere: a table with a row for each turn."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mfmeval.benchmarks.games.game import Outcome
from mfmeval.benchmarks.games.rules import MAX_BUDGET, PUZZLES
from mfmeval.core.case import Case
from mfmeval.core.errors import MAX_PROBLEMS, InputError, read_each, unknown
from mfmeval.core.request import Reply
from mfmeval.core.strategy import Attempt
from mfmeval.core.suite import Recorded, Suite
from mfmeval.files.cells import cell_text, is_blank, parse_count, parse_number
from mfmeval.files.tables import read_table
from mfmeval.suites.replies import MAX_REPEAT, refuse_options

_IDS = ("case_id", "task_id")
_COLUMNS = (*_IDS, "status", "reward", "action", "step", "repeat", "model", "prompt", "tier")
_STATUSES = {"solved": Outcome.SOLVED, "unsolved": Outcome.PLAYED, "invalid": Outcome.REFUSED}
_PHYRE_CODES = {"-1": "unsolved", "0": "invalid", "1": "solved", "2": "solved", "3": "solved"}


@dataclass(frozen=True, slots=True)
class _Row:
    episode: tuple[str, str, str, int]
    """Case, model, prompt and repeat."""
    step: int | None
    turn: dict[str, Any]


def import_episodes(path: Path, suite: Suite, options: Mapping[str, str]) -> list[Recorded] | None:
    cases = {case.id: case for case in suite.cases if case.kind == "episode"}
    if not cases or path.is_dir():
        return None
    table = read_table(path, optional=_COLUMNS)
    if not table.first_column(_IDS):
        return None
    refuse_options(path, options)
    if not table.first_column(("status", "reward")):
        raise InputError(f"{path}: recorded episodes need a column 'status' or 'reward'.")
    cells = [
        (where, {key: cell_text(cell) for key, cell in row.items() if not is_blank(cell)})
        for where, row in table.records()
    ]
    statuses = {row.get("status") for _, row in cells}
    if "0" in statuses and "-1" not in statuses:
        raise InputError(
            f"{path}: the status 0 is ambiguous, since PHYRE means an invalid action by it. "
            f"Write {', '.join(_STATUSES)}."
        )
    # One file may hold both of PHYRE's tiers, and a suite holds one.
    other_tiers = {"ball", "two_balls"} - {case.tags.get("tier") for case in cases.values()}
    cells = [(where, row) for where, row in cells if row.get("tier") not in other_tiers]
    unknown_ids = {_id(row): where for where, row in reversed(cells) if _id(row) not in cases}
    if unknown_ids:
        raise InputError(
            f"{where}: there is no episode {name!r:.100} in {suite.name}. Check the suite's "
            f"options; its ids look like {next(iter(cases))!r}."
            for name, where in list(unknown_ids.items())[:MAX_PROBLEMS]
        )
    episodes: dict[tuple[str, str, str, int], list[_Row]] = defaultdict(list)
    for row in read_each(cells, lambda row: _row(row, cases[_id(row)])):
        episodes[row.episode].append(row)
    return read_each(
        ((f"{path}: case {key[0]}", rows) for key, rows in episodes.items()),
        lambda rows: _episode(rows, cases[rows[0].episode[0]]),
    )


def _id(cells: Mapping[str, str]) -> str:
    return next((cells[key] for key in _IDS if key in cells), "")


def _row(cells: Mapping[str, str], case: Case) -> _Row:
    game, status = case.context.get("game"), cells.get("status", "").lower()
    status = _PHYRE_CODES.get(status, status) if game == "phyre" else status
    if not status and (game in PUZZLES or "reward" not in cells):
        raise InputError(f"the row has no status{'' if game in PUZZLES else ' and no reward'}.")
    if status and status not in _STATUSES:
        raise InputError(unknown("status", status, _STATUSES))
    turn: dict[str, Any] = {
        "action": cells.get("action", "(not recorded)"),
        "feedback": f"{status.capitalize()}." if status else f"Reward {cells['reward']}.",
        "outcome": _STATUSES.get(status, Outcome.PLAYED).value,
    }
    if "reward" in cells:
        turn["reward"] = parse_number(cells["reward"])
    repeat = parse_count(cells.get("repeat"), "repeat", MAX_REPEAT) or 0
    episode = case.id, cells.get("model", ""), cells.get("prompt", ""), repeat
    return _Row(episode, parse_count(cells.get("step"), "step", 100 * MAX_BUDGET), turn)


def _episode(rows: list[_Row], case: Case) -> Recorded:
    """Without steps, a puzzle's attempts are in the file's order.

    An environment's rows need them, or the returns of several episodes would be added up.
    """
    steps = sorted(row.step for row in rows if row.step is not None)
    in_order = not steps and (len(rows) == 1 or case.context.get("game") in PUZZLES)
    if not in_order and steps not in (list(range(first, first + len(rows))) for first in (0, 1)):
        raise InputError(
            "each row of an episode needs a step of its own, counted from 0 or 1 with none left "
            "out. Tell episodes apart by model, prompt or repeat."
        )
    turns = [row.turn for row in sorted(rows, key=lambda row: row.step or 0)]
    # The whole episode is the reply, so that the run keeps it when the file changes.
    text = "\n".join(f"{turn['action']} {turn['feedback']}" for turn in turns)
    case_id, model, prompt, repeat = rows[0].episode
    attempt = Attempt(Reply(text), turns[-1]["action"], details={"turns": turns})
    return Recorded(case_id, attempt, model or None, prompt or None, repeat)
