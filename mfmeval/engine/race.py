"""`--race`: hands out a plan's groups in a seeded order, and drops variants that are beaten."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from mfmeval.core.errors import log
from mfmeval.core.hashing import digest
from mfmeval.core.metric import Floats, Metric
from mfmeval.engine.sources import ModelSource, Source
from mfmeval.engine.work import RaceResult, Work
from mfmeval.scoring.metric_spec import read_specs
from mfmeval.stats import race
from mfmeval.store.run_store import RunStore


class Referee(Protocol):
    def __call__(
        self, store: RunStore, rows: Mapping[str, Sequence[int]], own: Metric | None, level: float
    ) -> dict[str, str]:
        """From each variant's result ids: those to drop, each with the variant that beats it."""
        ...


class Race:
    def __init__(self, work: Work, referee: Referee) -> None:
        self._work, self._referee, plan = work, referee, work.plan
        self._sources: dict[str, list[Source]] = defaultdict(list)
        for source in plan.sources:
            self._sources[source.name].append(source)
        # A baseline costs nothing, and the oracle would beat every model.
        self._racing = [
            name
            for name, (source, *_) in self._sources.items()
            if isinstance(source, ModelSource) and not source.baseline
        ]
        groups = sorted(
            {one.group for one in plan.cases}, key=lambda g: digest("race", plan.options.seed, g)
        )
        self._groups, rank = len(groups), {group: n for n, group in enumerate(groups)}
        self._rank = {at: rank[plan.cases[at].group] for at in work.positions}
        self._result = work.stats.race = RaceResult(list(self._sources))

    def stages(self) -> Iterator[bool]:
        """Sets the work's sources and cases for each stage, after a look at the one before."""
        work, done, entered = self._work, 0, len(self._racing)
        looks = race.looks(self._groups, self._evenness()) if entered > 1 else ()
        if not looks:
            log.warning(
                "Warning: the race can drop nothing in %s. It needs two variants that are not "
                "baselines, and more than %s groups; many more if a few of them weigh most.",
                *(work.plan.suite.name, race.FEWEST_GROUPS),
            )
        for size in (*looks, self._groups):
            if len(self._racing) < 2 and size < self._groups:
                continue
            work.sources = [s for name in self._result.survivors for s in self._sources[name]]
            work.positions = [at for at, rank in self._rank.items() if done <= rank < size]
            yield True
            if (done := size) < self._groups:
                self._look(done, race.level(looks, entered, len(self._racing)))

    def _evenness(self) -> float:
        """Of the groups' weights in the primary metric, as far as the cases alone show them."""
        plan, info = self._work.plan, self._work.store.info
        cases = [plan.cases[at].case for at in self._rank]
        own = plan.options.metric
        name = own.name if isinstance(own, Metric) else info.metric
        # Each list gives every case's part. Parts weigh equally, and None is outside the metric.
        partings: list[list[Hashable]] = [[()] * len(cases)]
        if spec := next((x for x in read_specs(info.metrics) if x.name == name), None):
            partings = [[spec.part(x.tags) if spec.selects(x.tags) else None for x in cases]]
        elif name != "score":
            partings.append([str(x.tags.get(info.section or "")) for x in cases])
            partings.append([x.kind == "yes_no" and str(x.answer) for x in cases])

        def weights(parts: Sequence[Hashable]) -> Floats:
            sizes = Counter(parts)
            each = [0.0 if part is None else 1 / sizes[part] for part in parts]
            return np.bincount(list(self._rank.values()), each).astype(float)

        return min(race.evenness(weights(parts)) for parts in partings)

    def _look(self, done: int, level: float) -> None:
        work, metric = self._work, self._work.plan.options.metric
        work.store.flush()
        rows = {name: self._rows(name, range(done)) for name in self._racing}
        own = metric if isinstance(metric, Metric) else None
        for name, better in self._referee(work.store, rows, own, level).items():
            rest = self._rows(name, range(done, self._groups))
            if work.store.all_finished(rest):  # an earlier command has paid for them
                continue
            loser, winner = (work.variants[self._sources[one][0]] for one in (name, better))
            work.leave_out(rest, work.store.drop(loser, winner, rest))
            self._racing.remove(name)
            self._result.survivors.remove(name)
            self._result.dropped[name] = {"beaten_by": better, "groups": done}

    def _rows(self, name: str, ranks: range) -> list[int]:
        ids = (self._work.result_ids[source] for source in self._sources[name])
        return [own[at] for own in ids for at, rank in self._rank.items() if rank in ranks]
