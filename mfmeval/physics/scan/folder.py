"""Finds a scan's folder by what its recordings hold, and keeps what earlier scans left there."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from mfmeval.core.errors import MediaError, MfmevalError, log
from mfmeval.engine.folder import RUNS
from mfmeval.media.files import digest_of
from mfmeval.physics.taxonomy import slug
from mfmeval.store.run_store import RunStore, open_run
from mfmeval.store.scans import FINDINGS_FILE, PAGE_FILE, LastScan, Source, last_scan, note_scan
from mfmeval.text.numbers import listed


def source_of(name: str) -> Source:
    if "://" in name or name == "-":
        return Source(name, name, None)
    path, content = Path(name).resolve(), None
    with suppress(OSError, MediaError):  # the scan says what is wrong
        content = digest_of(path) if path.is_file() or path.is_dir() else None
    return Source(name, str(path), content)


def default_folder(sources: Sequence[Source]) -> Path:
    """Named after the first recording. Another one of that name gets a number."""
    name = f"scan-{slug(Path(sources[0].name).stem)[:60] or 'input'}"
    known = [RUNS / name, *sorted(RUNS.glob(f"{name}-[0-9]*"))]
    held = {path: _last_in(path).sources for path in known}
    for part in ("place", "digest"):
        own = {getattr(one, part) for one in sources} - {None}
        for path, earlier in held.items():
            if own & {getattr(one, part) for one in earlier}:
                return path
    if not held[RUNS / name]:
        return RUNS / name
    free = next(path for n in count(2) if not (path := RUNS / f"{name}-{n}").exists())
    log.warning("%s is the scan of another recording, so this one goes to %s.", RUNS / name, free)
    return free


def _last_in(folder: Path) -> LastScan:
    with suppress(MfmevalError), open_run(folder) as store:
        return last_scan(store)
    return LastScan()


def begin_scan(store: RunStore, sources: Sequence[Source], asked: str, *, share: bool) -> LastScan:
    """With `share`, it gets the replies that other default folders hold for its recordings."""
    last, own = last_scan(store), {one.digest for one in sources if one.digest}
    if last.asked != asked or not all(one.digest in own for one in last.sources):
        _keep_reports(store.path)
    if share and (new := own.difference(last.seen)):
        for other in RUNS.glob("scan-*"):
            if other != store.path and new.intersection(_last_in(other).seen):
                _copy_replies(other, store)
    note_scan(store, begun := LastScan(sources, asked, sorted(own.union(last.seen))))
    return begun


def _keep_reports(folder: Path) -> None:
    if reports := [x for x in (folder / PAGE_FILE, folder / FINDINGS_FILE) if x.is_file()]:
        names = ([x.with_stem(f"{x.stem}-{number}") for x in reports] for number in count(1))
        kept = next(own for own in names if not any(map(Path.exists, own)))
        for report, name in zip(reports, kept, strict=True):
            report.rename(name)
        log.warning(
            "The last scan in %s may have had other video or settings. Its reports are kept as %s.",
            *(folder, listed([path.name for path in kept])),
        )


def _copy_replies(source: Path, store: RunStore) -> None:
    """Their cost stays with the folder that paid it."""
    with open_run(source) as other:
        rows = other.database.chunks("SELECT key, reply, request FROM calls")
        sql = "INSERT OR IGNORE INTO calls (key, reply, request) VALUES (?, ?, ?)"
        store.database.write_many(sql, chain.from_iterable(rows))
