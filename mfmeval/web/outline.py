"""What every page needs to know of a run. It is worked out again when the run changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mfmeval.analysis.metrics import natural_order
from mfmeval.files.lock import is_locked
from mfmeval.report.gist import Preambles
from mfmeval.report.sections import short_names
from mfmeval.store import search
from mfmeval.store.database import stamp_of
from mfmeval.store.progress import Progress, read_progress
from mfmeval.store.records import Variant
from mfmeval.store.run_store import FILE_NAME, RANKING, RunStore, open_run

_MAX_TAGS = 8
_MAX_TAG_VALUES = 100


@dataclass(frozen=True, slots=True)
class Outline:
    variants: Sequence[Variant]
    """Best first, as of the last command that ended. Those that came later follow."""
    labels: Mapping[str, str]
    """By the variants' names, in the same order."""
    tags: Mapping[str, Sequence[str]]
    """The values of the tags that make a useful menu."""
    preambles: Preambles


def outline_of(store: RunStore) -> Outline:
    """A command stores its cases and variants when it starts, and their order when it ends."""
    [version] = store.database.query(
        """SELECT (SELECT max(id) || max(started) FROM commands), (SELECT max(id) FROM results),
        (SELECT value FROM meta WHERE key = ?)""",
        [RANKING],
    )
    run = store.path
    return _outline(run, (version, is_locked(run) or stamp_of(run / FILE_NAME)))


@lru_cache(maxsize=32)
def _outline(run: Path, version: object) -> Outline:
    with open_run(run, mapped=True) as store:
        places = {name: place for place, name in enumerate(store.noted(RANKING) or ())}
        variants = sorted(store.variants(), key=lambda one: places.get(one.name, len(places)))
        values, questions = search.tag_values(store), search.questions(store)
    tags = [tag for tag in sorted(values) if 1 < len(values[tag]) <= _MAX_TAG_VALUES]
    return Outline(
        variants,
        short_names((one.name, one.model.name, one.prompt.name) for one in variants),
        {tag: sorted(values[tag], key=natural_order) for tag in tags[:_MAX_TAGS]},
        Preambles(questions),
    )


def progress_of(run: Path) -> Progress:
    return _progress(run, (is_locked(run), stamp_of(run / FILE_NAME)))


@lru_cache(maxsize=1024)
def _progress(run: Path, version: object) -> Progress:
    with open_run(run, mapped=True) as store:
        return read_progress(store)
