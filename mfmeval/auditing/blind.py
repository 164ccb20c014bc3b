"""What a rater is shown of a reply, by which rubric, and in which order."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mfmeval.analysis.sampling import shuffled
from mfmeval.auditing.imported_rubric import imported_rubric
from mfmeval.core.case import Case
from mfmeval.core.errors import InputError
from mfmeval.core.posing import with_options
from mfmeval.core.registry import checker_for
from mfmeval.core.request import Reply
from mfmeval.scoring.reference import gold_answers
from mfmeval.scoring.rubric import DEFAULT_RUBRIC, Rubric, load_rubric, stored_rubric
from mfmeval.store.records import Label, is_superseded
from mfmeval.store.run_store import RunStore

MAX_NAME = 100


@dataclass(frozen=True, slots=True)
class BlindItem:
    """What a rater is shown: nothing of the model, the prompt's name or any automatic score."""

    item: str
    case: Case
    asked: str | None
    """The question that the reply answers, if that is not the case's own."""
    reference: tuple[str, ...]
    reply: str
    """Without its thinking, as a judge sees it."""
    rubric: Rubric

    @property
    def question(self) -> str:
        """With its options."""
        return self.asked or with_options(self.case.question, self.case.choices)


class Sampler:
    """Shows a run's results to raters. A `rubric` takes the place of the run's own."""

    def __init__(self, store: RunStore, rubric: str | None = None) -> None:
        self._store, self._own = store, dict[str | None, Rubric]()
        self.stored = {x.name: stored_rubric(x.name, x.settings) for x in store.rubrics()}
        """As the run holds them, since their files may have changed or gone."""
        self._for_all = load_rubric(rubric) if rubric else imported_rubric(store) or self._named()

    def show(self, result_id: int) -> BlindItem:
        case = self._store.case(result_id).case
        rows = self._store.results(result_ids=[result_id], columns=["item", "reply", "asked"])
        item, reply, asked = rows.iloc[0]
        return BlindItem(
            item=item,
            case=case,
            asked=asked,
            reference=tuple(gold_answers(case, checker_for(case.kind), reworded=asked is not None)),
            reply=Reply(reply or "").said,
            rubric=self.rubric(case),
        )

    def rubric(self, case: Case) -> Rubric:
        """The one that the run's judge has for this case, or would have, or that of its logs."""
        if self._for_all is None and case.rubric not in self._own:
            self._own[case.rubric] = self._of_cases(case.rubric)
        return self._for_all or self._own[case.rubric]

    def _named(self) -> Rubric | None:
        """The one that the judge was last given for all cases, if any was."""
        if setups := list(self._store.judge_setups().values()):
            return self.stored[setups[-1].rubric.name] if setups[-1].rubric else None
        judged = [command for command in self._store.commands() if command.get("judges")]
        used = self._store.verdicts()["rubric"] if judged and judged[-1].get("rubric") else ()
        return self.stored[list(used)[-1]] if len(used) else None

    def _of_cases(self, spec: str | None) -> Rubric:
        """By what graded such cases or else by its path, since two files may have one name."""
        used = {name for own, name in self._used if own == spec}
        wanted = spec or DEFAULT_RUBRIC
        found = [x for x in self.stored.values() if x.name in used]
        found = found or [x for x in self.stored.values() if x.spec == wanted]
        found.sort(key=lambda rubric: not is_superseded(rubric.name))
        return found[-1] if found else load_rubric(wanted)

    @cached_property
    def _used(self) -> set[tuple[str | None, str | None]]:
        return {(way.case_rubric, way.rubric) for way in self._store.gradings()}


def label_order(store: RunStore, seed: int = 0) -> pd.DataFrame:
    """`result_id` and `item` of each distinct reply. Any first rows are a random sample."""
    order = shuffled(store.results(columns=["result_id", "item"]), seed)
    if order.empty:
        raise InputError(f"{store.path} holds no replies to rate.")
    return order


def rater_name(given: str) -> str:
    name = " ".join(given.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"--rater should be a name of 1 to {MAX_NAME} printable characters.")
    return name


def make_label(
    item: str, rubric: Rubric, rater: str, rating: float | None, seed: int | None, note: str
) -> Label:
    """None is a skip, or takes an earlier label back."""
    return Label(
        item=item,
        rater=rater,
        value=None if rating is None else rubric.value(rating),
        raw=rating,
        rubric=rubric.name,
        scale=rubric.scale,
        seed=seed,
        note=note,
    )
