"""Result rows for each family of metrics. A world gives the columns that its metrics read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from mfmeval.benchmarks.cater import CELLS, COMPOSITIONS, SIDE
from mfmeval.core.case import GROUP_SIZE, letters
from mfmeval.household.aspects import ASPECTS
from mfmeval.physics.metrics import CATEGORY_SCORE, SCORE
from mfmeval.physics.taxonomy import load_taxonomy

SCENARIOS = ["2_1", "2_2", "2_3", "2_4", *(f"3_{number}" for number in range(1, 10))]
BUDGET = 10


@dataclass(frozen=True)
class World:
    kind: str
    sides: Callable
    """From a `Latent` to each side's columns."""
    sizes: tuple[int, ...] | None = None
    """Of its groups, where the benchmark fixes them."""
    scale: int = 1
    """How many times the shape's number of groups it has."""
    names: tuple[str, ...] = ()
    """Its groups, where the benchmark fixes them."""


def _picked(marks, names):
    return [[names[index] for index in np.flatnonzero(row)] for row in marks]


def _records(**columns):
    """A dict for each row, without the figures that are NaN."""
    return [
        {name: value for name, value in zip(columns, row, strict=True) if value == value}
        for row in zip(*(np.asarray(own).tolist() for own in columns.values()), strict=True)
    ]


def _yes_no(positive, belief):
    said = belief > 0.5
    return {
        "expected": np.where(positive, "yes", "no"),
        "answer": np.where(said, "yes", "no"),
        "confidence": np.maximum(belief, 1 - belief),
        "score": said == positive,
    }


def _aspects(latent):
    first = [ASPECTS.index(name) for name in ("type", "spatial", "relevant")]
    shares = np.ones(len(ASPECTS))
    shares[first] = 2 * latent.shape.rare
    aspects = latent.random.choice(len(ASPECTS), latent.count, p=shares / shares.sum())
    tags = _records(aspect=np.array(ASPECTS)[aspects])
    ease = np.linspace(0.4, -0.4, len(ASPECTS))[aspects]
    for margin in latent.margins():
        yield {"tags": tags, "expected": "yes", "score": margin + ease > 0}


def _options(latent):
    names = letters(5)
    offered = np.arange(5) < latent.random.integers(2, 6, (latent.count, 1))
    gold = latent.happens(latent.shape.rare, 5) & offered
    for margin in latent.margins(5, tasks=3):
        said = (gold == (margin > 0)) & offered
        either = (gold | said).sum(axis=1)
        overlap = np.where(either, (gold & said).sum(axis=1) / np.maximum(either, 1), 1.0)
        right = 1 - (gold != said).sum(axis=1) / offered.sum(axis=1)
        yield {
            "choices": _picked(offered, names),
            "expected": _picked(gold, names),
            "answer": _picked(said, names),
            "score": right == 1,
            "metrics": _records(overlap=overlap, per_option=right),
        }


def _plans(latent):
    for margin, detour in zip(latent.margins(), latent.margins(), strict=True):
        extra = np.floor(3 * latent.error(detour)) / 8
        figures = _records(
            plan_success=1.0 * (margin > 0),
            lenient_success=1.0 * (margin > -0.2),
            executable=1.0 * (margin > -0.5),
            goal_conditions=np.clip(np.floor(4 + 3 * margin), 0, 4) / 4,
            length_ratio=np.where(margin > 0, 1 + extra, np.nan),
            well_formed=1.0 * (margin > -0.8),
        )
        yield {"score": margin > 0, "metrics": figures, "reference": [{"goal": ""}] * latent.count}


def _trajectories(latent):
    for margin in latent.margins():
        yield {"score": margin > 0, "metrics": _records(mse=latent.error(margin))}


def _transformations(latent):
    expected = [[None] * steps for steps in latent.random.integers(1, 5, latent.count)]
    blank = [{}] * latent.count
    for margin in latent.margins():
        distance = np.where(margin > 0, 0, np.minimum(np.ceil(-2 * margin), 8))
        given = {"expected": expected, "context": blank, "reference": blank}
        yield {**given, "score": margin > 0, "metrics": _records(distance=distance)}


def _episodes(latent):
    noise, margins = latent.normal(), latent.margins()
    people = 0.4 * sum(margins) + 0.6 * noise
    chance, spread = latent.random.uniform(0, 0.1, latent.count), np.exp(0.4 * latent.normal() - 2)
    reference = _records(
        human_solved=ndtr(people),
        human_attempts=1 + BUDGET * ndtr(-people),
        chance_auccess=chance,
        chance=chance,
        human=0.5 + 0.5 * ndtr(people),
        sd=spread,
    )
    for margin in margins:
        attempt = np.minimum(np.ceil(BUDGET * np.exp(-2 * np.abs(margin))), BUDGET)
        figures = {
            "solved_at": np.where(margin > 0, attempt, np.nan),
            "invalid_actions": np.minimum(np.floor(latent.error(margin)), 10) / 10,
            "return": (margin > 0) - latent.error(margin),
        }
        yield {
            "score": margin > 0,
            "answer": "played",
            "metrics": _records(**figures),
            "context": [{"budget": BUDGET}] * latent.count,
            "reference": reference,
        }


def _pass_rates(latent):
    for columns, margin in zip(_episodes(latent), latent.margins(), strict=True):
        yield columns | {"score": ndtr(2 * (margin.round() if latent.shape.coarse else margin))}


def _clips(latent):
    names = load_taxonomy().ids
    faulty, gold = latent.happens(latent.shape.rare), np.zeros((latent.count, len(names)), bool)
    for chosen in (faulty, faulty & latent.happens(0.4)):
        gold[chosen, latent.random.integers(len(names), size=chosen.sum())] = True
    both = zip(latent.margins(), latent.margins(len(names), tasks=4), strict=True)
    for margin, by_category in both:
        belief, beliefs = latent.belief(faulty, margin), latent.belief(gold, by_category)
        said = (beliefs > 0.5) & (belief > 0.5)[:, None]
        scores = {CATEGORY_SCORE + name: own for name, own in zip(names, beliefs.T, strict=True)}
        flags = zip(_picked(said, names), (belief > 0.5).tolist(), strict=True)
        yield {
            "expected": [own or False for own in _picked(gold, names)],
            "answer": [own or flagged for own, flagged in flags],
            "score": margin > 0,
            "metrics": _records(**{SCORE: belief}, **scores),
        }


def _compositions(latent):
    names = letters(len(COMPOSITIONS))
    rates = latent.shape.rare * np.geomspace(0.6, 0.02, len(names))
    gold = latent.happens(rates, len(names))
    for margin in latent.margins(len(names)):
        said = np.where(gold, margin > 0, margin < -1.5)
        yield {"expected": _picked(gold, names), "answer": _picked(said, names), "score": 0.0}


def _cells(latent):
    names, gold = (
        np.array(letters(len(CELLS))),
        latent.random.integers(SIDE, size=(2, latent.count)),
    )
    turn = latent.random.choice([-1, 0, 1], (2, latent.count))
    for margin in latent.margins():
        moved = turn * np.where(margin > 0, 0, np.floor(latent.error(margin))).astype(int)
        said = np.clip(gold + moved, 0, SIDE - 1)
        expected, answer = (names[SIDE * y + x] for y, x in (gold, said))
        yield {"expected": expected, "answer": answer, "score": expected == answer}


def _quadruplets(latent):
    possible = np.arange(latent.count) % 4 < 2
    for margin in latent.margins():
        yield _yes_no(possible, latent.belief(possible, margin))


def _contacts(latent):
    touch, margins = latent.happens(latent.shape.rare), latent.margins()
    right = ndtr(0.4 * sum(margins) + 0.7 * latent.normal())
    yes = latent.random.binomial(20, np.where(touch, right, 1 - right))
    reference = _records(yes=yes, of=np.full(latent.count, 20))
    for margin in margins:
        yield _yes_no(touch, latent.belief(touch, margin)) | {"reference": reference}


def _questions(latent):
    for margin in latent.margins():
        yield {"expected": "yes", "score": margin > 0}


def _grades(latent):
    for margin in latent.margins():
        yield {"expected": "yes", "score": np.clip(np.floor(4 + 2 * margin), 0, 4) / 4}


def _parts(latent):
    """Five types in three tasks. A group's cases share a type, and the first type may be rare."""
    shares = np.array([2 * latent.shape.rare, 1, 1, 2, 3])
    types = latent.random.choice(5, latent.groups[-1] + 1, p=shares / shares.sum())[latent.groups]
    tags = _records(type=types, task=np.minimum(types, 2))
    reference = _records(**{GROUP_SIZE: np.bincount(latent.groups)[latent.groups]})
    for margin in latent.margins():
        score = margin + np.linspace(0.4, -0.4, 5)[types] > 0
        yield {"tags": tags, "reference": reference, "expected": "yes", "score": score}


def _ratings(latent):
    quality = latent.normal() - ndtri(latent.shape.rare)
    gold, signs = _rating(quality), latent.random.choice([-1, 1], latent.count)
    for margin in latent.margins():
        given = _rating(quality + signs * latent.error(margin))
        yield {"expected": gold, "answer": given, "score": gold == given}


def _rating(quality):
    return np.clip(np.rint(3 + quality), 1, 5)


PARTS = World("yes_no", _parts, scale=2)
RATINGS = World("rating", _ratings)
QUESTIONS = World("open", _questions)
GRADES = World("open", _grades)
OPTIONS = World("multi_choice", _options)
ASPECT_QUESTIONS = World("yes_no", _aspects, scale=3)
PLANS = World("plan", _plans)
TRAJECTORIES = World("trajectory", _trajectories)
TRANSFORMATIONS = World("transformation", _transformations)
EPISODES = World("episode", _episodes)
PASS_RATES = World("episode", _pass_rates, sizes=(1,), names=tuple(SCENARIOS))
CLIPS = World("violation", _clips)
ACTIONS = World("multi_choice", _compositions, sizes=(1,))
SNITCHES = World("single_choice", _cells)
QUADRUPLETS = World("yes_no", _quadruplets, sizes=(4,))
CONTACTS = World("yes_no", _contacts)
