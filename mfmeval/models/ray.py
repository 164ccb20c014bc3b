"""Replicas of one model as Ray actors. They get requests with their pixels, and return replies."""

import asyncio
import json
import os
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mfmeval.core.errors import InputError, RetryError, StopRunError, log
from mfmeval.core.registry import require
from mfmeval.core.request import Reply, Request, Video
from mfmeval.files.json import read_json
from mfmeval.files.paths import user_path
from mfmeval.models.loading import LoadedModel, load_model, parse_model_spec
from mfmeval.models.local import cluster
from mfmeval.models.local.checkpoint import model_files
from mfmeval.models.local.options import LocalOptions
from mfmeval.text.spec import format_spec, path_exists

MAX_WORKERS = 1024
PLACEMENT_SECONDS = 300.0
_MAX_FAILED_STARTS = 3
_CLOSE_SECONDS = 40.0
_MIN_IN_FLIGHT = 16
"""Requests in flight for each replica: enough that they do not all show the same media."""
_REMEMBERED_MEDIA = 50_000
_CHUNK_BYTES = 32 * 2**20
_JSON_FILES = ("schema", "extra_body", "headers")
"""Options that may name a file, whose content is sent to the workers in its place."""


class RayModel:
    """The model `spec` on a cluster. Its identity is that model's, so stored replies carry over.

    `address` is `local`, `auto` or the head's `HOST:PORT`. Nothing starts before the first request.
    """

    def __init__(self, spec: str, address: str, workers: int) -> None:
        require("ray", "ray")
        cluster.check_address(address)
        if not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"--workers {workers} should be from 1 to {MAX_WORKERS}.")
        self._source = _ModelSource(spec)
        info = self._source.loaded.info
        self.info = replace(
            info,
            concurrency=workers * max(info.concurrency, _MIN_IN_FLIGHT),
            local=info.local or self._source.self_hosted,  # so that models take turns on the GPUs
        )
        self.defaults = self._source.loaded.defaults
        self._address, self._workers = address, workers
        self._connection = ExitStack()
        self._replicas: list[_Replica] = []
        self._replica_by_media: OrderedDict[tuple[str, ...], _Replica] = OrderedDict()

    async def generate(self, request: Request) -> Reply:
        if not self._replicas:
            nodes = self._connection.enter_context(cluster.connection(self._address))
            placements = cluster.place_replicas(nodes, self._workers, gpus=self._source.wants_gpus)
            self._replicas = [_Replica(self._source, placement) for placement in placements]
        return await self._choose(request).generate(request)

    async def release(self, digest: str) -> None:
        """Let each replica drop what it holds of a whole clip, such as an upload."""
        if hasattr(self._source.loaded.model, "release"):
            await asyncio.gather(*(replica.release(digest) for replica in self._replicas))

    async def aclose(self) -> None:
        """Stop the replicas and disconnect. A later request starts them again."""
        replicas, self._replicas = self._replicas, []
        self._replica_by_media.clear()
        with self._connection:
            await asyncio.gather(*(replica.close() for replica in replicas))

    def _choose(self, request: Request) -> "_Replica":
        """The replica that has seen these media, or else the one with the least to do."""
        usable = [replica for replica in self._replicas if replica.failure is None]
        if not usable:
            raise StopRunError(f"no Ray worker is left: {self._replicas[0].failure}")
        for replica in usable:
            replica.start()
        usable = [replica for replica in usable if not replica.recovering] or usable
        media = _media(request)
        chosen = self._replica_by_media.pop(media, None)
        if chosen is None or chosen not in usable:
            chosen = min(usable, key=lambda replica: (replica.load, replica.requests))
        if media:
            self._replica_by_media[media] = chosen
            if len(self._replica_by_media) > _REMEMBERED_MEDIA:
                self._replica_by_media.popitem(last=False)
        return chosen


class _ModelSource:
    """What a worker needs to build the same model as the driver's."""

    def __init__(self, spec: str) -> None:
        self.loaded = load_model(spec)
        head, options = parse_model_spec(spec)
        self._head, self._options = head, options
        name = head.partition(":")[2]
        info = self.loaded.info
        self.self_hosted = not (info.endpoint or info.price_list or self.loaded.options.input_price)
        """Whether the workers do the work themselves, and do not just call a service."""
        self.wants_gpus = self.self_hosted and options.get("device") != "cpu"
        self._path_in_spec = name.rpartition(":")[0] if self.loaded.provider == "python" else name
        path = user_path(self._path_in_spec)
        has_files = self.loaded.provider == "python" or info.local
        self.path = path.resolve() if has_files and path.exists() else None
        self.base: Path | None = None
        """The folder of the model that a LoRA adapter is for."""
        local = getattr(self.loaded.model, "options", None)
        model = local.checkpoint if isinstance(local, LocalOptions) else None
        if model and model.commit is None and model.source != model.name:
            self.base = Path(model.source)
        for key in _JSON_FILES if self.loaded.provider != "python" else ():
            if options.get(key) and path_exists(options[key]):
                # A spec has no way to quote both kinds of quotation mark.
                options[key] = json.dumps(read_json(user_path(options[key]))).replace(
                    "'", r"\u0027"
                )

    def spec_at(self, path: Path | str | None, base: Path | str | None) -> str:
        """The spec, with its files in other places."""
        provider, _, name = self._head.partition(":")
        name = name if path is None else name.replace(self._path_in_spec, str(path), 1)
        return format_spec(f"{provider}:{name}", self._options | ({"base": base} if base else {}))


def _chunks(source: Path) -> Iterator[tuple[str, bytes]]:
    """Each file's name from the source's own name down, with a piece of its content."""
    for path in model_files(source) if source.is_dir() else [source]:
        name = path.relative_to(source.parent).as_posix()
        with path.open("rb") as file:
            yield name, file.read(_CHUNK_BYTES)  # also an empty file
            while chunk := file.read(_CHUNK_BYTES):
                yield name, chunk


class _Replica:
    """The driver's side of one actor, which it replaces when it dies."""

    def __init__(self, source: _ModelSource, placement: cluster.Placement) -> None:
        self.load = self.requests = 0
        self.recovering = False
        self.failure: str | None = None
        """Why this replica is out of use for good."""
        self._source, self._placement = source, placement
        self._actor: Any = None
        self._ready: asyncio.Task[None] | None = None
        self._deaths = 0
        self._has_answered = False

    def start(self) -> "asyncio.Task[None]":
        if self._ready is None:
            self._actor = self._placement.start(_Worker, self._placement.threads)
            self._ready = asyncio.create_task(self._prepare(self._actor))
        return self._ready

    async def generate(self, request: Request) -> Reply:
        ready, actor = self.start(), self._actor
        self.load, self.requests = self.load + 1, self.requests + 1
        try:
            await asyncio.shield(ready)
            if self.failure is not None or actor is not self._actor:
                raise RetryError(self.failure or "a Ray worker died while it started")
            if any(isinstance(part, Video) for part in request.parts()):
                request = await asyncio.to_thread(_with_clips_read, request)
            reply: Reply = await self._call(actor, "generate", request)
            self._has_answered = True
            return reply
        finally:
            self.load -= 1

    async def release(self, digest: str) -> None:
        if self._has_answered and self._actor is not None and not self.recovering:
            with suppress(RetryError):
                await self._call(self._actor, "release", digest)

    async def close(self) -> None:
        import ray

        if self._ready is None:
            return
        if not self._ready.cancel() and self.failure is None:
            with suppress(Exception):  # it may be dead or stuck, and is killed anyway
                await asyncio.wait_for(self._actor.close.remote(), _CLOSE_SECONDS)
        ray.kill(self._actor)

    async def _prepare(self, actor: Any) -> None:
        import ray

        try:
            theirs = await asyncio.wait_for(self._call(actor, "version"), PLACEMENT_SECONDS)
            if theirs != version("mfmeval"):
                raise StopRunError(f"it has mfmeval {theirs}, and the driver {version('mfmeval')}.")
            await self._build_model(actor)
            self.recovering = False
        except RetryError:
            return
        except Exception as error:
            waited = f"the cluster had no room for it within {PLACEMENT_SECONDS:.0f} s."
            self.failure = waited if isinstance(error, TimeoutError) else str(error)
            log.warning("A Ray worker cannot run %s: %s", self._source.loaded.name, self.failure)
            ray.kill(actor)

    async def _build_model(self, actor: Any) -> None:
        """From the worker's own files if they are the same, else from a copy of the driver's."""
        source, identity = self._source, dict(self._source.loaded.info.identity)
        paths: list[Path | str | None] = [source.path, source.base]
        # The adapter is copied before its base, which is large and may be there already.
        for position, path in enumerate((source.path, source.base)):
            if path is not None:
                with suppress(InputError):
                    await self._call(actor, "build", source.spec_at(*paths), identity)
                    return
                chunks = _chunks(path)
                while chunk := await asyncio.to_thread(next, chunks, None):
                    paths[position] = await self._call(actor, "receive", str(position), *chunk)
        await self._call(actor, "build", source.spec_at(*paths), identity)

    async def _call(self, actor: Any, method: str, *args: Any) -> Any:
        """Raises what the worker raised, or `RetryError` if it died."""
        import ray

        result = getattr(actor, method).remote(*args)
        try:
            return await result
        except asyncio.CancelledError:
            if ray.is_initialized():
                ray.cancel(result)
            raise
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            cause = f"a Ray worker died ({type(error).__name__}; is it out of memory?)"
            if actor is self._actor:
                ray.kill(actor)
                self._actor, self._ready, self.recovering = None, None, True
                self._deaths += 1
                if self._deaths >= _MAX_FAILED_STARTS and not self._has_answered:
                    self.failure = f"{cause} {self._deaths} times before its first reply."
            raise RetryError(cause) from error


class _Worker:
    """The Ray actor, which holds one copy of the model."""

    def __init__(self, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # Ray's own choice is 1
        self._loaded: LoadedModel | None = None
        self._slots = asyncio.Semaphore()
        self._copy: TemporaryDirectory[str] | None = None

    async def version(self) -> str:
        return version("mfmeval")

    async def receive(self, folder: str, name: str, chunk: bytes) -> str:
        """Append to one file of the model that the driver sends. Returns the model's path."""
        self._copy = self._copy or TemporaryDirectory(prefix="mfmeval-model-")
        path = Path(self._copy.name, folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(chunk)
        return str(Path(self._copy.name, folder, Path(name).parts[0]))

    async def build(self, spec: str, identity: dict[str, Any]) -> None:
        loaded = load_model(spec)
        own = loaded.info.identity
        differing = [key for key in {**identity, **own} if own.get(key) != identity.get(key)]
        if differing:
            raise InputError(
                f"its {key} is {own.get(key)}, and the driver's {identity.get(key)}."
                for key in differing
            )
        self._loaded = loaded
        self._slots = asyncio.Semaphore(loaded.options.concurrency or loaded.info.concurrency)

    async def generate(self, request: Request) -> Reply:
        assert self._loaded is not None
        async with self._slots:
            return await self._loaded.model.generate(request)

    async def release(self, digest: str) -> None:
        if self._loaded is not None and hasattr(self._loaded.model, "release"):
            await self._loaded.model.release(digest)

    async def close(self) -> None:
        with self._copy or ExitStack():
            if self._loaded is not None and hasattr(self._loaded.model, "aclose"):
                await self._loaded.model.aclose()


def _media(request: Request) -> tuple[str, ...]:
    """The case's own media: earlier messages hold few-shot examples, which all cases share."""
    for message in reversed(request.messages):
        if digests := tuple(part.digest for part in message.parts if not isinstance(part, str)):
            return digests
    return ()


def _with_clips_read(request: Request) -> Request:
    """Put each clip's bytes in the request, since a worker cannot read the driver's disk."""

    def carried(part: Any) -> Any:
        return replace(part, read=partial(bytes, part.read())) if isinstance(part, Video) else part

    messages = (replace(m, parts=tuple(map(carried, m.parts))) for m in request.messages)
    return replace(request, messages=tuple(messages))
