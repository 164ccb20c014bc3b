"""Whether a clip's label can be told from the frames that a model gets by default."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mfmeval.physics.generate.camera import WIDTH, Camera
from mfmeval.physics.generate.pairs import Pair
from mfmeval.physics.generate.world import SHOWN, Array, Fault, Take

_VISIBLE_STEP = 25
"""The change in a colour channel that counts as seen."""
_VISIBLE_PIXELS = 200
_PLAIN, _GLIMPSED = 0.6, 0.25
"""Of the most pixels that a prop ever takes up."""
_EDGE = 24
_CALMER = {
    *("weightlessness", "anti-gravity", "delayed-gravity", "appearance-disappearance"),
    *("direction-change", "clipping-through", "biomechanics", "buoyancy", "optics"),
}
"""Faults that can leave a clip with less motion than its correct twin. The others add some."""


class Viewing:
    """A pair, in the frames that are shown."""

    def __init__(self, camera: Camera, pair: Pair) -> None:
        self._camera, self._pair = camera, pair
        self._frames: dict[int, Array] = {}

    def is_legible(self) -> bool:
        takes = self._pair.takes
        return all(map(self._can_be_followed, (takes[-1], takes[0]))) and all(
            self._differ(without, take) for without, take in pairwise(takes)
        )

    def balances_motion(self) -> bool:
        """Whether the faulty clip is the calmer one, where its fault allows that."""
        correct, faulty = self._pair.takes[0], self._pair.takes[-1]
        if faulty.faults[0].category not in _CALMER:
            return True
        return motion(self._shot(faulty)) < motion(self._shot(correct))

    def _shot(self, take: Take) -> Array:
        if len(take.faults) not in self._frames:
            self._frames[len(take.faults)] = np.stack([self._camera.shoot(take, n) for n in SHOWN])
        return self._frames[len(take.faults)]

    def _differ(self, without: Take, take: Take) -> bool:
        change = np.abs(self._shot(without).astype(np.int16) - self._shot(take)).max(axis=3)
        seen = (change > _VISIBLE_STEP).sum(axis=(1, 2)) >= _VISIBLE_PIXELS
        return bool(seen.sum() >= 2)

    def _can_be_followed(self, take: Take) -> bool:
        """A prop with a fault stays in plain view. No other seems to vanish or to appear."""
        geoms = np.stack([self._camera.geoms(take, frame) for frame in SHOWN])
        faults = {fault.prop: fault for fault in self._pair.takes[-1].faults}
        for prop in self._pair.scene.props:
            columns = (geoms == take.geom(prop)).sum(axis=1)
            share = columns.sum(axis=1) / max(columns.sum(axis=1).max(), 1)
            if fault := faults.get(prop):
                least = _GLIMPSED if fault.category == "clipping-through" else _PLAIN
                is_followed = all(share[list(_wanted(fault, take))] >= least)
            else:
                is_followed = all(_passes_at_the_edge(share >= _GLIMPSED, columns))
            if not is_followed:
                return False
        return True


def motion(frames: Array) -> float:
    """The mean change of a pixel from one frame to the next."""
    return float(np.abs(np.diff(frames.astype(np.int16), axis=0)).mean())


def _wanted(fault: Fault, take: Take) -> Iterator[int]:
    """The shown frames in which the prop of a fault has to be seen: the last two before the fault,
    and those after it."""
    vanishes = fault.category == "appearance-disappearance"
    first = max(sum(frame <= fault.onset for frame in SHOWN) - 2, 0)
    for index, frame in list(enumerate(SHOWN))[first:]:
        is_during = fault.onset < frame < fault.end
        if fault in take.faults:
            yield from [index] * (not (vanishes and is_during))
        elif vanishes and is_during:  # or it might only have gone behind something
            yield index


def _passes_at_the_edge(seen: Array, columns: Array) -> Iterator[bool]:
    """For each time that a prop comes into view or goes out of it."""
    for index in np.flatnonzero(seen[:-1] != seen[1:]):
        taken = np.flatnonzero(columns[index + int(seen[index + 1])])
        yield bool(taken[0] < _EDGE or taken[-1] >= WIDTH - _EDGE)
