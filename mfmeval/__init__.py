"""Evaluate multimodal models on embodied and physical reasoning.

The names in `__all__` are the public API. Each is imported on first use.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mfmeval.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from mfmeval import cli` asks here first, and must not pay for the whole API.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        api = import_module(f"{__name__}.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__getattr__("__all__"))
