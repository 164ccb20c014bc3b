"""Finds what would go wrong with a plan, before any model is called."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mfmeval.core.errors import CaseError, InputError
from mfmeval.core.request import Reply, Request
from mfmeval.engine.calls.request_key import check_media
from mfmeval.engine.cases import PlannedCase, media_problems, name_cases
from mfmeval.engine.grading import ONE_REPLY
from mfmeval.engine.plan import Plan
from mfmeval.engine.sources import PlannedPrompt
from mfmeval.prompting.strategy import TemplateStrategy
from mfmeval.scoring.judge import pose

MAX_KEPT_BYTES = 64 * 2**20
"""Of rendered requests. Those of a larger run are rendered again when their turn comes."""
_PART_BYTES = 200
"""Roughly what each part of a request takes in memory, beside its text."""


class _FirstRequest(BaseException):
    """Ends a strategy at its first request. It is no `Exception`, so that none catches it."""


async def preflight(plan: Plan) -> list[str]:
    """Every problem found. Cases that fail alike share one message."""
    found = [*_judge_problems(plan), *_scorer_problems(plan)]
    if plan.prompts or (plan.judges and any(rubric.media for rubric in plan.rubrics)):
        found = media_problems(plan.suite, plan.unreadable) + found
    for prompt in plan.prompts:
        found += _missing_probabilities(plan, prompt)
        faults = await _prompt_faults(plan, prompt, MAX_KEPT_BYTES // len(plan.prompts))
        name = prompt.prompt.name
        found += [f"{fault} (prompt {name}, {name_cases(ids)})" for fault, ids in faults.items()]
    return found


def _judge_problems(plan: Plan) -> Iterator[str]:
    blind = [judge.name for judge in plan.judges if not judge.info.images]
    setups = {setup.rubric: setup for setup in plan.judge_setups.values() if plan.judges}
    unable = [judge.name for judge in plan.judges if not judge.info.probabilities]
    for rubric in (rubric for rubric in plan.rubrics if rubric.probabilities):
        for name in unable:
            yield f"the rubric {rubric.name} needs probabilities, which {name} cannot give."
    for planned in plan.cases:
        for rubric in (setup.rubric_of(planned.case) for setup in setups.values()):
            try:
                rubric.instructions(planned.case)
                if rubric.is_whole_prompt:
                    pose(planned.case, planned.checker, planned.question(), "a reply", rubric)
            except InputError as error:
                yield from error.problems
            for name in blind if rubric.media and planned.visuals else ():
                yield f"the rubric {rubric.name} shows media, which {name} cannot see."


def _scorer_problems(plan: Plan) -> Iterator[str]:
    if plan.scorer or plan.options.rules_only:
        return
    with plan.folder.open() as store:
        scorers = store.scorers() if store else {}
    for source in (source for source in plan.sources if source.key in scorers):
        yield (
            f"{source.name} has its scores from the scorer {scorers[source.key]}. Name it again "
            "with --scorer, or add --rules-only to replace them by those of the built-in rules."
        )


def _missing_probabilities(plan: Plan, prompt: PlannedPrompt) -> Iterator[str]:
    if getattr(prompt.prompt.strategy, "needs_probabilities", False):
        for model in plan.models:
            if not (model.info.probabilities or model.baseline_for):
                name = prompt.prompt.name
                yield f"the prompt {name} needs probabilities, which {model.name} cannot give."


async def _prompt_faults(plan: Plan, prompt: PlannedPrompt, room: int) -> dict[str, list[str]]:
    """By fault, the ids of the cases whose requests cannot be made."""
    faults, strategy = defaultdict(list), prompt.prompt.strategy
    for planned in _unanswered(plan, prompt):
        try:
            if isinstance(strategy, TemplateStrategy):
                rendered = strategy.render(prompt.question(planned))
                if plan.scorer and rendered.rotated:
                    raise InputError(ONE_REPLY)
                for request in rendered.requests:
                    _check(plan, request)
                    room -= len(request.text) + _PART_BYTES * len(list(request.parts()))
                if room >= 0:
                    prompt.rendered[planned.case.id] = rendered
            else:
                await _start(plan, prompt, planned)
        except* InputError as group:
            for fault in str(group.exceptions[0]).splitlines():
                faults[fault].append(planned.case.id)
        except* CaseError:
            pass
        except* Exception as group:
            faults[f"the strategy raised {group.exceptions[0]!r}"].append(planned.case.id)
    return faults


def _unanswered(plan: Plan, prompt: PlannedPrompt) -> Sequence[PlannedCase]:
    """The cases that some model has yet to reply to with this prompt."""
    with plan.folder.open() as store:
        answered = [
            store.answered(m.identity, prompt.prompt.identity) for m in plan.models if store
        ]
    done = set.intersection(*answered) if answered else set()
    return [c for c in plan.cases if c.content not in done and c.case.id not in plan.unreadable]


async def _start(plan: Plan, prompt: PlannedPrompt, planned: PlannedCase) -> None:
    """Only running a strategy's code can show what it asks."""
    requests: list[Request] = []

    async def ask(request: Request, draw: int = 0) -> Reply:
        requests.append(request)
        raise _FirstRequest

    try:
        await prompt.attempt(planned, ask)
    except (Exception, BaseExceptionGroup, _FirstRequest) as error:
        # Once it has asked, it may only be failing for want of the reply.
        if isinstance(error, InputError) or not requests:
            raise
    for request in requests:
        _check(plan, request)


def _check(plan: Plan, request: Request) -> None:
    for model in plan.models:
        check_media(model, request)
