"""The protocols of the PhysiXFails study, as strategies that run on any model.

A prompt that names a law is sent for every category, so none of them depends on a clip's label.
"""

from dataclasses import replace

from mfmeval.core.request import Message
from mfmeval.core.strategy import Attempt
from mfmeval.physics.base_strategy import Dialogue, ViolationStrategy, scored
from mfmeval.physics.rounds import RoundStrategy, claim
from mfmeval.physics.taxonomy import Category, taxonomy_of
from mfmeval.prompting.strategy import together

NATURALNESS = (
    "Natural: nothing is wrong",
    "Slightly off: a tiny or momentary fault that is easy to miss",
    "Off: a visible fault, but the scene still makes sense",
    "Badly off: a large or lasting fault that defies physics",
    "Unreal from start to end",
)
ASPECTS = (
    "visual_quality",
    "temporal_consistency",
    "dynamic_degree",
    "text_alignment",
    "factual_consistency",
)


class _Captions(RoundStrategy):
    async def misfit(self, dialogue: Dialogue, scene: str, category: Category | None) -> Attempt:
        true, reply = await dialogue.p_yes("caption", category=category, caption=scene)
        return scored(reply, 1 - true)


class CaptionGeneral(_Captions):
    """Physics: is a caption true which says that the clip obeys every law?"""

    def __init__(self) -> None:
        self._round, self.templates = "general", ("caption",)


class CaptionSpecific(_Captions):
    """Physics: for each category, is a caption true which says that the clip obeys that law?"""

    def __init__(self) -> None:
        self._round, self.templates = "specific", ("caption",)


class CaptionContextual(_Captions):
    """Physics: like caption-specific, with a description of the scene in each caption."""

    def __init__(self) -> None:
        self._round, self.templates = "contextual", ("describe", "caption")


class CustomRules(ViolationStrategy):
    """Physics: the model gets the categories and their definitions, and gives a verdict."""

    templates = ("verdict",)
    worked = False

    async def assess(self, dialogue: Dialogue) -> Attempt:
        categories = taxonomy_of(dialogue.question.context).categories
        request = dialogue.request("verdict", categories=categories, worked=self.worked)
        reply = await dialogue.ask(request)
        return Attempt(reply, dialogue.question.read(reply))


class CustomFewShot(CustomRules):
    """Physics: like custom-rules, with written examples of faulty and normal scenes."""

    worked = True


class CustomFreeform(ViolationStrategy):
    """Physics: the model works out its own rules, and then sorts its findings into categories."""

    templates = ("freeform", "verdict")

    async def assess(self, dialogue: Dialogue) -> Attempt:
        opening, rules = dialogue.request("freeform"), await dialogue.free_text("freeform")
        categories = taxonomy_of(dialogue.question.context).categories
        closing = dialogue.request("verdict", categories=categories, worked=False, media=())
        messages = (*opening.messages, Message("assistant", (rules,)), *closing.messages)
        reply = await dialogue.ask(replace(closing, messages=messages))
        return Attempt(reply, dialogue.question.read(reply), details={"rules": rules})


class DevilStyle(ViolationStrategy):
    """Physics: one of five grades of naturalness, after DEVIL."""

    templates = ("devil",)

    async def assess(self, dialogue: Dialogue) -> Attempt:
        position, reply = await dialogue.grade("devil", NATURALNESS)
        return scored(reply, position / (len(NATURALNESS) - 1), grade=NATURALNESS[position])


class VideoPhyStyle(_Captions):
    """Physics: the probability of a yes to "could this happen?", after VideoPhy."""

    templates = ("videophy",)

    async def own_test(self, dialogue: Dialogue) -> Attempt:
        possible, reply = await dialogue.p_yes("videophy")
        return scored(reply, 1 - possible)


class VideoScoreStyle(RoundStrategy):
    """Physics: five aspects rated 1 to 4, after VideoScore; factual consistency decides."""

    templates = ("videoscore",)

    async def misfit(self, dialogue: Dialogue, scene: str, category: Category | None) -> Attempt:
        caption = claim(dialogue, scene, category)
        fit, reply = await dialogue.rating(
            "videoscore", 4, aspect="text_alignment", caption=caption
        )
        return Attempt(reply) if fit is None else scored(reply, (4 - fit) / 3)

    async def own_test(self, dialogue: Dialogue) -> Attempt:
        caption = dialogue.question.context.get("caption")
        factual, reply = await dialogue.rating("videoscore", 4, aspect=ASPECTS[-1], caption=caption)
        if factual is None:
            return Attempt(reply)
        others = await together(
            dialogue.rating("videoscore", 4, aspect=aspect, caption=caption)
            for aspect in ASPECTS[:-1]
        )
        ratings = [*(rating for rating, _ in others), factual]
        return scored(reply, (4 - factual) / 3, aspects=dict(zip(ASPECTS, ratings, strict=True)))
