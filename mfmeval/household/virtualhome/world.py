"""A VirtualHome home as a world that plans are run in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mfmeval.core.errors import InputError, unknown
from mfmeval.household.planner import NoPlanError
from mfmeval.household.virtualhome import verbs
from mfmeval.household.virtualhome.home import (
    HANDS,
    ME,
    Fact,
    Home,
    Moment,
    Performed,
    Wanted,
    in_words,
    read_facts,
)
from mfmeval.household.world import Step

_ARITIES = {word: verb.arity for word, verb in verbs.VERBS.items()}
_SEATS = {"SITTABLE": ("SITTING", "sit"), "LIEABLE": ("LYING", "lie")}


@dataclass(frozen=True, slots=True)
class HomeWorld:
    home: Home

    @property
    def actions(self) -> Mapping[str, int]:
        return _ARITIES

    @property
    def names(self) -> tuple[str, ...]:
        return self.home.names

    @property
    def start(self) -> Moment:
        return self.home.start

    def find(self, written: str) -> str:
        return self.home.find(written)

    def after(self, state: Moment, step: Step) -> Moment:
        return verbs.after(self.home, state, step)

    def describe(self, state: Moment) -> str:
        return "\n".join(self._line(state, name) for name in self.names)

    def goal(self, reference: Mapping[str, Any]) -> list[Wanted | Performed]:
        facts = read_facts(reference["goal"], self.home.properties)
        steps = [tuple(either.split("|")) for either in str(reference.get("verbs", "")).split()]
        if strange := [verb for either in steps for verb in either if verb not in verbs.VERBS]:
            raise InputError(unknown("verb", strange[0], verbs.VERBS))
        return [*map(Wanted, facts), *([Performed(tuple(steps))] if steps else [])]

    def plan(self, goal: object) -> list[Step]:
        raise NoPlanError("none is searched for in VirtualHome")

    def _line(self, state: Moment, name: str) -> str:
        relations = ("ON", "INSIDE", *((*HANDS, "CLOSE", "FACING") if name == ME else ()))
        facts: list[Fact] = sorted(
            fact for fact in state.facts if fact[0] == name and len(fact) == 2
        )
        facts += [
            (name, how, x) for how in relations for x in state.objects(name, how) if x in self.names
        ]
        own = self.home.properties[name]
        said = list(map(in_words, facts))
        if name != ME and (beside := set(state.objects(name, "CLOSE")) & {*self.names} - {ME}):
            said.append(f"beside {', '.join(sorted(beside))}")
        said += [
            f"too full to {verb} on"
            for kind, (pose, verb) in _SEATS.items()
            if kind in own and verbs.is_full(state, name, pose)
        ]
        return (
            name + f" [{' '.join(sorted(own))}]" * bool(own) + f": {'; '.join(said)}" * bool(said)
        )
