"""Reads a ratings table: wide, with a column a rater, or long, with a row a rating."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mfmeval.analysis.metrics import natural_order
from mfmeval.analysis.raters import RaterChoice, counted
from mfmeval.auditing import label_studio
from mfmeval.auditing.rating_cells import read_ratings, text_of, tidy, word_of
from mfmeval.auditing.ratings import Population, Ratings, Scale, scale_mismatches
from mfmeval.auditing.run_judges import bare_model
from mfmeval.core.errors import InputError, unknown
from mfmeval.core.metric import Floats
from mfmeval.files.cells import is_blank
from mfmeval.files.sheets import fold
from mfmeval.files.tables import read_table
from mfmeval.stats.intervals import Codes

ITEM_COLUMNS = ("item", "item_id", "case_id", "id")
RATER_COLUMNS = ("rater", "rater_id", "annotator", "annotator_id", "worker", "worker_id", "coder")
RATING_COLUMNS = ("rating", "score", "label", "value", "grade")
REASONS = ("reasoning", "reason", "rationale", "explanation")
REPLY_COLUMNS, MODEL_COLUMNS = ("reply", "response", "output"), ("model", "system")
MAX_BY_VALUES = 200

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "median")


@dataclass(frozen=True, slots=True)
class Columns:
    """What the user says the columns hold. Humans and judges may be globs."""

    humans: Sequence[str]
    judges: Sequence[str] = ()
    item: str | None = None
    group: str | None = None
    by: Sequence[str] = ()
    choice: RaterChoice | None = None


class _Source(NamedTuple):
    """One rater's cells."""

    column: str
    rows: Codes


@dataclass(frozen=True)
class _Grid:
    name: str
    cells: Mapping[str, Sequence[Any]]
    size: int
    where: Callable[[int], str]

    def texts(self, column: str) -> NDArray[Any]:
        codes, texts = pd.factorize(np.array([text_of(x) for x in self.cells[column]], object))
        return np.array([tidy(text) for text in texts], dtype=object)[codes]

    def labels(self, column: str) -> NDArray[Any]:
        """Names of raters or parts, in the commonest of their spellings."""
        texts, spellings = self.texts(column), dict[str, str]()
        usual = {
            text: spellings.setdefault(word_of(text), text)
            for text, _ in Counter(texts).most_common()
        }
        return np.array([usual[text] for text in texts], dtype=object)

    @property
    def control(self) -> str | None:
        """The column of a Label Studio export that holds its ratings, if there is just one."""
        found = [x for x, own in self.cells.items() if any(map(label_studio.holds_a_control, own))]
        return found[0] if len(found) == 1 else None

    def usual(self, names: Iterable[str]) -> str | None:
        folded = {fold(column): column for column in self.cells}
        return next((folded[fold(name)] for name in names if fold(name) in folded), None)

    def named(self, name: str) -> str:
        if column := self.usual([name]):
            return column
        raise InputError(f"{self.name}: {unknown('column', name, list(self.cells)[:50])}")


def read_ratings_table(source: Path | pd.DataFrame, columns: Columns) -> Ratings:
    grid = _grid(source, columns)
    if not columns.humans and grid.control:
        columns = replace(columns, humans=[grid.control])
    if not columns.humans:
        found = ", ".join(column[:40] for column in list(grid.cells)[:30])
        raise InputError(f"{grid.name}: say with --human which hold human ratings: {found}.")
    by = list(dict.fromkeys(grid.named(name) for name in columns.by))
    item = grid.named(columns.item) if columns.item else grid.usual(ITEM_COLUMNS)
    group = grid.named(columns.group) if columns.group else grid.usual(["group"])
    _refuse_totals(grid)
    humans, judges, is_long = _raters(grid, columns, {item, group, *by})
    if is_long and item is None:
        raise InputError(f"{grid.name}: it has a row a rating, so name the items with --item COL.")
    names = (
        grid.texts(item) if item else np.array([grid.where(i) for i in range(grid.size)], object)
    )
    item_of = _items(grid, names, by) if is_long else np.arange(grid.size)
    first_row = np.unique(item_of, return_index=True)[1]
    groups = _groups(names, grid.texts(group) if group else None)[first_row]
    ratings = _collect(grid, humans, judges, item_of, names[first_row], groups)
    ratings = _of_chosen(ratings, columns.choice) if columns.choice else ratings
    # A row that nobody rated, such as a remark below the table, is no item.
    is_rated = ~np.isnan([ratings.human, *ratings.judges.values()]).all(0)
    rated, everyone = np.flatnonzero(is_rated), np.arange(is_rated.sum())
    ratings, first_row = ratings.part(rated), first_row[rated]
    slices = {key: own for column in by for key, own in _slices(grid, column, first_row)}
    return replace(
        ratings,
        slices=slices,
        populations=tuple(Population(name, everyone, own) for name, own in ratings.judges.items()),
        mismatches=scale_mismatches(ratings),
        warnings=ratings.warnings + (() if is_long or group else _repeats(names, item, grid, by)),
        lengths=_lengths(grid, first_row),
        own_replies=_own_replies(grid, judges, first_row),
        describe=lambda judge, index: _describe(grid, judges, judge, item_of == rated[index]),
    )


def _grid(source: Path | pd.DataFrame, columns: Columns) -> _Grid:
    if isinstance(source, pd.DataFrame):
        cells = {
            str(k): v.astype(object).where(v.notna(), None).tolist() for k, v in source.items()
        }
        return _Grid("the table", cells, len(source), lambda row: f"row {source.index[row]}")
    # A name given to --human may be a cell of a long table, and must not pass for its header.
    named = [name for name in (columns.item, columns.group, *columns.by) if name]
    table = label_studio.flattened(
        read_table(source, optional=[*ITEM_COLUMNS, *RATER_COLUMNS, *named])
    )
    kept = [i for i, row in enumerate(table.rows) if not label_studio.is_cancelled(row)]
    if not kept:
        raise InputError(f"{source}: the file holds no rows below its header.")
    rows, lines = [table.rows[i] for i in kept], [table.lines[i] for i in kept]
    cells = {name: [row.get(name) for row in rows] for name in table.columns}
    return _Grid(str(source), cells, len(lines), lambda row: f"{source}:{lines[row]}")


def _refuse_totals(grid: _Grid) -> None:
    cells = next(iter(grid.cells.values()), ())
    for row in range(max(grid.size - 3, 1), len(cells)):
        if word_of(text_of(cells[row])).rstrip(":") in _TOTALS and cells.count(cells[row]) == 1:
            raise InputError(
                f"{grid.where(row)}: the row {cells[row]!r} seems to sum up the others. "
                "Remove it, or rename the item."
            )


def _matching(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        alike = [name for name in names if fold(name) == fold(pattern)]
        globbed = (name for name in names if fnmatchcase(name.casefold(), pattern.casefold()))
        found += [pattern] if pattern in names else alike or globbed
    return list(dict.fromkeys(found))


def _raters(
    grid: _Grid, columns: Columns, taken: Collection[str | None]
) -> tuple[dict[str, _Source], dict[str, _Source], bool]:
    """The humans' and the judges' cells by name, and whether the table is long."""
    free = [c for c in grid.cells if c not in taken and not fold(c).endswith(REASONS)]
    every_row = np.arange(grid.size)
    known = {column: _Source(column, every_row) for column in free}
    wanted, long = list(columns.humans), _long_layout(grid, columns, free)
    if long is not None:
        rater, rating = long
        rows = pd.Series(every_row).groupby(grid.labels(rater)).indices
        if len(unnamed := np.flatnonzero((grid.texts(rater) == "") & (grid.texts(rating) != ""))):
            raise InputError(f"{grid.where(int(unnamed[0]))}: the rating has no {rater}.")
        named = {str(name): _Source(rating, np.asarray(own)) for name, own in rows.items() if name}
        if not _matching(wanted, named):  # --human names the column of everyone's ratings
            wanted = list(named)
        known = named | {c: known[c] for c in _matching(columns.judges, free) if c not in long}
    if absent := [name for name in (*wanted, *columns.judges) if not _matching([name], known)]:
        what = "rater" if long else "column"
        raise InputError(f"{grid.name}: {unknown(what, x, list(known)[:50])}" for x in absent)
    judges = {name: known[name] for name in _matching(columns.judges, known)}
    humans = {name: known[name] for name in _matching(wanted, known) if name not in judges}
    if not humans:
        raise InputError(f"{grid.name}: --judge also matches everything that --human names.")
    return humans, judges, long is not None


def _long_layout(grid: _Grid, columns: Columns, free: list[str]) -> tuple[str, str] | None:
    """The columns of raters and of ratings, if the table has a row for each rating."""
    rater = grid.usual(RATER_COLUMNS)
    as_columns = _matching(columns.humans, free)
    if rater is None and not as_columns:
        rater = next((c for c in free if _matching(columns.humans, set(grid.texts(c)))), None)
    if rater not in free or rater is None:
        return None
    if not _matching(columns.humans, set(grid.texts(rater))) and rater not in as_columns:
        return (rater, as_columns[0]) if len(as_columns) == 1 else None
    others = [c for c in free if c != rater and c not in _matching(columns.judges, free)]
    rating = grid.usual(RATING_COLUMNS) or (others[0] if len(others) == 1 else None)
    if rating is None:
        raise InputError(
            f"{grid.name}: the column {rater!r} names raters, but which holds their ratings? "
            "Call that column 'rating', and name the items with --item COL."
        )
    return rater, rating


def _items(grid: _Grid, names: NDArray[Any], by: Sequence[str]) -> Codes:
    """Each row's item in a long table. One name under two values of --by is two items."""
    if (names == "").any():
        raise InputError(f"{grid.where(int(np.argmax(names == '')))}: the row names no item.")
    keys = pd.DataFrame(dict(enumerate([names, *map(grid.labels, by)])))
    return np.asarray(keys.groupby(list(keys.columns), sort=False).ngroup(), dtype=np.intp)


def _groups(names: NDArray[Any], given: NDArray[Any] | None) -> Codes:
    """By the group column. Where that is empty, rows that name one item stay together."""
    codes = np.where(names == "", len(names) + np.arange(len(names)), pd.factorize(names)[0])
    if given is None:
        return codes
    return np.where(given == "", codes, 2 * len(names) + pd.factorize(given, sort=True)[0])


def _collect(
    grid: _Grid,
    humans: Mapping[str, _Source],
    judges: Mapping[str, _Source],
    item_of: Codes,
    ids: NDArray[Any],
    groups: Codes,
) -> Ratings:
    """A JSON list in a human's cell holds the ratings of several unnamed humans."""
    sources, cells, identified = [*humans.values(), *judges.values()], [], True
    filled, lengths = [], []
    for owner, source in enumerate(sources):
        column = grid.cells[source.column]
        filled.append([row for row in source.rows.tolist() if not is_blank(column[row])])
        for row in filled[-1]:
            entered = label_studio.unwrapped(column[row])
            if isinstance(entered, list) and owner < len(humans):
                identified = False
                cells += entered
                lengths.append(len(entered))
            else:
                cells.append(entered)
                lengths.append(1)
    sizes = np.array(lengths, np.intp)
    rows = np.repeat(np.fromiter(chain(*filled), np.intp), sizes)
    owners = np.repeat(np.repeat(np.arange(len(sources)), list(map(len, filled))), sizes)
    places = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)

    def where(entry: int) -> str:
        return f"{grid.where(int(rows[entry]))}, column {sources[owners[entry]].column[:40]!r}"

    values, categories, steps, is_truth = read_ratings(cells, where)
    beyond = np.isin(owners, owners[(values < 0) | (values > 1)])
    if (is_truth & beyond).any():
        entry = int(np.argmax(is_truth & beyond))
        raise InputError(
            f"{where(entry)}: {text_of(cells[entry])!r} is no point of the scale that this rater's "
            "numbers are on. Write a number, or leave it empty."
        )
    entries = pd.DataFrame({"owner": owners, "place": places, "item": item_of[rows], "x": values})
    entries = entries.dropna().drop_duplicates()
    if len(twice := entries[entries.duplicated(["owner", "place", "item"])]):
        name, item = [*humans, *judges][twice["owner"].iloc[0]], ids[twice["item"].iloc[0]]
        raise InputError(
            f"{where(twice.index[0])}: {name} gives the item {item!r} a second, different rating. "
            "If another column tells the two apart, name it with --by."
        )
    rated = entries[entries["owner"] < len(humans)]
    if rated.empty:
        raise InputError(f"{grid.name}: there is no rating under {', '.join(list(humans)[:10])}.")
    order = ", ".join(f"{word} = {steps[word]:g}" for word in sorted(steps, key=steps.__getitem__))
    return Ratings(
        ids=ids,
        groups=groups,
        item=rated["item"].to_numpy(np.intp),
        rater=rated["owner"].to_numpy(np.intp),
        value=rated["x"].to_numpy(float),
        raters=tuple(humans),
        identified=identified,
        judges={
            name: _by_item(entries[entries["owner"] == owner], len(ids))
            for owner, name in enumerate(judges, start=len(humans))
        },
        scale=Scale.of(rated["x"].to_numpy(float), categories),
        warnings=(f"The words are read as steps of a scale: {order}.",) if steps else (),
    )


def _of_chosen(ratings: Ratings, choice: RaterChoice) -> Ratings:
    names = choice.names(ratings.raters)
    entries = pd.DataFrame({"item": ratings.item, "rater": np.array(ratings.raters)[ratings.rater]})
    entries = counted(entries, names)
    if entries.empty:
        raise InputError("--without leaves no rater.")
    (rater, raters), value = pd.factorize(entries["rater"]), ratings.value[entries.index]
    return replace(
        ratings,
        item=ratings.item[entries.index],
        rater=rater,
        value=value,
        raters=tuple(raters),
        scale=Scale.of(value, ratings.scale.categories),
    )


def _by_item(entries: pd.DataFrame, size: int) -> Floats:
    values = np.full(size, np.nan)
    values[entries["item"].to_numpy()] = entries["x"].to_numpy()
    return values


def _slices(grid: _Grid, column: str, first_row: Codes) -> list[tuple[tuple[str, str], Codes]]:
    texts = grid.labels(column)[first_row]
    values = sorted(set(texts) - {""}, key=natural_order)
    if len(values) > MAX_BY_VALUES:
        raise InputError(
            f"{grid.name}: --by {column} has {len(values):,} values, and the limit is "
            f"{MAX_BY_VALUES}. For items that are not independent, use --group."
        )
    return [((column, value), np.flatnonzero(texts == value)) for value in values]


def _repeats(names: NDArray[Any], item: str | None, grid: _Grid, by: list[str]) -> tuple[str, ...]:
    keys = pd.DataFrame(dict(enumerate([names, *map(grid.labels, by)])))
    if not (repeated := int((keys.duplicated() & (names != "")).sum())):
        return ()
    return (
        f"The column {item!r} repeats a name on {repeated:,} of the rows. Such rows count as items "
        "of one group. If they are ratings of one item, add a column 'rater'.",
    )


def _lengths(grid: _Grid, first_row: Codes) -> "Floats | None":
    if not (column := grid.usual(REPLY_COLUMNS)):
        return None
    return np.array([len(text_of(grid.cells[column][row])) or np.nan for row in first_row])


def _own_replies(grid: _Grid, judges: Iterable[str], first_row: Codes) -> dict[str, Any]:
    if not (column := grid.usual(MODEL_COLUMNS)):
        return {}
    models = np.array(list(map(bare_model, grid.texts(column)[first_row])))
    return {judge: models == bare_model(judge) for judge in judges}


def _describe(
    grid: _Grid, judges: Mapping[str, _Source], judge: str, is_item: NDArray[np.bool_]
) -> dict[str, Any]:
    def first(names: Iterable[str], rows: Codes) -> str | None:
        column = grid.usual(names)
        return (
            next(filter(None, (text_of(grid.cells[column][x]) for x in rows)), None)
            if column
            else None
        )

    rows, every_row = judges[judge].rows, np.flatnonzero(is_item)
    own_rows = len(judges) == 1 or judge not in grid.cells
    reasons = [*(judge + word for word in REASONS), *(REASONS if own_rows else ())]
    return {
        "reasoning": first(reasons, rows[is_item[rows]]),
        "question": first(["question"], every_row),
        "reference": tuple(filter(None, [first(["reference", "gold"], every_row)])),
        "reply": first(REPLY_COLUMNS, every_row),
    }
