"""Language-Table: push coloured blocks with a robot arm, as an instruction says."""

from pathlib import Path

from mfmeval.benchmarks import catalogue
from mfmeval.benchmarks.episode import drawn_cases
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
    "budget": 200,
    "action": [{"name": name, "low": -0.1, "high": 0.1} for name in ("dx", "dy")],
    "target": 100,  # the only reward, given on success
    "show": ["instruction", "effector_translation"],
}


def load(path: Path, episodes: int = 50) -> Suite:
    """The simulator draws the scenes, so nothing is read from `path`."""
    cases = [
        case
        for family in _FAMILIES
        for case in drawn_cases(
            family, "Follow the instruction.", _RULES | {"options": {"family": family}}, episodes
        )
    ]
    return Suite(name="language-table", cases=cases, prompt="play", section="task")


BENCHMARK = Benchmark(
    title="Language-Table: push blocks as an instruction says",
    load=load,
    download=DOWNLOAD,
    published=(Published("Lynch et al. 2022", "score", 0.93, "short horizon; maybe a real robot"),),
    facts=catalogue.facts(
        groups=["interactive", "world model", "language"],
        concepts=["collision"],
        variables=["global", "immediate"],
        scene="3D simplistic",
        licence="Apache-2.0",
        verified="not at all",
        evidence="Actions, observations and limits follow the authors' code. Their simulator was "
        "never run.",
    ),
)
