"""A user's own class as a model: `python:my_file.py:MyModel`, or an object given to `run`."""

import asyncio
import inspect
import secrets
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from mfmeval.core.errors import InputError, MfmevalError, StopRunError, log
from mfmeval.core.fingerprint import Fingerprint, class_digest
from mfmeval.core.hashing import digest_bytes
from mfmeval.core.model import ModelInfo
from mfmeval.core.probabilities import with_probabilities
from mfmeval.core.request import Reply, Request
from mfmeval.files.own_code import module_with
from mfmeval.text.json import to_plain
from mfmeval.text.spec import build

_STOPS = get_args(Reply.__annotations__["stop"])

_left_as: dict[int, tuple[str, str]] = {}
"""By an object's id: its state when its last run ended, and what stood for it in that run."""


class OwnModel:
    """Lets `generate` be plain or async, return a text or a `Reply`, and `info` be absent."""

    def __init__(self, instance: Any, origin: Mapping[str, Any] | None = None) -> None:
        self._instance, self._name = instance, type(instance).__name__
        if not callable(getattr(instance, "generate", None)):
            raise InputError(f"{self._name} is not a model: it has no generate(request).")
        self._is_async = inspect.iscoroutinefunction(instance.generate)
        self._threads: ThreadPoolExecutor | None = None
        self._calls = weakref.WeakSet[Future[Any]]()
        self._state: str | None = None
        declared = getattr(instance, "info", None)
        if not isinstance(declared, ModelInfo):
            declared = ModelInfo(concurrency=16 if self._is_async else 1)
        self._fingerprint = _plain_attributes if declared.identity else Fingerprint
        if origin is None:
            self._state = _state_of(instance, self._fingerprint(instance))
            state = None if declared.identity else self._state
            origin = {"source": class_digest(type(instance)), "state": state}
        self.undeclared = self._state if declared.identity else None
        """A hash of the plain attributes of an object whose identity is declared without them."""
        try:
            identity = to_plain({"class": self._name, **origin, **declared.identity})
        except TypeError as error:
            raise InputError(f"the identity of {self._name}: {error}.") from None
        self.info = replace(declared, identity=identity)

    async def generate(self, request: Request) -> Reply:
        try:
            if self._is_async:
                reply = await self._instance.generate(request)
            else:
                self._threads = self._threads or ThreadPoolExecutor(1024)
                call = self._threads.submit(self._instance.generate, request)
                self._calls.add(call)
                reply = await asyncio.wrap_future(call)
        except SystemExit:
            raise StopRunError(f"{self._name}.generate called sys.exit().") from None
        reply = Reply(reply) if isinstance(reply, str) else reply
        if not (isinstance(reply, Reply) and isinstance(reply.text, str) and reply.stop in _STOPS):
            raise StopRunError(
                f"{self._name}.generate returned {reply!r:.80}. It must return a text, or a Reply "
                f"whose text is a text and whose stop is one of {', '.join(_STOPS)}."
            )
        if not request.candidates:
            return reply
        return with_probabilities(reply, _of_candidates(reply.probabilities, request.candidates))

    async def aclose(self) -> None:
        threads, self._threads = self._threads, None
        if threads:
            threads.shutdown(wait=False, cancel_futures=True)
            if any(call.running() for call in self._calls):
                log.warning(
                    "%s.generate cannot be stopped, so Python waits for it before it exits. Its "
                    "reply will not be stored: interrupt again to leave at once.",
                    self._name,
                )
        try:
            if inspect.isawaitable(closing := getattr(self._instance, "aclose", lambda: None)()):
                await closing
        finally:
            if self._state is not None:
                _remember(self._instance, self._fingerprint(self._instance), self._state)


def _of_candidates(mass: Mapping[str, float] | None, candidates: Sequence[str]) -> dict[str, float]:
    """A model may list other tokens too, and spell a candidate in several ways."""
    # A letter keeps its case, because "a" is also a word.
    words = {word.lower(): word for word in candidates if len(word) > 1}
    found = defaultdict[str, float](float)
    for token, share in (mass or {}).items():
        spelled = str(token).strip()
        if (word := words.get(spelled.lower(), spelled)) in candidates:
            found[word] += share
    return dict(found)


def _plain_attributes(instance: object) -> Fingerprint:
    held = getattr(instance, "__dict__", {})
    plain = {k: v for k, v in held.items() if isinstance(v, str | int | float | Path | None)}
    return Fingerprint(partial(dict, **plain | {"name": None}))


def _state_of(instance: object, found: Fingerprint) -> str:
    """What a run itself did to an object, such as counting its calls, does not make it another."""
    left, state = _left_as.get(id(instance), ("", ""))
    if left == found.digest:
        return state
    if not found.opaque:
        return found.digest
    log.warning(
        "Warning: %s holds a %s, which may change its replies, so they are reused for this object "
        "only. To resume with another, give it info = ModelInfo(identity={...}).",
        *(type(instance).__name__, found.opaque[0]),
    )
    _remember(instance, found, state := secrets.token_hex(16))
    return state


def _remember(instance: object, found: Fingerprint, state: str) -> None:
    with suppress(TypeError):  # it has slots, so nothing would tell when its id is free again
        weakref.finalize(instance, _left_as.pop, id(instance), None)
        _left_as[id(instance)] = found.digest, state


class PythonModel(OwnModel):
    """`python:FILE.py:CLASS` or `python:MODULE:CLASS`. Options go to the class's constructor."""

    def __init__(self, name: str, /, **options: str) -> None:
        place, _, attribute = name.rpartition(":")
        if not place:
            raise InputError(f"write python:{name} as python:FILE.py:CLASS.")
        try:
            module = module_with(place, attribute, "model")
            instance = build(getattr(module, attribute), options=options, where=f"python:{name}")
        except MfmevalError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"python:{name}: {type(error).__name__}: {error}") from error
        source = digest_bytes(Path(module.__file__).read_bytes()) if module.__file__ else None
        code = class_digest(type(instance))  # its bases may be in other files
        super().__init__(instance, {"source": source, "code": code, "options": options})
