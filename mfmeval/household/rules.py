"""Tells a model how the household world works."""

from collections.abc import Mapping
from typing import Any

from mfmeval.household.scenes import scene_of
from mfmeval.household.things import catalogue
from mfmeval.household.virtualhome import verbs

LEGEND = (
    "The strip at the top of a picture shows where the robot stands and what it holds. Doors are "
    "of glass. Dark blots are dirt, blue drops mean wet, steam means cooked, and a green power "
    "sign means switched on."
)

_HOME = (
    "The pictures show three rooms, with the name of each piece of furniture below it. "
    "{doors} Dark blots are dirt, steam means cooked, and food that "
    "is drawn in strips is sliced. An object with a label at its foot is called by its type and "
    "the label's number, as in cup.2. Its dots are the blue ones on that label. The objects "
    "along the bottom of a picture lie on that room's open floor, which is called floor.1, "
    "floor.2 or floor.3. Left, right and nearest are as a picture shows them. The next object to "
    "one side is the nearest one on that side in the same row: on the same top, shelf or open "
    "floor, or under the same piece of furniture."
)
HOME_LEGEND = _HOME.format(doors="Doors are of glass. An open one stands out from its furniture.")
_HIDING = _HOME.format(
    doors="A closed door hides what is behind it. An open one stands out from its furniture. You "
    "can only name an object that you have seen."
)

_HOME_RULES = (
    " The robot can go straight to any place in any room, and every place has room for more. "
    "place_onTop puts a thing on a floor. A sponge or a brush cleans without water. "
    "The stove starts switched off, and any wait is long enough to cook."
)

_ACTIONS = """\
The robot holds one object at a time, and has only these actions:
navigate_to(a): a must be out of reach. Brings a within reach.
grasp(a): the hand must be empty and a within reach.
place_onTop(a, b), place_inside(a, b), place_under(a, b), place_onLeft(a, b), \
place_onRight(a, b): a must be held and b within reach.
open(a), close(a): a must be within reach, and not so already.
slice(a): a must be within reach and whole. No knife is needed.
toggle(a): a must be within reach. Switches it on or off.
wipe(a, b): cleaning tool a must be held and b within reach. Removes all dirt from b.
water(a, b): a must be held and have water in it, and b be within reach. A watering can is full.
wait(n): n seconds pass."""
_RULES = """\
The robot reaches one place at a time: a piece of furniture with everything on, in, under or \
beside it; or a floor with what lies loose on it. Going to where it already is counts as an error. \
Nothing can be taken from or put into a closed thing. What is in a running sink gets soaked. \
While the robot waits, a stove that is on cooks what lies on top of it, and an appliance that is \
on and closed cooks, freezes or washes what is inside."""


def rules(context: Mapping[str, Any], *, hiding: bool = False) -> str:
    """All that a model must know to act in a case's world. `hiding` is of a home's closed doors."""
    if "virtualhome" in context:
        return verbs.RULES
    if "scene" not in context:
        return _ACTIONS
    if "room" not in context:
        return (
            f"{_ACTIONS}\n{_RULES}\nThe objects' names: {', '.join(scene_of(context).properties)}."
        )
    # Every built-in name is listed, so that the list does not say what the picture shows.
    legend, names = LEGEND, set(catalogue())
    if "floor" not in scene_of(context).properties:  # a home, whose floors are numbered
        legend = (_HIDING if hiding else HOME_LEGEND) + _HOME_RULES
        names.remove("floor")
    return (
        f"{legend}\n{_ACTIONS}\n{_RULES}\nCall objects by these names: {', '.join(sorted(names))}."
    )
