"""Where each object of a generated room appears in the picture of a state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mfmeval.core.errors import InputError
from mfmeval.household.drawing import Row, drawing_of, drawings, extent
from mfmeval.household.world import Scene, State, type_of

ROOM_VERSION = 1
WIDTH, HEIGHT = 768, 560
STRIP = 76
"""The height of the band at the top that shows the robot."""
HORIZON, FURNITURE_BASE = 372, 400
FLOOR_ROW: Row = (0, WIDTH, 548, 6)
COLUMNS = 3
DOTS = range(7, 16)

_TALLEST_STOWED = 68

Box = tuple[float, float, float, float]


class Spot(NamedTuple):
    """An object's drawing: the corner of its box in the room, and pixels for each of its units."""

    name: str
    left: float
    top: float
    scale: float
    contents: "tuple[tuple[str, Spot], ...]" = ()

    @property
    def box(self) -> Box:
        left, top, right, bottom = (side * self.scale for side in extent(self.name))
        return self.left + left, self.top + top, self.left + right, self.top + bottom

    @property
    def centre(self) -> complex:
        left, top, right, bottom = self.box
        return complex(left + right, top + bottom) / 2

    def walk(self) -> "Iterator[Spot]":
        yield self
        for _, spot in self.contents:
            yield from spot.walk()


@dataclass(frozen=True, slots=True)
class Room:
    """A scene with what drawing it needs. `context.room` stores the other fields."""

    scene: Scene
    furniture: tuple[str, ...]
    """From left to right. A home of several rooms has three pieces in each, and a view of each."""
    slots: Mapping[str, int]
    """The place that each small object starts in, counted along its holder's rows."""
    wall: int
    dots: Mapping[str, int] = field(default_factory=dict)
    """How many are on the label of each object that has a number."""

    def document(self) -> dict[str, Any]:
        stored = {"furniture": self.furniture, "slots": self.slots, "wall": self.wall}
        return {"version": ROOM_VERSION, **stored} | ({"dots": self.dots} if self.dots else {})

    @property
    def views(self) -> int:
        return max(len(self.furniture) // COLUMNS, 1)

    def floor(self, view: int) -> str:
        return "floor" if self.views == 1 else f"floor.{view + 1}"

    def places(self, view: int) -> tuple[str, ...]:
        """The furniture of one view, and then its floor."""
        own = self.furniture[view * COLUMNS :][:COLUMNS] if self.views > 1 else self.furniture
        return (*own, self.floor(view))

    def has_robot(self, state: State, view: int) -> bool:
        return state.at in self.places(view) or (state.at is None and view == 0)

    def column(self, place: str | None) -> float:
        """The middle of a piece of furniture, or of the room."""
        index = self.furniture.index(place) if place in self.furniture else COLUMNS // 2
        return (index % COLUMNS + 0.5) * WIDTH / COLUMNS

    def arrange(self, state: State, view: int = 0) -> list[Spot]:
        """The furniture, what lies on the floor and what is held, each with its contents."""
        layout, (*furniture, floor) = _Layout(self, state), self.places(view)
        spots = [layout.spot(name, self.column(name), FURNITURE_BASE) for name in furniture]
        spots += layout.row("ontop", floor, (FLOOR_ROW,))
        if state.held and self.has_robot(state, view):
            spots.append(layout.spot(state.held, self.column(state.at) + 84, STRIP - 5, 90, 62))
        return spots

    def spots(self, state: State, view: int = 0) -> dict[str, Spot]:
        return {spot.name: spot for root in self.arrange(state, view) for spot in root.walk()}


def read_room(document: Any, scene: Scene) -> Room:
    match document:
        case {"furniture": [*furniture], "slots": {**slots}, "wall": int(wall)} if (
            document.get("version") == ROOM_VERSION
        ):
            named = [*map(str, furniture), *map(str, slots)]
            drawable = all(type_of(name) in drawings() for name in named)
            seats = {str(n): s for n, s in slots.items() if isinstance(s, int) and s >= 0}
            dots = document.get("dots", {})
            drawable &= isinstance(dots, Mapping) and all(n in DOTS for n in dots.values())
            room = Room(scene, tuple(furniture), seats, wall, dots)
            named += map(room.floor, range(room.views))
            if sorted(named) == sorted(scene.properties) and drawable and seats == slots:
                return room
    raise InputError("it does not fit the scene. Remove it, or generate the suite again.")


def location(state: State, name: str) -> tuple[str, str] | None:
    """The relation and the object by which a picture shows where something rests."""
    place, holder = state.places.get(name), state.holders.get(name)
    if holder and type_of(holder[1]) == "floor" and place not in (None, name):
        relations = (r for r, a, b in sorted(state.links) if (a, b) == (name, place))
        return next(relations, "under"), place
    return holder


def rows_of(holder: str, relation: str) -> tuple[Row, ...]:
    """A drawing's own rows, or else one that suits any drawing."""
    drawing, (left, top, right, _) = drawing_of(holder), extent(holder)
    middle, foot = drawing.width / 2, drawing.height + 34
    return drawing.rows.get(relation) or (
        {
            "ontop": (min(left, 10), max(right, 90), top + 2, 1),
            "inside": (15, 85, top + 30, 1),
            "onleft": (middle - 128, middle - 68, foot, 1),
            "onright": (middle + 68, middle + 128, foot, 1),
        }.get(relation, (middle - 64, middle + 64, foot, 2)),
    )


class _Layout:
    def __init__(self, room: Room, state: State) -> None:
        self.room, self.state = room, state
        self.groups: dict[tuple[str, str] | None, list[str]] = defaultdict(list)
        for name in room.slots:
            self.groups[location(state, name)].append(name)

    def spot(
        self, name: str, x: float, base: float, width: float = 999, height: float = 999
    ) -> Spot:
        """An object centred on x, shrunk if need be to a width and a height."""
        drawing, (left, top, right, bottom) = drawing_of(name), extent(name)
        scale = min(drawing.scale, width / (right - left), height / (bottom - top))
        corner = x - drawing.width / 2 * scale, base - drawing.height * scale
        contents = []
        for relation in ("inside", "under", "ontop", "onleft", "onright"):
            rows = tuple(
                (corner[0] + a * scale, corner[0] + b * scale, corner[1] + y * scale, places)
                for a, b, y, places in rows_of(name, relation)
            )
            contents += [(relation, spot) for spot in self.row(relation, name, rows)]
        return Spot(name, *corner, scale, tuple(contents))

    def row(self, relation: str, holder: str, rows: tuple[Row, ...]) -> Iterator[Spot]:
        if not (names := self.groups.get((relation, holder))):
            return
        each = max(rows[0][3], -(-len(names) // len(rows)))
        height: float = _TALLEST_STOWED if relation != "ontop" else 999
        height = min(height, rows[1][2] - rows[0][2]) if len(rows) > 1 else height
        for slot, name in self._assign_slots(names, each * len(rows)).items():
            left, right, base, _ = rows[slot // each]
            step = (right - left) / each
            yield self.spot(name, left + (slot % each + 0.5) * step, base, step * 0.98, height)

    def _assign_slots(self, names: list[str], count: int) -> dict[int, str]:
        """What has not moved keeps its place, and what was put beside a thing stands there."""
        start, seats = self.room.scene.start, dict[int, str]()
        for name in names:
            if (
                location(start, name) == location(self.state, name)
                and self.room.slots[name] < count
            ):
                seats.setdefault(self.room.slots[name], name)
        free = (slot for slot in reversed(range(count)) if slot not in seats)
        seats |= {next(free): name for name in names if name not in seats.values()}
        order = [seats[slot] for slot in sorted(seats)]
        links = [link for link in sorted(self.state.links) if set(link[1:]) <= set(names)]
        for relation, name, anchor in links:
            order.remove(name)
            order.insert(order.index(anchor) + (relation == "onright"), name)
        return dict(zip(sorted(seats), order, strict=True))
