"""Stores what a plan is about, before any of its rows is filled."""

import platform
from importlib.metadata import version

from mfmeval.core.results import UNREAD, same_content
from mfmeval.engine.plan import Plan
from mfmeval.store.writer import RunWriter
from mfmeval.text.json import to_plain

_LIBRARIES = ("mfmeval", "av", "pillow", "jinja2")
_STORED_APART = ("suite", "models", "prompts")
"""Options that are not stored as given, since a spec may hold a credential."""


def store_command(plan: Plan, store: RunWriter) -> None:
    suite = plan.suite
    options = {name: v for name, v in vars(plan.options).items() if name not in _STORED_APART}
    options["judges"] = [judge.name for judge in plan.judges]
    options["scorer"] = plan.scorer and plan.scorer.label
    options["study"] = plan.in_study
    if not isinstance(options["metric"], str):  # an object cannot be kept
        options["metric"] = None
    if plan.judges and options["rubric"] is None:  # the one that is kept, for raters to follow
        kept = (setup.rubric.spec for setup in plan.judge_setups.values() if setup.rubric)
        options["rubric"] = next(kept, None)
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    store.begin(
        plan.info,
        to_plain(options) | {"suite_cases": len(suite.cases), "versions": versions},
    )


def store_cases(plan: Plan, store: RunWriter) -> list[int]:
    """Store the cases' present versions. Returns the row number of each of `plan.cases`."""
    known = set(plan.folder.files)
    store.put_files(record for record in plan.library.records() if record not in known)
    contents = {one.case.id: one.content for one in plan.stored_cases}
    changed = {i: old for i, old in store.present_cases().items() if contents.get(i) != old[1]}
    store.complete_contents(
        (row, contents[i])
        for i, (row, content) in changed.items()
        if content.endswith(UNREAD) and same_content(content, contents.get(i, ""))
    )
    rows = store.put_cases(plan.stored_cases, retired=[row for row, _ in changed.values()])
    row_of = dict(zip(contents, rows, strict=True))
    return [row_of[one.case.id] for one in plan.cases]
