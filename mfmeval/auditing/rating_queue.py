"""One rater's way through the seeded sample. All of its state is in the run's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mfmeval.auditing.blind import BlindItem, Sampler, label_order, make_label, rater_name
from mfmeval.core.errors import InputError
from mfmeval.store import search
from mfmeval.store.records import Label
from mfmeval.store.run_store import RunStore


class StaleFormError(Exception):
    """The rating has changed since the page was made."""


@dataclass(frozen=True, slots=True)
class Position:
    item: str | None
    """The next one to rate."""
    items: Sequence[str]
    """The whole sample."""
    done: dict[str, Label]
    """In the order done. A skip has no value."""

    @property
    def skipped(self) -> int:
        return sum(label.value is None for label in self.done.values())

    @property
    def last(self) -> Label | None:
        """What an undo would take back. It is one that then comes up next."""
        before = set(self.items[: self.items.index(self.item)] if self.item else self.items)
        return next((x for x in reversed(self.done.values()) if x.item in before), None)

    @property
    def reached(self) -> list[str]:
        """Those that the rater may step between."""
        return [item for item in self.items if item in self.done or item == self.item]


class RatingQueue:
    """Every rater with the same seed gets the same items, so their ratings overlap."""

    def __init__(
        self, store: RunStore, rater: str, limit: int, seed: int, rubric: str | None = None
    ) -> None:
        self.rater = rater_name(rater)
        self._store, self._seed, self._sampler = store, seed, Sampler(store, rubric)
        self._items: list[str] = label_order(store, seed)["item"][:limit].tolist()
        store.add_labels([])  # a read-only run is refused now, and not at the first rating

    def position(self) -> Position:
        done = self._done()
        waiting = (item for item in self._items if item not in done)
        item = next((item for item in waiting if search.result_of_item(self._store, item)), None)
        return Position(item, self._items, done)

    def result_of(self, item: str) -> int:
        found = search.result_of_item(self._store, item) if item in self._items else None
        if found is None:
            raise InputError("this reply is not in the sample any more. Load the page again.")
        return found

    def show(self, item: str) -> BlindItem:
        return self._sampler.show(self.result_of(item))

    def version(self, item: str) -> int:
        """How often the rater has done something to an item. A form carries it, as `seen`."""
        return len(self._history(item))

    def rate(self, item: str, rating: float | None, note: str, seen: int | None = None) -> None:
        """Store a rating, or a skip for None, before returning. A skip leaves a rating as it is."""
        with self._store.database.transaction():
            held, rubric = self._done().get(item), self.show(item).rubric
            if held and (
                rating is None or (held.raw, held.note, held.scale) == (rating, note, rubric.scale)
            ):
                return
            self._check(item, seen)
            self._store.add_labels([make_label(item, rubric, self.rater, rating, self._seed, note)])

    def undo(self, item: str, seen: int | None = None) -> None:
        with self._store.database.transaction():
            if held := self._done().get(item):
                self._check(item, seen)
                self._take_back([held])

    def revisit(self) -> None:
        """Offer the skipped items again."""
        with self._store.database.transaction():
            self._take_back([label for label in self._done().values() if label.value is None])

    def note(self, item: str) -> str:
        """What the rater wrote last, also before an undo."""
        written = (x for x in reversed(self._history(item)) if x.note or x.value is not None)
        return next((label.note for label in written), "")

    def _check(self, item: str, seen: int | None) -> None:
        if seen not in (None, self.version(item)):
            raise StaleFormError

    def _take_back(self, labels: list[Label]) -> None:
        self._store.add_labels(replace(label, value=None, raw=None, note="") for label in labels)

    def _done(self) -> dict[str, Label]:
        sample, standing = set(self._items), search.standing_labels(self._store, self.rater)
        return {item: label for item, label in standing.items() if item in sample}

    def _history(self, item: str) -> list[Label]:
        return search.labels_by(self._store, self.rater, item)
