"""Reads Inspect AI's logs: the `.eval` zip and the `.json` document."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mfmeval.core.errors import InputError, log
from mfmeval.core.hashing import digest
from mfmeval.files.cells import cell_text
from mfmeval.files.text import MAX_FILE_BYTES
from mfmeval.suites.logs.archive import open_archive, read_member
from mfmeval.suites.logs.log import CHOICES, ERROR, GROUP, STOP, TOKENS, VERDICTS, RawLog, Row

TOOL = "Inspect AI"

_HEADERS = ("header.json", "_journal/start.json")
"""A log that was never finished has only the second."""
_CHUNKED = re.compile(r"_epoch_\d+/sample\.json\Z")
_ATTACHED = re.compile(r"(?:attachment|tc)://(.+)")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_STOPS = {"max_tokens": "length", "model_length": "length", "content_filter": "blocked"}
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
_MEDIA = ("image", "video", "audio")
_ROLES = {"case": "id", "repeat": "repeat", "question": "input", "answer": "target"}


def is_archive(path: Path) -> bool:
    with open_archive(path) as archive:
        return not set(_HEADERS).isdisjoint(archive.namelist())


def is_document(document: Mapping[str, Any]) -> bool:
    return isinstance(spec := document.get("eval"), dict) and "task" in spec and "model" in spec


def read_archive(path: Path) -> RawLog:
    with open_archive(path) as archive:
        # A sample that was tried again is appended under the same name, and the last counts.
        names = dict.fromkeys(archive.namelist())
        if any(map(_CHUNKED.search, names)):
            raise InputError(f"{path}: its samples are stored in chunks, which are not read.")
        header = read_member(archive, next(name for name in _HEADERS if name in names))
        samples = (n for n in names if n.startswith("samples/") and n.endswith(".json"))
        return _read(path, header, (read_member(archive, name) for name in samples))


def read_document(path: Path, document: Mapping[str, Any]) -> RawLog:
    return _read(path, document, document.get("samples") or ())


def _read(path: Path, header: Mapping[str, Any], samples: Iterable[Mapping[str, Any]]) -> RawLog:
    spec, rows, size = header["eval"], [], 0
    for sample in samples:
        rows.append(row := _row(sample, path))
        if (size := size + len(repr(row))) > MAX_FILE_BYTES:
            raise _too_large(path)
    if not rows:
        raise InputError(f"{path}: this log of {TOOL} holds no samples.")
    if (status := header.get("status", "started")) != "success":
        log.warning("Warning: %s: the evaluation did not finish (status: %.40s).", path, status)
        rows += _never_run(spec, rows)
    if len({row.get(GROUP) for row in rows}) == 1:  # a picture that all samples have links none
        rows = [row | {GROUP: None} for row in rows]
    rows.sort(key=lambda row: (cell_text(row["id"]).zfill(20), row["repeat"]))
    results = header.get("results") or {}
    found = _score_names(spec, rows)
    stored = _by_name(results.get("scores") or (), results.get("headline") or {}, found)
    clusters = (m.get("params", {}).get("cluster") for s in stored.values() for m in s.values())
    cluster = next(filter(None, clusters), None)
    return RawLog(
        path=path,
        tool=TOOL,
        rows=[(f"{path}: sample {row['id']!s:.100}", row) for row in rows],
        roles={**_ROLES, "reply": "output", "model": None, "prompt": None}
        | ({"group": cluster} if any(cluster in row for row in rows) else {}),
        scores=list(dict.fromkeys([*stored, *found])),
        headlines={n: v for n, metrics in stored.items() if (v := _figure(metrics)) is not None},
        model=spec["model"],
        task=spec["task"].rpartition("/")[2],
        used=None,
    )


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: its samples unpack to more than the limit of 1 GiB.")


def _row(sample: Mapping[str, Any], path: Path) -> Row:
    attachments, size = sample.get("attachments") or {}, 0

    def resolved(text: str) -> str:
        nonlocal size
        if reference := _ATTACHED.fullmatch(text):
            text = str(attachments.get(reference[1], text))
        if (size := size + len(text)) > MAX_FILE_BYTES:  # one attachment may be named many times
            raise _too_large(path)
        return text

    def text_of(content: Any) -> str:
        if isinstance(content, str):
            return resolved(content)
        return "\n".join(resolved(part["text"]) for part in content if part["type"] == "text")

    given, output = sample["input"], sample.get("output") or {}
    turns = [{"role": "user", "content": given}] if isinstance(given, str) else given
    turns = [turn for turn in turns if turn["role"] != "system"]
    texts = [(f"{t['role']}: " if turns[1:] else "") + text_of(t["content"]) for t in turns]
    parts = (part for t in turns if isinstance(t["content"], list) for part in t["content"])
    media = [resolved(part[part["type"]]) for part in parts if part["type"] in _MEDIA]
    choice = (output.get("choices") or [{}])[0]
    reply = text_of(choice["message"]["content"]) if choice else None
    usage = output.get("usage") or {}
    scores = dict(_scores(sample.get("scores") or {}))
    return {
        **(sample.get("metadata") or {}),
        **{name: value for name, (value, _) in scores.items()},
        "id": sample["id"],
        "repeat": sample.get("epoch", 1) - 1,
        "input": "\n\n".join(texts),
        "target": sample.get("target"),
        "output": resolved(output.get("completion") or "") or reply,
        CHOICES: sample.get("choices"),
        STOP: _STOPS.get(choice.get("stop_reason", ""), "end"),
        TOKENS: (usage.get("input_tokens"), usage.get("output_tokens")),
        VERDICTS: {n: (s.get("answer"), s.get("explanation")) for n, (_, s) in scores.items()},
        ERROR: _error(sample),
        # Media that were not logged all leave the same note in angle brackets.
        GROUP: digest(media)[:16] if media and not media[0].startswith("<") else None,
    }


def _scores(scores: Mapping[str, Any]) -> Iterator[tuple[str, tuple[Any, Mapping[str, Any]]]]:
    """By name, each value with the score that it is from. One that is a dict gives several."""
    for scorer, score in scores.items():
        if isinstance(value := score.get("value"), dict):
            yield from ((f"{scorer}.{key}", (_number(one), score)) for key, one in value.items())
        else:
            yield scorer, (_number(value), score)


def _number(value: Any) -> float | None:
    """Inspect takes a value that it cannot convert for 0. Here that is no score."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    with suppress(TypeError, ValueError, OverflowError):
        return number if math.isfinite(number := float(value)) else None
    return None


def _error(sample: Mapping[str, Any]) -> str | None:
    if sample.get("invalidation"):
        return "the log marks this sample as invalid."
    if error := sample.get("error"):
        return f"the sample failed in {TOOL}: {error.get('message', '')!s:.300}"
    return None


def _never_run(spec: Mapping[str, Any], rows: Sequence[Row]) -> list[Row]:
    """They stay in the run as errors, so that a score over the others is not taken for whole."""
    present = {str(row["id"]) for row in rows}
    planned = (spec.get("dataset") or {}).get("sample_ids") or ()
    error = "the evaluation ended before this sample."
    return [{"id": one, "repeat": 0, ERROR: error} for one in planned if str(one) not in present]


def _score_names(spec: Mapping[str, Any], rows: Sequence[Row]) -> dict[str, None]:
    """In the task's order of scorers, or else in that of the sample that has the most scores."""
    declared = [scorer.get("name") for scorer in spec.get("scorers") or ()]
    fullest_first = sorted((row.get(VERDICTS, ()) for row in rows), key=len, reverse=True)
    names = dict.fromkeys(name for own in fullest_first for name in own)
    first = (name for scorer in declared for name in names if name.partition(".")[0] == scorer)
    return dict.fromkeys([*first, *names])


def _by_name(
    scores: Iterable[Mapping[str, Any]], headline: Mapping[str, Any], found: Mapping[str, None]
) -> dict[str, Mapping[str, Any]]:
    """Each score's stored metrics, with what the log names as its headline first."""

    def differs(score: Mapping[str, Any]) -> bool:
        keys = {"scorer": "scorer", "score": "name", "reducer": "reducer"}
        return any(headline.get(key) not in (None, score.get(own)) for key, own in keys.items())

    stored: dict[str, Mapping[str, Any]] = {}
    for score in sorted(scores, key=differs):
        names = (f"{score.get('scorer')}.{score['name']}", score["name"], score.get("scorer"))
        if name := next((one for one in names if one in found), None):
            metrics = (score.get("metrics") or {}).items()
            first = sorted(metrics, key=lambda metric: metric[0] != headline.get("metric"))
            stored.setdefault(name, dict(first))
    return stored


def _figure(metrics: Mapping[str, Any]) -> float | None:
    values = (one.get("value") for name, one in metrics.items() if name not in _SPREADS)
    return next((float(value) for value in values if isinstance(value, int | float)), None)
