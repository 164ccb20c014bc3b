"""The vocabulary that describes a physical-reasoning benchmark, for `list` and `profile`.

It is that of tables 1, 2 and 4 of the survey "Benchmarks for Physical Reasoning AI". A benchmark's
concepts and reasoning types apply to all of its cases, unless a case narrows them with a
`concept` or `reasoning` tag, which joins several by commas.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from mfmeval.core.suite import Published

Group = Literal["interactive", "concept recognition", "world model", "language"]
Concept = Literal[
    "collision",
    "falling",
    "containment",
    "stacking",
    "occlusion",
    "lifting",
    "attraction",
    "draping",
]
Variable = Literal["global", "immediate", "temporal", "relational"]
Reasoning = Literal["descriptive", "predictive", "explanatory", "counterfactual"]
Verified = Literal["on released files", "on files built from the authors' schema", "not at all"]

GROUPS = "capability groups"
CONCEPTS = "concepts"
REASONING = "reasoning types"

NO_LICENCE = "none stated"


def facts(
    *,
    groups: Sequence[Group],
    concepts: Sequence[Concept],
    variables: Sequence[Variable],
    reasoning: Sequence[Reasoning] = (),
    scene: Literal["2D simplistic", "2D realistic", "3D simplistic", "3D realistic"],
    licence: str,
    verified: Verified,
    evidence: str,
) -> dict[str, str | list[str]]:
    """A `Benchmark.facts`. `evidence` says what the loader was checked against, and what not."""
    return {
        GROUPS: list(groups),
        CONCEPTS: list(concepts),
        "variable types": list(variables),
        REASONING: list(reasoning),
        "scene": scene,
        "licence": licence,
        "verified": verified,
        "evidence": evidence,
    }


def by_section(
    metric: str, sections: Iterable[str], figures: Mapping[str, Sequence[float]]
) -> tuple[Published, ...]:
    """A paper's table, in which each system has one figure for each section."""
    names = list(sections)
    return tuple(
        Published(system, metric, value, section)
        for system, values in figures.items()
        for section, value in zip(names, values, strict=True)
    )
