"""What each of VirtualHome's verbs needs and does."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mfmeval.household.virtualhome.home import HANDS, ME, Fact, Home, Moment
from mfmeval.household.world import Fault, Step, StepError, type_of

_POSES = ("SITTING", "LYING")
_PLACES = {
    "SITTING": {"bed": 4, "couch": 4, "sofa": 4, "bench": 2, "loveseat": 2, "pianobench": 2},
    "LYING": {"bed": 3, "bathtub": 2, "couch": 2, "loveseat": 2, "sofa": 2},
}
"""How many things on a piece of furniture leave no room for the character, if more than one."""

Rule = Callable[..., Moment | None]
"""Takes a home, a moment and a step's objects. It raises `StepError`, or may give a new moment."""


class Verb(NamedTuple):
    arity: int
    rules: tuple[Rule, ...]
    told: str
    """The same rules, in the prompt's words."""


def after(home: Home, moment: Moment, step: Step) -> Moment:
    for rule in VERBS[step.action].rules:
        moment = rule(home, moment, *step.args) or moment
    return moment._replace(done=(*moment.done, step.action))


def is_full(moment: Moment, name: str, pose: str) -> bool:
    others = set(moment.subjects("ON", name)) - {ME}
    return len(others) >= _PLACES[pose].get(type_of(name), 1)


def _need(is_met: object, fault: Fault, reason: str) -> None:
    if not is_met:
        raise StepError(fault, reason)


def _is(*either: str, argument: int = 0) -> Rule:
    def rule(home: Home, _: Moment, *names: str) -> None:
        name = names[argument]
        reason = f"{name} lacks the property {' or '.join(either)}"
        _need(home.properties[name].intersection(either), Fault.AFFORDANCE, reason)

    return rule


def _is_near(moment: Moment, name: str) -> bool:
    beside = moment.objects(ME, "CLOSE")
    return name in beside or any(
        moment.has(x, "CLOSE", name) or moment.has(name, "ON", x) for x in beside
    )


def _near(_: Home, moment: Moment, *names: str) -> None:
    reason = f"the character is not near {names[-1]}"
    _need(_is_near(moment, names[-1]), Fault.NOT_IN_REACH, reason)


def _uncovered(home: Home, moment: Moment, name: str) -> None:
    for box in home.holders(moment, name, "INSIDE"):
        reason = f"{name} is inside {box}, which is closed"
        _need(not moment.has(box, "CLOSED"), Fault.MISSING_STEP, reason)


def _free_hand(_: Home, moment: Moment, *names: str) -> None:
    held = moment.objects(ME, *HANDS)
    _need(len(held) < len(HANDS), Fault.HAND_FULL, f"the character holds {' and '.join(held)}")


def _held(_: Home, moment: Moment, name: str, *others: str) -> None:
    reason = f"the character has not picked up {name}"
    _need(name in moment.objects(ME, *HANDS), Fault.HAND_EMPTY, reason)


def _holding(word: str) -> Rule:
    def rule(_: Home, moment: Moment, name: str) -> None:
        has_one = any(word in x for x in moment.objects(ME, *HANDS))
        _need(has_one, Fault.HAND_EMPTY, f"the character holds no {word or 'thing to wipe with'}")

    return rule


def _is_resting(moment: Moment) -> bool:
    return any(moment.has(ME, pose) for pose in _POSES)


def _resting(_: Home, moment: Moment) -> None:
    _need(_is_resting(moment), Fault.MISSING_STEP, "the character is neither sitting nor lying")


def _facing(_: Home, moment: Moment, name: str) -> None:
    faced = moment.objects(ME, "FACING")
    is_faced = name in faced or any(moment.has(x, "FACING", name) for x in faced)
    _need(is_faced, Fault.MISSING_STEP, f"the character is not facing {name}")


def _watchable(home: Home, moment: Moment, name: str) -> None:
    is_here = home.room_of(moment, name) == home.room_of(moment, ME)
    _need(is_here, Fault.NOT_IN_REACH, f"{name} is in another room")
    _facing(home, moment, name)
    if _is_resting(moment) and type_of(name) != "computer":
        reason = f"the character is not facing {name}"
        _need(moment.has(ME, "FACING", name), Fault.MISSING_STEP, reason)


def _edible(home: Home, moment: Moment, name: str) -> None:
    has_food = any("EATABLE" in home.properties[x] for x in (name, *moment.subjects("ON", name)))
    _need(has_food, Fault.AFFORDANCE, f"{name} is not food, and has none on it")


def _lacking(state: str, said: str) -> Rule:
    def rule(_: Home, moment: Moment, *names: str) -> None:
        _need(not moment.has(names[-1], state), Fault.MISSING_STEP, f"{names[-1]} is {said}")

    return rule


def _becomes(new: str, old: str, *, once: bool = True) -> Rule:
    def rule(_: Home, moment: Moment, name: str) -> Moment:
        reason = f"{name} is already {new.lower().replace('_', ' ')}"
        _need(not (once and moment.has(name, new)), Fault.REDUNDANT_STEP, reason)
        return moment.changed([(name, new)], [(name, old)])

    return rule


def _beside(name: str, *others: str) -> list[Fact]:
    return [fact for x in others for fact in ((name, "CLOSE", x), (x, "CLOSE", name))]


def _walk(home: Home, moment: Moment, name: str) -> Moment:
    _need(not _is_resting(moment), Fault.MISSING_STEP, "the character has not stood up")
    if (room := home.room_of(moment, name)) is None:
        raise StepError(Fault.AFFORDANCE, f"{name} is in no room")
    held = moment.objects(ME, *HANDS)
    for moving in (ME, *held):
        moment = moment.apart(moving, "INSIDE", "CLOSE", "FACING")
    near = [*held, *moment.objects(name, "ON")]
    if name != room:
        near += [name, *home.holders(moment, name, "INSIDE")]
        near += [x for x, own in home.properties.items() if "BODY_PART" in own]
    if "CAN_OPEN" in home.properties[name]:
        near += moment.subjects("INSIDE", name)
    return moment.changed([*_beside(ME, *near), *((x, "INSIDE", room) for x in (ME, *held))])


def _turned(moment: Moment, *towards: str) -> Moment:
    away = [(ME, "FACING", x) for x in moment.objects(ME, "FACING")]
    return moment.changed([(ME, "FACING", x) for x in towards], away)


def _find(home: Home, moment: Moment, name: str) -> Moment:
    is_own = moment.has(name, "ON", ME) or "BODY_PART" in home.properties[name]
    if not (is_own or _is_near(moment, name)):
        return _walk(home, moment, name)
    return _turned(moment).changed(_beside(ME, name))


def _rest(pose: str, _: Home, moment: Moment, name: str) -> Moment:
    reason = f"the character is already {pose.lower()}"
    _need(not moment.has(ME, pose), Fault.REDUNDANT_STEP, reason)
    _need(not is_full(moment, name, pose), Fault.MISSING_STEP, f"there is no room on {name}")
    faced = moment.objects(name, "FACING") if pose == "SITTING" else []
    added: list[Fact] = [(ME, pose), (ME, "ON", name), *((ME, "FACING", x) for x in faced)]
    return _risen(moment).changed(added)


def _risen(moment: Moment) -> Moment:
    seats: list[Fact] = [(ME, "ON", x) for x in moment.objects(ME, "ON")]
    return moment.changed(drop=[*seats, *((ME, pose) for pose in _POSES)])


def _stand(_: Home, moment: Moment) -> Moment:
    _need(_is_resting(moment), Fault.REDUNDANT_STEP, "the character is already standing")
    return _risen(moment)


def _in_my_room(home: Home, moment: Moment, name: str) -> list[Fact]:
    return [(name, "INSIDE", room) for room in filter(None, [home.room_of(moment, ME)])]


def _not_held(_: Home, moment: Moment, name: str) -> None:
    reason = f"the character already holds {name}"
    _need(name not in moment.objects(ME, *HANDS), Fault.REDUNDANT_STEP, reason)


def _grab(home: Home, moment: Moment, name: str) -> Moment:
    hand = next(hand for hand in HANDS if not moment.objects(ME, hand))
    relations = ("ON", "INSIDE", "CLOSE")
    origin = [(how, x) for how in relations for x in home.holders(moment, name, how)][:1]
    added = [(ME, hand, name), *_beside(ME, name, *(x for _, x in origin))]
    moment = moment.apart(name, *relations).changed(added + _in_my_room(home, moment, name))
    origins = {x: own for x, own in moment.origins.items() if x != name}
    return moment._replace(origins=origins | dict(zip([name], origin, strict=False)))


def _let_go(moment: Moment, name: str, *added: Fact) -> Moment:
    return moment.changed(added, [(ME, hand, name) for hand in HANDS])


def _put(relation: str, home: Home, moment: Moment, name: str, target: str) -> Moment:
    _need(name != target, Fault.WRONG_ARGUMENTS, f"{name} cannot be put on or in itself")
    _near(home, moment, target)
    if relation == "INSIDE" and "CAN_OPEN" in home.properties[target]:
        _need(moment.has(target, "OPEN"), Fault.MISSING_STEP, f"{target} is closed")
    return _let_go(moment, name, (name, relation, target), *_beside(target, ME, name))


def _put_back(home: Home, moment: Moment, name: str) -> Moment:
    _need(name in moment.origins, Fault.AFFORDANCE, f"{name} was not taken from anything")
    relation, target = moment.origins[name]
    return _put(relation, home, moment, name, target)


def _pour(_: Home, moment: Moment, name: str, target: str) -> Moment:
    moment = moment.changed([(name, "INSIDE", target)])
    return _let_go(moment, name) if type_of(name) == "water" else moment


def _take_off(_: Home, moment: Moment, name: str) -> Moment:
    _need(moment.has(name, "ON", ME), Fault.MISSING_STEP, f"the character does not wear {name}")
    return moment.changed(drop=[(name, "ON", ME)])


_CLEANS = _becomes("CLEAN", "DIRTY", once=False)
_GROUPS = {
    "WALK RUN": Verb(1, (_walk,), "standing. Goes near a, and away from all else."),
    "FIND": Verb(1, (_find,), "walks to a, unless it is near. Stops facing anything."),
    "TURNTO": Verb(1, (lambda _, moment, name: _turned(moment, name),), "faces a."),
    "LOOKAT POINTAT": Verb(1, (_facing,), "facing a."),
    "WATCH": Verb(
        1, (_is("LOOKABLE"), _watchable, _uncovered), "LOOKABLE, in the same room, facing a."
    ),
    "SIT": Verb(1, (_is("SITTABLE"), _near, partial(_rest, "SITTING")), "SITTABLE, near."),
    "LIE": Verb(1, (_is("LIEABLE"), _near, partial(_rest, "LYING")), "LIEABLE, near."),
    "STANDUP": Verb(0, (_stand,), "sitting or lying."),
    "SLEEP WAKEUP": Verb(0, (_resting,), "sitting or lying, which does not change."),
    "GRAB": Verb(
        1,
        (_is("GRABBABLE"), _not_held, _near, _uncovered, _free_hand, _grab),
        "GRABBABLE, near, a free hand. Uses the right hand if that is free.",
    ),
    "PUTBACK": Verb(2, (_held, partial(_put, "ON")), "holding a, near b. Puts a on b."),
    "PUTIN": Verb(
        2, (_held, partial(_put, "INSIDE")), "holding a, near b, b not closed. Puts a inside b."
    ),
    "PUTOBJBACK": Verb(1, (_held, _put_back), "holding a, near where it was taken from."),
    "DROP RELEASE": Verb(1, (_held, lambda _, moment, name: _let_go(moment, name)), "holding a."),
    "PUTON": Verb(
        1,
        (_held, _is("CLOTHES"), lambda _, moment, name: _let_go(moment, name, (name, "ON", ME))),
        "CLOTHES, holding a. The character wears it.",
    ),
    "PUTOFF": Verb(1, (_is("CLOTHES"), _take_off), "CLOTHES, wearing a."),
    "OPEN": Verb(
        1,
        (
            _is("CAN_OPEN"),
            _near,
            _free_hand,
            _becomes("OPEN", "CLOSED"),
            _lacking("ON", "switched on"),
        ),
        "CAN_OPEN, near, a free hand, a not switched on.",
    ),
    "CLOSE": Verb(1, (_is("CAN_OPEN"), _near, _becomes("CLOSED", "OPEN")), "CAN_OPEN, near."),
    "SWITCHON": Verb(
        1,
        (_is("HAS_SWITCH"), _near, _becomes("ON", "OFF"), _lacking("PLUGGED_OUT", "plugged out")),
        "HAS_SWITCH, near, a not plugged out.",
    ),
    "SWITCHOFF": Verb(1, (_is("HAS_SWITCH"), _near, _becomes("OFF", "ON")), "HAS_SWITCH, near."),
    "PLUGIN": Verb(
        1,
        (_is("HAS_PLUG"), _near, _free_hand, _becomes("PLUGGED_IN", "PLUGGED_OUT")),
        "HAS_PLUG, near, a free hand.",
    ),
    "PLUGOUT": Verb(
        1,
        (_is("HAS_PLUG"), _near, _free_hand, _becomes("PLUGGED_OUT", "PLUGGED_IN")),
        "HAS_PLUG, near, a free hand.",
    ),
    "POUR": Verb(
        2,
        (_is("POURABLE", "DRINKABLE"), _is("RECIPIENT", argument=1), _held, _near, _pour),
        "a POURABLE or DRINKABLE, b RECIPIENT, holding a, near b. Only water leaves the hand.",
    ),
    "DRINK": Verb(1, (_is("DRINKABLE", "RECIPIENT"), _held), "DRINKABLE or RECIPIENT, holding a."),
    "EAT": Verb(1, (_near, _edible), "near, and a or something on it EATABLE."),
    "CUT": Verb(
        1,
        (_is("EATABLE"), _is("CUTTABLE"), _near, _free_hand, _holding("knife")),
        "EATABLE, CUTTABLE, near, a knife in one hand and the other free.",
    ),
    "READ": Verb(1, (_is("READABLE"), _held), "READABLE, holding a."),
    "TYPE": Verb(1, (_is("HAS_SWITCH", "HAS_KEYS"), _near), "HAS_SWITCH or HAS_KEYS, near."),
    "TOUCH": Verb(1, (_near, _uncovered), "near."),
    "PUSH": Verb(1, (_near, _uncovered, _free_hand), "near, a free hand."),
    "PULL MOVE": Verb(
        1, (_is("MOVABLE"), _near, _uncovered, _free_hand), "MOVABLE, near, a free hand."
    ),
    "SQUEEZE": Verb(
        1,
        (_is("SQUEEZABLE", "CLOTHES"), _near, _free_hand),
        "SQUEEZABLE or CLOTHES, near, a free hand.",
    ),
    "WASH RINSE SCRUB": Verb(1, (_near, _CLEANS), "near. Cleans a."),
    "WIPE": Verb(1, (_near, _holding(""), _CLEANS), "near, holding something. Cleans a."),
    "GREET": Verb(1, (_is("PERSON"),), "PERSON."),
}
VERBS = {word: verb for words, verb in _GROUPS.items() for word in words.split()}

RULES = "\n".join(
    [
        "The character has two hands, and only these actions. Each is listed with what it needs; "
        "words in capitals are properties of a.",
        *(
            ", ".join(str(Step(word, ("a", "b")[: verb.arity])) for word in words.split())
            + f": {verb.told}"
            for words, verb in _GROUPS.items()
        ),
        "Walking to an object also brings near what it is on or in, and what is inside it if it "
        "CAN_OPEN. What is on or beside any of these is near too. Walking to a room brings nothing "
        "near. Walking ends facing. "
        "Nothing inside a closed thing can be grabbed, touched, moved or watched. Picking up or "
        "carrying a thing separates it from what is on or in it. Bringing about what is already "
        "so, such as opening an open door, counts as an error. Call objects by their whole names, "
        "as in WALK(cup.12).",
    ]
)
