"""A user's own class as a model: `python:my_file.py:MyModel`, or an object given to `run`."""

import asyncio
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mfmeval.core.errors import InputError, MfmevalError, StopRunError
from mfmeval.core.hashing import digest, digest_bytes
from mfmeval.core.model import ModelInfo
from mfmeval.core.request import Reply, Request
from mfmeval.core.spec import build


class OwnModel:
    """Lets `generate` be plain or async, return a text or a `Reply`, and `info` be absent."""

    def __init__(self, instance: Any, origin: Mapping[str, Any] | None = None) -> None:
        kind = type(instance)
        if not callable(getattr(instance, "generate", None)):
            raise InputError(f"{kind.__name__} is not a model: it has no generate(request).")
        self._instance = instance
        self._is_async = inspect.iscoroutinefunction(instance.generate)
        declared = getattr(instance, "info", None)
        if not isinstance(declared, ModelInfo):
            declared = ModelInfo(concurrency=16 if self._is_async else 1)
        if origin is None:
            attributes = None if declared.identity else _attributes_digest(instance)
            origin = {"source": _code_digest(kind), "attributes": attributes}
        identity = {"class": kind.__name__, **origin, **declared.identity}
        self.info = replace(declared, identity=identity)

    async def generate(self, request: Request) -> Reply:
        if self._is_async:
            reply = await self._instance.generate(request)
        else:
            reply = await asyncio.to_thread(self._instance.generate, request)
        if not isinstance(reply, str | Reply):
            raise StopRunError(
                f"{type(self._instance).__name__}.generate returned a {type(reply).__name__}; "
                "it must return a text or a Reply."
            )
        return Reply(reply) if isinstance(reply, str) else reply

    async def aclose(self) -> None:
        if hasattr(self._instance, "aclose"):
            await self._instance.aclose()


class PythonModel(OwnModel):
    """`python:FILE.py:CLASS` or `python:MODULE:CLASS`. Options go to the class's constructor."""

    def __init__(self, name: str, /, **options: str) -> None:
        place, _, attribute = name.rpartition(":")
        if not place:
            raise InputError(f"write python:{name} as python:FILE.py:CLASS.")
        try:
            module = _import(place)
            if not hasattr(module, attribute):
                raise InputError(f"{place} defines no {attribute!r}.")
            instance = build(getattr(module, attribute), options=options, where=f"python:{name}")
        except MfmevalError:
            raise
        except Exception as error:
            raise InputError(f"python:{name}: {type(error).__name__}: {error}") from error
        source = digest_bytes(Path(module.__file__).read_bytes()) if module.__file__ else None
        super().__init__(instance, {"source": source, "options": options})


class _FreshLoader(SourceFileLoader):
    """Ignores cached bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _import(place: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    path = Path(place).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"the model's file {place} does not exist.")
    source = path.read_bytes()
    name = f"_mfmeval_model_{digest_bytes(source)}"
    spec = importlib.util.spec_from_file_location(name, path, loader=_FreshLoader(name, str(path)))
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    spec.loader.exec_module(module)
    return module


def _code_digest(kind: type) -> str:
    """Of the class's source, or of its compiled methods in a notebook, which keeps no source."""
    try:
        return digest_bytes(inspect.getsource(kind).encode())
    except (OSError, TypeError):
        codes = [f.__code__ for _, f in inspect.getmembers(kind, inspect.isfunction)]
        return digest_bytes(repr([_describe(code) for code in codes]).encode())


def _describe(code: Any) -> Any:
    if isinstance(code, frozenset):
        return sorted(map(repr, code))
    if not inspect.iscode(code):
        return code
    return code.co_code, code.co_names, [_describe(constant) for constant in code.co_consts]


def _attributes_digest(instance: object) -> str:
    """Objects of one class with other settings must not share replies. One may be a key."""
    attributes = getattr(instance, "__dict__", {}).items()
    plain = {k: str(v) for k, v in attributes if isinstance(v, str | int | float | Path)}
    return digest(plain)
