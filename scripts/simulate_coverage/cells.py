"""Which metrics the product ships, and the world in which each is simulated."""

from dataclasses import dataclass

from mfmeval.analysis.metrics import SCORE, metrics_for
from mfmeval.core import registry
from mfmeval.core.metric import Metric
from mfmeval.household.aspects import ASPECTS
from mfmeval.physics.taxonomy import load_taxonomy
from mfmeval.scoring.metric_spec import CORRELATIONS
from mfmeval.scoring.suite_metrics import build_metrics
from mfmeval.store.records import RunInfo
from scripts.simulate_coverage import worlds
from scripts.simulate_coverage.worlds import World


@dataclass(frozen=True)
class Subject:
    """A metric, or several that differ only in the part that they are about and so take turns."""

    name: str
    world: World
    members: tuple[str, ...]
    """Keys of `shipped`."""
    is_total: bool = False
    """Whether its value grows with the number of cases."""


SUITE_METRICS = {
    "average_over": {"average_over": ["task", "type"]},
    "all_right": {"all_right": True},
    "all_right, average_over": {"all_right": True, "average_over": "task"},
    **{name: {"correlation": name} for name in CORRELATIONS},
}
"""The forms that a suite's own metric can take, apart from a plain mean."""


def shipped() -> dict[str, Metric]:
    """Every registered metric, as OWNER/NAME."""
    found = {SCORE: metrics_for(RunInfo(suite="any"), [])[SCORE]}
    found |= {f"suite/{metric.name}": metric for metric in build_metrics(SUITE_METRICS)}
    owners = [(kind, registry.checker_for(kind)) for kind in registry.names("checkers")]
    owners += [(name, registry.load("suites", name)) for name in registry.names("suites")]
    return found | {f"{name}/{m.name}": m for name, owner in owners for m in owner.metrics}


def _each(world, owner, names, **settings):
    return [Subject(name, world, (f"{owner}/{name}",), **settings) for name in names.split()]


def _family(name, world, pattern, parts):
    return Subject(name, world, tuple(map(pattern.format, parts)))


SUBJECTS = (
    Subject("score, pass or fail", worlds.QUESTIONS, (SCORE,)),
    Subject("score, five grades", worlds.GRADES, (SCORE,)),
    *_each(worlds.OPTIONS, "multi_choice", "overlap per_option"),
    _family(
        "per_option, pooled", worlds.OPTIONS, "{}/per_option", ("clevrer", "comphy", "cripp-vqa")
    ),
    _family("an aspect of MFE-ETP", worlds.ASPECT_QUESTIONS, "mfe-etp/{}", ASPECTS),
    *_each(worlds.ASPECT_QUESTIONS, "mfe-etp", "OU.Agg STP.Agg TU.Agg EQA.Agg"),
    *_each(worlds.PLANS, "plan", "plan_success lenient_success executable well_formed"),
    *_each(worlds.PLANS, "plan", "goal_conditions length_ratio"),
    *_each(worlds.TRAJECTORIES, "trajectory", "mse"),
    *_each(worlds.TRANSFORMATIONS, "transformation", "loose_accuracy distance relative_distance"),
    *_each(worlds.EPISODES, "episode", "invalid_actions return"),
    *_each(worlds.EPISODES, "phyre", "auccess"),
    *_each(worlds.EPISODES, "virtual-tools", "attempts human_r_attempts human_r_solved"),
    *_each(worlds.PASS_RATES, "phy-q", "phy_q"),
    *_each(worlds.ACTIONS, "cater", "map"),
    *_each(worlds.SNITCHES, "cater", "grid_distance"),
    *_each(worlds.QUADRUPLETS, "intphys", "absolute_error relative_error ties"),
    *_each(worlds.CONTACTS, "physion", "human_r human_kappa people_kappa people_accuracy"),
    *_each(worlds.CLIPS, "violation", "physical_score vd_paired_accuracy vd_brier"),
    *_each(worlds.CLIPS, "violation", "vd_tp vd_fp vd_tn vd_fn", is_total=True),
    *(
        Subject(f"{task}_{name}", worlds.CLIPS, (f"violation/{task}_{name}",))
        for task in ("vd", "vi")
        for name in ("accuracy", "precision", "recall", "f1", "auc", "pearson", "spearman")
    ),
    *(
        _family(f"{name}:COUNT", worlds.CLIPS, f"violation/{name}:{{}}", ("single", "multiple"))
        for name in ("vd_recall", "vd_auc", "vi_f1")
    ),
    _family("vi_f1:CATEGORY", worlds.CLIPS, "violation/vi_f1:{}", load_taxonomy().ids),
    *(
        Subject(
            f"a suite's {name}",
            worlds.RATINGS if "correlation" in spec else worlds.PARTS,
            (f"suite/{name}",),
        )
        for name, spec in SUITE_METRICS.items()
    ),
)


def without_cell() -> list[str]:
    """The registered metrics that the simulation does not draw."""
    return sorted(set(shipped()) - {member for one in SUBJECTS for member in one.members})
