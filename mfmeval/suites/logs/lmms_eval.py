"""Reads lmms-eval's samples, with the model's name and the figures from its results file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from mfmeval.core.errors import InputError, log
from mfmeval.files.cells import cell_text, is_blank
from mfmeval.files.json import read_json
from mfmeval.files.sheets import fold
from mfmeval.suites.logs.log import ASKED, CHOICES, ERROR, NOT_A_REPLY, RawLog, Row

TOOL = "lmms-eval"

_SAMPLES = re.compile(r"(.*?)_?samples_(.+)\.jsonl?")
_NOT_METRICS = (
    *("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"),
    *("input", "input_media", "token_counts", "doc_hash", "prompt_hash", "target_hash"),
)
_SCORE_KEY = re.compile(r"score|acc|accuracy|(is_)?correct|exact_match|MRA:.*")
_IDS = ("id", "idx", "question_id", "index", "sample_id", "qid", "uid", "uuid")
_GOLD = ("answer", "ground_truth", "gt_answer")
_OPTIONS = ("options", "choices", "candidates")
_MODEL = re.compile(r"(?:\A|,)(?:pretrained|model|model_version)=([^,]+)")
_VSI_METRICS = {"overall": {"average_over": ["task", "question_type"]}}
_VSI_LEVEL = re.compile(r"(?<=object_rel_direction)_\w+")


def is_samples(columns: Sequence[str]) -> bool:
    return "doc_id" in columns and ("resps" in columns or "filtered_resps" in columns)


def is_document(document: Mapping[str, Any]) -> bool:
    """The form that releases up to 0.2 wrote: one JSON document for each task."""
    logs = document.get("logs")
    return isinstance(logs, list) and any(isinstance(o, dict) and is_samples(list(o)) for o in logs)


def is_results(document: Mapping[str, Any]) -> bool:
    return isinstance(document.get("results"), dict) and "configs" in document


def samples_of(path: Path, results: Mapping[str, Any]) -> list[Path]:
    """The samples files that belong to a results file."""
    stamp = path.name.removesuffix("results.json")
    names = {n for t in results["results"] for n in (f"{stamp}samples_{t}.jsonl", f"{t}.json")}
    if not (found := sorted(file for file in path.parent.iterdir() if file.name in names)):
        raise InputError(
            f"{path}: this holds {TOOL}'s totals, and no samples lie beside it. Name the file "
            f"*_samples_TASK.jsonl, which {TOOL} writes when it is given --log_samples."
        )
    return found


def read_samples(path: Path, records: Iterable[tuple[str, Row]]) -> RawLog:
    named = _SAMPLES.fullmatch(path.name)
    results = _results(path.with_name(f"{named[1]}_results.json")) if named else {}
    model = results.get("model_name") or _model(results.get("config") or {})
    return _read(path, list(records), named[2] if named else None, model, results)


def read_document(path: Path, document: Mapping[str, Any]) -> RawLog:
    records = [(f"{path}: doc_id {one['doc_id']}", one) for one in document["logs"]]
    task = (document.get("model_configs") or {}).get("task") or path.stem
    model = _model(document.get("args") or {})
    return _read(path, records, task, model, _results(path.with_name("results.json")))


def _results(path: Path) -> Mapping[str, Any]:
    found = read_json(path) if path.is_file() else None
    return found if isinstance(found, dict) and isinstance(found.get("results"), dict) else {}


def _model(arguments: Mapping[str, Any]) -> str | None:
    named = _MODEL.search(str(arguments.get("model_args")))
    return named[1] if named else arguments.get("model")


def _read(
    path: Path,
    records: Sequence[tuple[str, Row]],
    task: str | None,
    model: str | None,
    results: Mapping[str, Any],
) -> RawLog:
    rows = [(where, _row(sample)) for where, sample in records]
    # Some tasks have a metric for each category, which only that category's rows hold.
    counts = Counter(name for _, sample in records for name, _ in _scores(sample))
    scores = sorted(counts, key=lambda name: (-counts[name], "overall" not in name))
    is_vsi = any(name.startswith("vsibench") for name in scores)
    if is_vsi := is_vsi and all("question_type" in row for _, row in rows):
        for _, row in rows:
            row["task"] = _VSI_LEVEL.sub("", row["question_type"])
    _warn_if_short(path, len(rows), results.get("n-samples", {}).get(task, {}).get("effective"))
    higher = results.get("higher_is_better", {}).get(task) or {}
    fields = [row for _, row in rows]
    return RawLog(
        path=path,
        tool=TOOL,
        rows=rows,
        roles=dict.fromkeys(("model", "prompt", "repeat"))
        | {"case": _id_field(fields), "reply": "resps", "answer": _gold_field(fields)}
        | {"question": "question" if all(row.get("question") for row in fields) else "input"},
        scores=scores,
        headlines=dict(_headlines(results.get("results", {}).get(task) or {})),
        lower_is_better=[name for name in scores if higher.get(name) is False],
        model=PurePosixPath(model).name if model and model.startswith(("/", ".", "~")) else model,
        task=task,
        metrics=_VSI_METRICS if is_vsi else {},
        used=None,
    )


def _row(sample: Mapping[str, Any]) -> Row:
    """Recent releases leave `doc` out, but many tasks copy its fields into their metrics."""
    row: Row = {}
    for name, value in sample.items():
        if name not in _NOT_METRICS and isinstance(value, dict):
            row |= value | {f"{name}.{key}": member for key, member in value.items()}
    doc = sample.get("doc") or {}
    row |= doc if isinstance(doc, dict) else {"question": doc}
    given = _first(sample.get("input") or sample.get("arguments"))
    prompt = given if isinstance(given, str) else None
    reply = _only(sample.get("resps", sample.get("filtered_resps")))
    if isinstance(reply, list):
        row[NOT_A_REPLY] = "hold likelihoods or several outputs, and not one reply"
    elif reply is None:
        row[ERROR] = "the log has no reply to this case."
    return row | {
        **dict(_scores(sample)),
        **{name: sample.get(name) for name in ("doc_id", "target", "input_media")},
        "input": prompt,
        "resps": reply,
        "filtered_resps": _only(sample.get("filtered_resps")),
        ASKED: prompt,
        CHOICES: next((row[key] for key in _OPTIONS if isinstance(row.get(key), list)), None),
    }


def _only(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _first(value: Any) -> Any:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _scores(sample: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The metrics that are a number, or a dict with just one member that is named as a score."""
    for name, value in sample.items():
        if isinstance(value, dict):
            inner = [member for key, member in value.items() if _SCORE_KEY.fullmatch(key)]
            value = inner[0] if len(inner) == 1 else None
        if name not in _NOT_METRICS and isinstance(value, int | float):
            yield name, value


def _id_field(rows: Sequence[Row]) -> str:
    """The benchmark's own id, if every row has one of its own. `doc_id` is only a row number."""
    count = len({cell_text(row["doc_id"]) for row in rows})
    spelled = {fold(name): name for name in rows[0]}
    for name in filter(None, map(spelled.get, map(fold, _IDS))):
        cells = [row.get(name) for row in rows]
        if not any(map(is_blank, cells)) and len(set(map(cell_text, cells))) == count:
            return name
    return "doc_id"


def _gold_field(rows: Sequence[Row]) -> str | None:
    """A task that names a field which its data lack gets that name as every row's target."""
    if not any(all(row["target"] == name for row in rows) for name in _GOLD):
        return "target"
    return next((name for name in _GOLD if name in rows[0]), None)


def _headlines(figures: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """Their keys are `METRIC,FILTER`."""
    for key, value in figures.items():
        figure = value.get("overall") if isinstance(value, dict) else value
        if isinstance(figure, int | float):
            yield key.rpartition(",")[0] or key, float(figure)


def _warn_if_short(path: Path, found: int, run: object) -> None:
    if isinstance(run, int) and found < run:
        log.warning(
            "Warning: %s holds %s samples, but its results file counts %s.",
            *(path, f"{found:,}", f"{run:,}"),
        )
