"""The paper's caption rounds, for any method that says how well a clip fits a caption."""

from dataclasses import replace

from mfmeval.core.errors import InputError, unknown
from mfmeval.core.strategy import Attempt
from mfmeval.physics.base_strategy import Dialogue, ViolationStrategy, scored
from mfmeval.physics.metrics import SCORE
from mfmeval.physics.taxonomy import Category, taxonomy_of
from mfmeval.prompting.strategy import together

ROUNDS = ("general", "specific", "contextual")


class RoundStrategy(ViolationStrategy):
    """Without a `round`, it is the method's own test of physics."""

    def __init__(self, round: str = "") -> None:
        if round and round not in ROUNDS:
            raise InputError(unknown("round", round, ROUNDS))
        self._round = round
        if round:
            self.templates = tuple(dict.fromkeys((*self.templates, "describe", "caption", "claim")))

    async def own_test(self, dialogue: Dialogue) -> Attempt:
        raise NotImplementedError

    async def misfit(self, dialogue: Dialogue, scene: str, category: Category | None) -> Attempt:
        """How badly the clip fits the claim that it obeys a category's law, or every law."""
        raise NotImplementedError

    async def assess(self, dialogue: Dialogue) -> Attempt:
        if not self._round:
            return await self.own_test(dialogue)
        if self._round == "general":
            return await self.misfit(dialogue, "", None)
        scene = await dialogue.caption() if self._round == "contextual" else ""
        first, *others = taxonomy = taxonomy_of(dialogue.question.context)
        # One call goes ahead, so that the rest find the clip in the model's cache.
        found = [await self.misfit(dialogue, scene, first)]
        found += await together(self.misfit(dialogue, scene, category) for category in others)
        if unread := next((one for one in found if one.answer is None), None):
            return unread
        scores = dict(zip(taxonomy.ids, (one.details[SCORE] for one in found), strict=True))
        worst = max(found, key=lambda one: one.details[SCORE])
        whole = scored(worst.reply, worst.details[SCORE], scores)
        return replace(whole, details={**worst.details, **whole.details})


def claim(dialogue: Dialogue, scene: str, category: Category | None) -> str:
    return dialogue.request("claim", scene=scene, category=category, media=()).text.strip()
