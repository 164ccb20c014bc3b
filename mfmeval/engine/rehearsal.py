"""Runs strategies with no model behind `ask`: to find faults early, and for `--dry-run`."""

import asyncio
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import product

from mfmeval.core.errors import CaseError, InputError
from mfmeval.core.request import Reply, Request
from mfmeval.engine.plan import Plan
from mfmeval.engine.route import Route
from mfmeval.engine.seeing import name_cases
from mfmeval.models.baseline import Baseline
from mfmeval.models.loading import LoadedModel
from mfmeval.prompting.loading import Prompt
from mfmeval.store.records import SeenCase
from mfmeval.store.run_store import RunStore, open_run


@dataclass
class Forecast:
    """What one variant would ask. A strategy that acts on its replies may ask more or less."""

    variant: str
    rows: int
    calls: int = 0
    """New ones."""
    stored: int = 0
    to_judge: int = 0
    """The most verdicts that it could take."""
    case_id: str | None = None
    request: Request | None = field(default=None, repr=False)
    """The first one, as the model would get it."""


class _Posed(BaseException):
    """Ends a strategy at its first request. It is no `Exception`, so that none catches it."""


async def find_faults(plan: Plan) -> list[str]:
    """Pose each case that has no reply yet. Cases that fail alike share one message."""
    found = plan.material.media_problems() + plan.panel.faults(plan.material.chosen)
    with _stored_run(plan) as store:
        for prompt in plan.prompts:
            routes = [Route(model, prompt.options) for model in plan.models]
            found += _lacking_probabilities(prompt, routes)
            answered = [store.answered(m.identity, prompt.identity) for m in plan.models if store]
            done = set.intersection(*answered) if answered else set()
            cases: dict[str, list[str]] = {}
            for seen in plan.material.chosen:
                if seen.content in done or seen.case.id in plan.material.unreadable:
                    continue
                for fault in await _pose(plan, seen, prompt, routes):
                    cases.setdefault(fault, []).append(seen.case.id)
            found += [
                f"{fault} (prompt {prompt.name}, {name_cases(ids)})" for fault, ids in cases.items()
            ]
    return found


async def _pose(plan: Plan, seen: SeenCase, prompt: Prompt, routes: list[Route]) -> list[str]:
    async def ask(request: Request, draw: int = 0) -> Reply:
        for route in routes:
            route.check(request)
        raise _Posed

    faults: list[str] = []
    try:
        await prompt.strategy(plan.question(seen, prompt), ask)
    except* InputError as group:
        faults += str(group.exceptions[0]).splitlines()
    except* (_Posed, CaseError):
        pass
    except* Exception as group:
        faults.append(f"the strategy raised {group.exceptions[0]!r}")
    return faults


def _lacking_probabilities(prompt: Prompt, routes: list[Route]) -> list[str]:
    if not getattr(prompt.strategy, "needs_probabilities", False):
        return []
    return [
        f"the prompt {prompt.name} needs probabilities, which {route.model.name} cannot give."
        for route in routes
        if not route.model.model.info.probabilities and not isinstance(route.model.model, Baseline)
    ]


async def forecast(plan: Plan) -> list[Forecast]:
    """Stored replies replay. Every other reply is taken to be empty."""
    counted: set[str] = set()
    with _stored_run(plan) as store:
        return [
            await _forecast(plan, model, prompt, store, counted)
            for model, prompt in product(plan.models, plan.prompts)
        ]


async def _forecast(
    plan: Plan, model: LoadedModel, prompt: Prompt, store: RunStore | None, counted: set[str]
) -> Forecast:
    chosen, settings = plan.material.chosen, plan.settings
    found = Forecast(f"{model.name}/{prompt.name}", len(chosen) * settings.repeats)
    found.to_judge = found.rows * len(plan.panel.judges)

    async def ask(request: Request, draw: int = 0) -> Reply:
        sent = route.address(request, draw)
        if found.request is None:
            found.case_id, found.request = seen.case.id, sent.request
        stored = store.reply(sent.key) if store else None
        if sent.key not in counted and not isinstance(model.model, Baseline):
            counted.add(sent.key)
            found.stored += stored is not None
            found.calls += stored is None
        return stored[0] if stored else Reply("")

    for repeat in range(settings.repeats):
        route = Route(model, prompt.options, settings.seed, repeat)
        for seen in chosen:
            with suppress(Exception):  # it may not expect an empty reply
                await prompt.strategy(plan.question(seen, prompt), ask)
            await asyncio.sleep(0)  # lets an interrupt through
    if found.request is not None:
        found.request = await plan.material.library.resolve(
            found.request, route.sampling, native_video=route.native_video
        )
    return found


def _stored_run(plan: Plan) -> AbstractContextManager[RunStore | None]:
    folder = plan.material.folder
    return open_run(folder.path) if folder.exists else nullcontext()
