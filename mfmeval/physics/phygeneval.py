"""PhyGenEval's three stages on one model: a key moment, the order of events, and the whole."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.core.request import Visual
from mfmeval.core.strategy import COMBINED, Attempt
from mfmeval.physics.base_strategy import Dialogue, scored
from mfmeval.physics.rounds import RoundStrategy, claim
from mfmeval.physics.taxonomy import Category
from mfmeval.prompting.strategy import together

MAX_KEYFRAMES = 128
TOP_GRADE = 3
GRADES = (
    "Wholly unreal",
    "Clearly at odds with physics",
    "Mostly natural, with a small fault",
    "Natural throughout",
)


class PhyGenEvalStyle(RoundStrategy):
    """Physics: a key frame, the order of events and the whole clip, graded after PhyGenEval."""

    templates = ("describe", "probe", "frame", "order", "overall")

    def __init__(self, keyframes: int = 16, round: str = "") -> None:
        super().__init__(round)
        if not 2 <= keyframes <= MAX_KEYFRAMES:
            raise InputError(f"phygeneval-style: keyframes should be 2 to {MAX_KEYFRAMES}.")
        self._count = keyframes

    async def assess(self, dialogue: Dialogue) -> Attempt:
        if len(dialogue.question.media) != 1 or not dialogue.question.media[0].is_video:
            raise InputError("phygeneval-style needs exactly one clip for each case.")
        return await super().assess(dialogue)

    async def own_test(self, dialogue: Dialogue) -> Attempt:
        return await self._stages(dialogue, await dialogue.caption())

    async def misfit(self, dialogue: Dialogue, scene: str, category: Category | None) -> Attempt:
        return await self._stages(dialogue, claim(dialogue, scene, category))

    async def _stages(self, dialogue: Dialogue, caption: str) -> Attempt:
        parts = ("moment", "expected", "opposite")
        written = await together(
            dialogue.free_text("probe", caption=caption, part=part, media=()) for part in parts
        )
        probes = dict(zip(parts, written, strict=True))
        key = await self._retrieve(dialogue, probes["moment"])
        phenomenon = await self._phenomenon(dialogue, key, probes)
        order = await self._order(dialogue, key, probes)
        overall, reply = await dialogue.grade("overall", GRADES, caption=caption, **probes)
        stages = [phenomenon, order, overall]
        details: dict[str, Any] = {"stages": stages, "probes": probes, COMBINED: True}
        return scored(reply, 1 - round(sum(stages) / 3) / TOP_GRADE, **details)

    def _frames(self, dialogue: Dialogue, *positions: int) -> tuple[Visual]:
        return (replace(dialogue.question.media[0], frames=self._count, pick=positions),)

    async def _shows(self, dialogue: Dialogue, position: int, statement: str) -> float:
        frame = self._frames(dialogue, position)
        return (await dialogue.p_yes("frame", statement=statement, media=frame))[0]

    async def _retrieve(self, dialogue: Dialogue, moment: str) -> int:
        """The frame that best shows the moment. In a tie, the one nearest the middle."""
        matches = await together(self._shows(dialogue, n, moment) for n in range(self._count))
        return max(range(self._count), key=lambda n: (matches[n], -abs(2 * n - self._count)))

    async def _phenomenon(self, dialogue: Dialogue, key: int, probes: dict[str, str]) -> int:
        """How far a frame near the key one favours the expected outcome over its opposite."""

        async def share(position: int) -> float:
            expected = await self._shows(dialogue, position, probes["expected"])
            both = expected + await self._shows(dialogue, position, probes["opposite"])
            return expected / both if both else 0.5

        reach = self._count // 16  # the authors look 2 frames to each side, of 32
        near = range(max(key - reach, 0), min(key + reach + 1, self._count))
        return bisect_left((0.25, 0.5, 0.75), max(await together(map(share, near))))

    async def _order(self, dialogue: Dialogue, key: int, probes: dict[str, str]) -> int:
        """A point each for the frames up to the key one, from it on, and all together."""
        last = self._count - 1
        steps = {
            "before": (0, max(key, 1)),
            "after": (min(key, last - 1), last),
            "whole": tuple(sorted({0, key, last})),
        }
        answers = await together(
            dialogue.p_yes("order", step=step, media=self._frames(dialogue, *shown), **probes)
            for step, shown in steps.items()
        )
        return sum(fits > 0.5 for fits, _ in answers)
