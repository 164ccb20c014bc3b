"""Who gave a run's automatic scores: each judge by each of its rubrics, and the rules."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mfmeval.core.metric import Floats
from mfmeval.stats.labelled import Mask
from mfmeval.store.records import is_superseded, rubric_family
from mfmeval.store.run_store import RunStore

FINAL_SCORE = "final score"
RULE = "rule:"


def verdicts(store: RunStore, rows: pd.DataFrame) -> pd.DataFrame:
    """Those on the rows' replies, the `current` ones first and then the others, newest first.

    `name` is the judge's, with the rubric's if it graded a reply by several.
    """
    found = store.verdicts()
    found = found[found["item"].isin(rows["item"])]
    regraded = found["judge"].isin(found["judge"][found.duplicated(["judge", "item"])])
    names = found["judge"].mask(regraded, found["judge"] + " (" + found["rubric"] + ")")
    in_use = set(zip(rows["judge"], rows["rubric"], strict=True)) - {(None, None)}
    rubrics, places = {rubric for _, rubric in in_use}, {}
    keys = list(zip(found["judge"], found["rubric"], strict=True))
    for place, way in enumerate(dict.fromkeys(keys)):
        is_old = is_superseded(way[0]) or is_superseded(way[1])
        is_current = way in in_use or not (is_old or (rubrics and way[1] not in rubrics))
        places[way] = (not is_current, way not in in_use, is_old, place if is_current else -place)
    order = {way: rank for rank, way in enumerate(sorted(places, key=places.__getitem__))}
    found = found.assign(name=names, current=np.array([not places[x][0] for x in keys], bool))
    return found.iloc[np.argsort([order[key] for key in keys], kind="stable")]


def scores(items: pd.DataFrame, given: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    for name, own in given.groupby("name", sort=False):
        yield str(name), own.set_index("item")["value"].reindex(items["item"]).to_numpy(float)
    for kind in items["kind"].unique():
        own_scores = items["rule_score"].where(items["kind"] == kind)
        if own_scores.notna().any():
            yield f"{RULE}{kind}", own_scores.to_numpy(float)
    scorers = items["judge"].fillna(items["kind"])[items["score"].notna()]
    if scorers.nunique() > 1:
        yield FINAL_SCORE, items["score"].to_numpy(float)


def is_judge(name: str) -> bool:
    return name != FINAL_SCORE and not name.startswith(RULE)


def bare_model(name: str) -> str:
    """`openai:org/Model,temperature=0` is `model`, whoever serves it."""
    return re.split("[:/]", name.partition(",")[0])[-1].casefold()


def own_replies(
    store: RunStore, rows: pd.DataFrame, items: "pd.Index[str]", given: pd.DataFrame
) -> dict[str, Mask]:
    """For each judge, the items that its own model wrote."""
    known = {
        model.name: {
            bare_model(model.name),
            bare_model(str(model.settings.get("spec", model.name))),
        }
        for model in store.by_identity("models").values()
    }
    found = {}
    for name, judge in given[["name", "judge"]].drop_duplicates().itertuples(index=False):
        same = [model for model in rows["model"].unique() if known[model] & known[judge]]
        found[name] = np.asarray(items.isin(rows["item"][rows["model"].isin(same)]))
    return found


def other_rubrics(store: RunStore, labels: pd.DataFrame, given: pd.DataFrame) -> Iterator[str]:
    """A warning, if the current judges graded by other criteria or on another scale."""

    def family(name: str, scale: "list[float]") -> str:
        return f"{rubric_family(name)} {list(map(float, scale))}"

    families = {x.name: family(x.name, x.settings["scale"]) for x in store.rubrics()}
    own = labels.assign(family=list(map(family, labels["rubric"], labels["scale"])))
    both = own.merge(given[given["current"]], on="item")
    same = (both["family"] == both["rubric_y"].map(families)).groupby(both["item"]).any()
    if unlike := int((~same).sum()):
        yield f"On {unlike:,} of the items, the humans had another rubric than the judges."
