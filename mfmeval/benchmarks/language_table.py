"""Language-Table: push coloured blocks with a robot arm, as an instruction says."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.episode import drawn_cases
from mfmeval.benchmarks.games.rules import check_budget
from mfmeval.core.errors import InputError
from mfmeval.core.registry import require
from mfmeval.core.suite import Benchmark, Published, Suite

DOWNLOAD = "https://github.com/google-research/language-table"

_FAMILIES = (
    "blocktoblock",
    "blocktoabsolutelocation",
    "blocktoblockrelativelocation",
    "blocktorelativelocation",
    "separate",
)
_RULES = {
    "game": "language-table",
    "action": [{"name": name, "low": -0.1, "high": 0.1} for name in ("dx", "dy")],
    "target": 100,  # the only reward, given on success
    "show": ["instruction", "effector_translation"],
}
_SIMULATOR = "language_table/environments/language_table.py"
_checkouts: list[Path] = []
"""Those that the user has named. Their code is run, so a case must never name one."""


def simulator() -> Callable[[], Any]:
    """Makes an environment from the checkout that was named last."""
    if not _checkouts:
        raise InputError(
            f"to play, name a clone of {DOWNLOAD} as language-table:CHECKOUT. Or name an "
            "environment of yours with -p play,env=ID, or give recorded episodes to mfmeval score."
        )
    require("language-table", "absl", "gymnasium", "pybullet")
    from mfmeval.benchmarks.games.table_simulator import TableSimulator

    return partial(TableSimulator, str(_checkouts[-1]))


def load(path: Path, episodes: int = 50, steps: int = 200) -> Suite:
    """The simulator draws the scenes, so `path` matters only when episodes are played in it."""
    roots = (path, path.parent, path / "language-table")
    _checkouts.extend([root for root in roots if (root / _SIMULATOR).is_file()][:1])
    rules = _RULES | {"budget": check_budget(steps, "steps")}
    cases = [
        case
        for family in _FAMILIES
        for case in drawn_cases(
            family, "Follow the instruction.", rules | {"options": {"family": family}}, episodes
        )
    ]
    return Suite(name="language-table", cases=cases, prompt="play", section="task")


BENCHMARK = Benchmark(
    title="Language-Table: push blocks as an instruction says",
    load=load,
    download=DOWNLOAD,
    published=(
        Published("Lynch et al. 2022", "score", 0.93, "short horizon, as the survey gives it"),
    ),
    facts=catalogue.facts(
        groups=["interactive", "world model", "language"],
        concepts=["collision"],
        variables=["global", "immediate"],
        scene="3D simplistic",
        licence="Apache-2.0",
        verified="on released files",
        evidence="SmolVLM and the authors' scripted policy have played it in their simulator.",
    ),
)
