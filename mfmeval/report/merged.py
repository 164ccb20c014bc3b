"""Merges runs, and gives the result with its gaps and conflicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from mfmeval.core.errors import log
from mfmeval.engine.argument_types import check_types
from mfmeval.engine.merging import MergedRun, merge_runs
from mfmeval.engine.options import Place
from mfmeval.engine.work import RunStats
from mfmeval.files.paths import user_path
from mfmeval.report.export import REPORT_FILE
from mfmeval.report.run import Run, conclude
from mfmeval.report.study import Study, study_report
from mfmeval.store.run_store import open_run


@dataclass(frozen=True)
class Merged(Study):
    """A run or a study, as the inputs were. Wherever its folder is asked for, this will do."""

    gaps: Sequence[str]
    conflicts: Sequence[str]
    """Those that were settled, each with the way in which it was."""

    @property
    def complete(self) -> bool:
        """False if a shard is missing, or a row is `error` or `unjudged`."""
        return super().complete and all(run.summary.variants for run in self.runs.values())


def merge(*runs: Place, out: Place) -> Merged:
    """Join runs, or studies' folders, as `mfmeval merge` does. They are left as they are.

    A conflict that cannot be settled raises `InputError`, before anything is written.
    """
    check_types({"out": Place}, {"out": out})
    folder = user_path(out)
    merged = merge_runs(runs, folder)
    is_study = merged[0].path != folder
    gaps, conflicts = [], []
    for one in merged:
        where = f"{one.path.name}: " if is_study else ""
        gaps += [where + gap for gap in one.gaps]
        conflicts += [where + conflict for conflict in one.conflicts]
    for kind, texts in (("Conflict", conflicts), ("Gap", gaps)):
        for text in texts:
            log.warning("%s: %s", kind, text)
    done = list(map(_concluded, merged))
    report = study_report(folder, done) if is_study else folder / REPORT_FILE
    return Merged(folder, {run.path.name: run for run in done}, report, None, gaps, conflicts)


def _concluded(merged: MergedRun) -> Run:
    with open_run(merged.path) as store:
        rows = store.results(columns=("result_id", "case_id"))
        cost, _ = store.costs()
    ids, size = rows["result_id"].tolist(), rows["case_id"].nunique()
    return conclude(
        RunStats(
            path=merged.path,
            result_ids=ids,
            total_cost=cost,
            cases=size,
            selected=size,
            suite_cases=size,
        )
    )
