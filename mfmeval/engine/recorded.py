"""Turns files of replies into sources of rows, and names their variants apart."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from mfmeval.core.errors import InputError, Problems, log
from mfmeval.core.hashing import digest
from mfmeval.core.suite import Recorded, Suite
from mfmeval.engine.folder import RunFolder
from mfmeval.engine.sources import IMPORTED, RecordedSource
from mfmeval.files.paths import user_path
from mfmeval.store.records import Entry, Named, is_superseded, storable
from mfmeval.suites.replies import read_replies
from mfmeval.text.spec import parse_spec, path_exists

DEFAULT_PROMPT = "imported"
_BESIDE_REAL = "@imported"


class _Origin(NamedTuple):
    """A model of a file. One that the file does not name is called after the file."""

    name: str
    file: Path


_Replies: TypeAlias = dict[tuple[str, int], dict[str, Recorded]]
"""By prompt and repeat, and then by case id."""
Recordings: TypeAlias = dict[_Origin, _Replies]


def read_recordings(specs: Sequence[str], suite: Suite) -> Recordings:
    found: Recordings = {}
    problems = Problems()
    for spec in dict.fromkeys(specs):
        with problems.gather():
            replies = read_replies(spec, suite)
            add_recordings(found, user_path(parse_spec(spec, path_exists)[0]).resolve(), replies)
    problems.check()
    return found


def add_recordings(found: Recordings, file: Path, replies: Iterable[Recorded]) -> set[_Origin]:
    """Returns the models that the replies are of."""
    origins = set()
    for one in replies:
        origins.add(origin := _Origin(one.model or file.stem, file))
        own = found.setdefault(origin, {})
        by_case = own.setdefault((one.prompt or DEFAULT_PROMPT, one.repeat), {})
        if by_case.setdefault(one.case_id, one).reply != one.reply:
            raise InputError(f"{file} is read in two ways. Give each its own model=NAME.")
    return origins


def recorded_sources(
    recordings: Recordings, folder: RunFolder, judges: Collection[str]
) -> tuple[list[RecordedSource], list[Entry]]:
    """Also returns the run's models that need another name, to be told from those of the files."""
    models, prompts = _Names(folder.models, judges), _Names(folder.prompts, ())
    stored = [origin for origin in _called_after_files(models) if origin not in recordings]
    namesakes = [origin for origin in stored if any(_same_stem(origin, o) for o in recordings)]
    everyone, sources, adopted = [*recordings, *namesakes], [], set[str]()
    for origin, replies in recordings.items():
        model = models.entry(origin.name, origin.file, _apart(origin, everyone))
        if model.identity not in folder.models:
            cut = (one for one in _cut_at_comma(origin, replies, folder) if one not in adopted)
            model = model._replace(formerly=next(cut, None))
            adopted.add(model.formerly or "")
            _warn_if_displacing(model, folder.models)
        for (prompt, repeat), by_case in replies.items():
            sources.append(RecordedSource((model, prompts.entry(prompt)), repeat, by_case, origin))
    return sources, [models.entry(*one, _apart(one, everyone)) for one in namesakes]


def _warn_if_displacing(model: Entry, stored: Mapping[str, Named]) -> None:
    for identity, file in _files(stored):
        is_named_there = identity != _identity(file.stem, file)
        if is_named_there and identity != model.formerly and stored[identity].name == model.name:
            log.warning(
                "Warning: the run has replies of %s from %s. They are kept, with @ and a number "
                "after the name. To compare two files of one model, give both in one command.",
                *(model.name, file),
            )


@dataclass(frozen=True)
class _Names:
    """The models or the prompts that the run holds."""

    stored: Mapping[str, Named]
    reserved: Collection[str]

    def identity(self, name: str, file: Path | None) -> str:
        beside_real = _identity(name + _BESIDE_REAL, file)
        return beside_real if beside_real in self.stored else _identity(name, file)

    def entry(self, name: str, file: Path | None = None, shown: str | None = None) -> Entry:
        """A name in a file never displaces a model or prompt that really ran here."""
        identity = self.identity(name, file)
        had = self.stored[identity].name if identity in self.stored else ""
        shown = shown or (had if had and not is_superseded(had) else name)
        real = (one.name for key, one in self.stored.items() if not key.startswith(IMPORTED))
        if shown in self.reserved or shown in real:
            shown += _BESIDE_REAL
        kept = self.stored[identity].settings if identity in self.stored else {}
        return Entry(identity, shown, {**kept, "replies": str(file)} if file else {})


def _identity(name: str, file: Path | None) -> str:
    return IMPORTED + digest(name, str(file) if file else None)


def _files(models: Mapping[str, Named]) -> Iterator[tuple[str, Path]]:
    """The identity and file of each imported model."""
    for identity, model in models.items():
        if identity.startswith(IMPORTED):
            yield identity, Path(model.settings["replies"])


def _called_after_files(models: _Names) -> list[_Origin]:
    files = _files(models.stored)
    return [_Origin(f.stem, f) for identity, f in files if identity == models.identity(f.stem, f)]


def _same_stem(first: _Origin, second: _Origin) -> bool:
    return first.name == second.name == first.file.stem == second.file.stem


def _apart(origin: _Origin, everyone: Sequence[_Origin]) -> str | None:
    """A name with as much of the file's path as tells it from its namesakes, if it has any."""
    others = [one.file for one in everyone if one.name == origin.name and one != origin]
    if not others:
        return None
    after_file = origin.name == origin.file.stem
    tail = next(
        _tail(origin.file, depth, suffix)
        for depth in range(1, len(origin.file.parts) + 1)
        for suffix in ((False, True) if after_file else (True,))
        if _tail(origin.file, depth, suffix) not in (_tail(o, depth, suffix) for o in others)
    )
    return tail if after_file else f"{origin.name}@{tail}"


def _tail(file: Path, depth: int, with_suffix: bool) -> str:
    return Path(*(*file.parent.parts, file.name if with_suffix else file.stem)[-depth:]).as_posix()


def _cut_at_comma(origin: _Origin, replies: _Replies, folder: RunFolder) -> Iterator[str]:
    """The identities under which format 1 may hold this model, as far as its replies agree.

    It cut a path at a comma, so several files could share one. The rows are those of the last.
    """
    texts = {
        (_identity(prompt, None), repeat, storable(case_id)): storable(one.text)
        for (prompt, repeat), by_case in replies.items()
        for case_id, one in by_case.items()
    }
    for identity, cut in _files(folder.models):
        name = cut.stem if origin.name == origin.file.stem else origin.name
        if str(origin.file).startswith(f"{cut},") and identity == _identity(name, cut):
            with folder.open() as store:
                held = store.replies_of(identity) if store else {}
            if all(texts.get(row) == text for row, text in held.items()) and not cut.is_file():
                yield identity
