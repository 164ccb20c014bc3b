"""Writes a run, or a comparison, in the format asked for."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from mfmeval.analysis.contrasts import Comparison
from mfmeval.analysis.metrics import benchmark_of
from mfmeval.core.errors import InputError, log, unknown
from mfmeval.core.hashing import digest
from mfmeval.core.results import INCOMPLETE, LARGE_COLUMNS
from mfmeval.files.paths import user_path
from mfmeval.plots.drawing import Drawing
from mfmeval.plots.render import save
from mfmeval.report import figures, markup, papers, rows
from mfmeval.report.page import Report, build_report, slug, to_html
from mfmeval.report.suffixes import check_suffix
from mfmeval.store.run_store import FILE_NAME, RunStore, open_run

REPORT_FILE = "report.html"


def write_report(report: Report, path: Path) -> None:
    write_page(to_html(report), path)


def write_page(html: str, path: Path) -> None:
    with _replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")


def _plots(store: RunStore, folder: Path) -> None:
    sections = build_report(store).sections
    drawn = [(name, figure) for name, section in sections.items() for figure in section.figures]
    if not drawn:
        raise InputError(f"{store.path} holds no results yet.")
    _save_plots(drawn, folder)


def _save_plots(drawn: Sequence[tuple[str, Drawing]], folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. --out names the folder for the plots.")
    folder.mkdir(parents=True, exist_ok=True)
    names: set[str] = set()
    for section, figure in drawn:
        if (name := slug(f"{section} {figure.title}")) in names:
            name += f"-{len(names)}"
        names.add(name)
        for suffix in (".svg", ".png", ".pdf"):
            save(figure, folder / f"{name}{suffix}")


def _whole(write: Callable[[RunStore, Path], None], store: RunStore, path: Path) -> None:
    with _replacing(path) as draft:
        write(store, draft)


def _sheet(store: RunStore, path: Path) -> None:
    from mfmeval.auditing.sheet import write_sheet

    write_sheet(store, _unused(path))


def _labels(store: RunStore, path: Path) -> None:
    from mfmeval.auditing.stored_labels import write_labels

    if path.suffix.lower() not in ("", ".csv", ".tsv"):
        raise InputError(f"labels are written as .csv or .tsv, and not as {path.suffix}.")
    write_labels(store, _unused(path))


def _unused(path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} exists, and may hold ratings. Move it, or choose another --out.")
    return path


def _submission(store: RunStore, folder: Path) -> None:
    """One variant's file goes into the folder; several variants get a folder each."""
    benchmark = benchmark_of(store.info)
    if benchmark is None or benchmark.submission is None:
        raise InputError(f"{store.info.suite} is not a benchmark that takes submissions.")
    results = store.results(LARGE_COLUMNS)
    results = results[results["repeat"] == 0]
    if missing := int(results["status"].isin(INCOMPLETE).sum()):
        raise InputError(f"{missing:,} rows of the run are incomplete. Run it again first.")
    variants = results.groupby("variant", sort=False)
    total = store.commands()[-1].get("suite_cases", 0)
    for name, own in variants:
        if len(own) < total:
            log.warning("Warning: %s has answered only %d of %d cases.", name, len(own), total)
        subfolder = re.sub(r"[^\w.=-]+", "-", str(name))[:100] + f"-{digest(name)[:6]}"
        place = folder / subfolder if len(variants) > 1 else folder
        place.mkdir(parents=True, exist_ok=True)
        benchmark.submission(own.reset_index(drop=True), place)


_TEXTS: dict[str, Callable[[RunStore, TextIO], None]] = {
    "jsonl": rows.write_jsonl,
    "csv": rows.write_csv,
    "tsv": partial(rows.write_csv, dialect="excel-tab"),
    "markdown": lambda store, out: out.writelines(markup.to_markdown(build_report(store))),
    "latex": lambda store, out: out.writelines(markup.to_latex(build_report(store))),
}
_FILES: dict[str, tuple[Callable[[RunStore, Path], object], str]] = {
    "html": (lambda store, path: write_report(build_report(store), path), REPORT_FILE),
    "plots": (_plots, "plots"),
    "parquet": (partial(_whole, rows.write_parquet), "results.parquet"),
    "xlsx": (partial(_whole, rows.write_workbook), "results.xlsx"),
    "sheet": (_sheet, "labels.csv"),
    "labels": (_labels, "ratings.csv"),
    "submission": (_submission, "submission"),
}


def export(
    run: str | os.PathLike[str] | Comparison,
    format: str,
    out: str | os.PathLike[str] | None = None,
) -> Path | None:
    """Write a run, or what `compare` returned, to `out`, and return that path.

    With no `out`, a text format goes to standard output, and any other into the run's folder.
    """
    if isinstance(run, Comparison):
        return _export_comparison(run, format, out)
    if format not in _TEXTS | _FILES:
        raise InputError(unknown("format", format, _TEXTS | _FILES))
    path = _destination(out, format)
    with open_run(run) as store:
        if format in _FILES:
            write, name = _FILES[format]
            write(store, path := path or store.path / name)
        else:
            _write_text(partial(_TEXTS[format], store), path)
    return path


def check_comparison_format(format: str, out: object) -> None:
    if format not in (*papers.WRITERS, "plots"):
        raise InputError(unknown("format", format, (*papers.WRITERS, "plots")))
    if format == "plots" and out is None:
        raise InputError("a comparison's plots need --out, to name their folder.")


def _export_comparison(
    found: Comparison, format: str, out: str | os.PathLike[str] | None
) -> Path | None:
    check_comparison_format(format, out)
    if (path := _destination(out, format)) and format == "plots":
        drawn = [figures.of_averages(one, found.rankings) for one in found.rankings]
        drawn += figures.of_comparison(found, None)
        _save_plots([("", figure) for figure in drawn], path)
    else:
        _write_text(partial(papers.WRITERS[format], found), path)
    return path


def _destination(out: str | os.PathLike[str] | None, format: str) -> Path | None:
    if out is None:
        return None
    if (path := user_path(out)).name == FILE_NAME:
        raise InputError(f"{path} is the name of a run's store. Choose another --out.")
    check_suffix(path, format)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_text(write: Callable[[TextIO], None], path: Path | None) -> None:
    if path is None:
        write(sys.stdout)
        return
    with _replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write(file)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the path's place only once it is whole."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. --out names the file to write.")
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
        yield path
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
