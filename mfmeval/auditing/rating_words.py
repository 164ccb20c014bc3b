"""Words that raters use in place of numbers: yes and no, and the steps of customary scales."""

from collections.abc import Collection

TRUTH = dict.fromkeys(("yes", "y", "true", "pass", "correct", "right"), 1.0)
TRUTH |= dict.fromkeys(("no", "n", "false", "fail", "incorrect", "wrong"), 0.0)

_MIDDLE = "neutral|neither|undecided|unsure|not sure"
_FAIR = "fair|average|ok|okay|neutral|acceptable|adequate|medium|mediocre"
_LADDERS = (
    "low < medium|moderate|middle|mid|average|neutral < high",
    "very low < low < medium|moderate|middle|mid|average|neutral < high < very high",
    "none < very low < low < medium|moderate < high < very high",
    f"bad|poor < {_FAIR} < good < excellent|great|perfect",
    f"bad|poor < {_FAIR} < good < very good < excellent|great|perfect",
    f"very bad|very poor|terrible|awful < bad|poor < {_FAIR} < good < very good|excellent|great",
    f"very bad|very poor|terrible|awful < bad|poor < {_FAIR} < good < very good < excellent",
    f"bad < poor < {_FAIR} < good < excellent",
    "never < rarely|seldom < sometimes < often|usually < always",
    "none < minor|mild|slight < moderate < major|severe < critical",
    "not at all < slightly < moderately|somewhat < very < extremely|completely",
    f"much worse < worse < same|equal|tie|about the same|{_MIDDLE} < better < much better",
    "no|false|fail < partly|partially|partial|somewhat|maybe < yes|true|pass",
)
_POLES = (
    *(("disagree", "agree"), ("incorrect|wrong", "correct|right"), ("unlikely", "likely")),
    *(("implausible", "plausible"), ("dissatisfied|unsatisfied", "satisfied")),
    *(("unrealistic", "realistic"), ("negative", "positive"), ("irrelevant", "relevant")),
    *(("unhelpful", "helpful"), ("inaccurate", "accurate"), ("unsafe", "safe")),
)
_DEGREES = (
    ("strongly", "very", "completely", "fully", "totally", "highly"),
    ("",),
    ("mostly",),
    ("somewhat", "slightly", "partly", "partially"),
)


def steps_of(words: Collection[str]) -> dict[str, float]:
    """Each word's place, from 1 for the lowest, if they are all steps of one known scale."""
    for ladder in _LADDERS:
        steps = [step.split("|") for step in ladder.split(" < ")]
        places = {word: float(place) for place, own in enumerate(steps, 1) for word in own}
        if places.keys() >= set(words) and len(set(map(places.get, words))) == len(words):
            return {word: places[word] for word in words}
    for low, high in _POLES:
        places = _between(low.split("|"), high.split("|"))
        if places.keys() >= set(words):
            used = sorted({places[word] for word in words})
            return {word: used.index(places[word]) + 1.0 for word in words}
    return {}


def _between(low: list[str], high: list[str]) -> dict[str, float]:
    """Such as from "strongly disagree" to "strongly agree"."""
    middles = [*_MIDDLE.split("|"), "partial"]
    middles += [f"neither {a} nor {b}" for a, b in ((low[0], high[0]), (high[0], low[0]))]
    return dict.fromkeys(middles, 0.0) | {
        f"{degree} {word}".strip(): sign * (len(_DEGREES) - distance)
        for sign, pole in ((-1.0, low), (1.0, high))
        for distance, degrees in enumerate(_DEGREES)
        for degree in degrees
        for word in pole
    }
