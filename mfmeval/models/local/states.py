"""What a decoder remembers of one sequence, and how such states become a transformers cache.

A state has an entry for each layer: the keys and values of an attention layer, the summaries of
a recurrent one, or nothing. A sliding-window layer keeps all of a prompt, so that any prefix can
be cut from it, and drops what its window has passed only once the reply has begun.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from transformers import DynamicCache, DynamicLayer

State: TypeAlias = list[tuple[Any, ...]]

_ATTENTION = {"DynamicLayer", "DynamicSlidingWindowLayer"}
_RECURRENT = "LinearAttentionLayer"
_STATELESS = "DummyLayer"
_RESUMABLE = "qwen3_5"
"""The family whose recurrent layers are known to read several tokens on top of a state."""


class NotShareableError(Exception):
    """This architecture must answer one request at a time, through its own `generate`."""


class States:
    """Reads and writes the caches of one decoder. `cache` is the empty one that `generate` made."""

    def __init__(self, config: Any, cache: Any) -> None:
        self._config, text = config, config.get_text_config()
        self._kinds = [type(layer).__name__ for layer in getattr(cache, "layers", ())]
        known = {*_ATTENTION, _STATELESS}
        if text.model_type.startswith(_RESUMABLE):
            known.add(_RECURRENT)
        chunked = getattr(text, "attention_chunk_size", None)
        if type(cache) is not DynamicCache or not known.issuperset(self._kinds) or chunked:
            raise NotShareableError("it keeps another kind of state")
        self.recurrent = _RECURRENT in self._kinds
        """Such a state cannot be cut: it serves only the prompts that hold all of its tokens."""
        windows = (getattr(layer, "sliding_window", torch.inf) for layer in cache.layers)
        self.window: float = min(windows, default=torch.inf)

    def read(self, cache: Any, row: int = 0, columns: Any = slice(None)) -> State:
        """One sequence of a batch. `columns` chooses among its tokens."""
        state: State = []
        for kind, layer in zip(self._kinds, cache.layers, strict=True):
            if kind == _RECURRENT:  # copied, because the layer writes into them
                summaries = layer.conv_states[0], layer.recurrent_states[0]
                state.append(tuple(part[row : row + 1].clone() for part in summaries))
            else:
                parts = (layer.keys, layer.values) if kind in _ATTENTION else ()
                state.append(tuple(part[row : row + 1, :, columns] for part in parts))
        return state

    def for_prompt(self, prefix: State, length: int) -> Any:
        """A cache that holds the first `length` tokens of a state, and will forget none."""
        cache = DynamicCache(config=self._config)
        for i, kind in enumerate(self._kinds):
            if kind in _ATTENTION:
                cache.layers[i] = DynamicLayer()
                if length:
                    _hold(cache.layers[i], *(part[:, :, :length] for part in prefix[i]))
            elif kind == _RECURRENT and length:
                _resume(cache.layers[i], prefix[i], length)
        return cache

    def for_replies(self, states: Sequence[State], width: int) -> Any:
        """One cache for these sequences, which are padded on the left to `width` tokens."""
        cache = DynamicCache(config=self._config)
        for i, (kind, layer) in enumerate(zip(self._kinds, cache.layers, strict=True)):
            sides = list(zip(*(state[i] for state in states), strict=True))
            if kind == _RECURRENT:
                _resume(layer, [torch.cat(side) for side in sides], width)
            elif kind in _ATTENTION:
                held = width
                if layer.is_sliding:
                    held, layer.cumulative_length = min(width, layer.sliding_window - 1), width
                _hold(layer, *(_padded(side, held) for side in sides))
        return cache


def _hold(layer: Any, keys: Any, values: Any) -> None:
    """`update` would copy them."""
    layer.lazy_initialization(keys, values)
    layer.keys, layer.values = keys, values


def _resume(layer: Any, summaries: Sequence[Any], length: int) -> None:
    convolution, summary = summaries
    layer.update_conv_state(convolution)
    layer.update_recurrent_state(summary)
    layer.cumulative_length_linear.fill_(length)


def _padded(parts: Sequence[Any], width: int) -> Any:
    _, heads, _, depth = parts[0].shape
    joined = parts[0].new_zeros(len(parts), heads, width, depth)
    for i, part in enumerate(parts):
        joined[i, :, -part.shape[2] :] = part[0, :, -width:]
    return joined
