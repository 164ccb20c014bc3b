"""Prefix caching and batched decoding for a transformers language model.

`generate` prepares each request as usual and is intercepted before its decoding loop. That is
safe for a causal decoder whose kind of state is known. Anything else, and anything that fails a
comparison with the unshared computation, raises `NotShareableError`.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from mfmeval.core.errors import log
from mfmeval.models.local.generation import Generation
from mfmeval.models.local.prefill import Key, Prompt, read_together
from mfmeval.models.local.states import NotShareableError, State
from mfmeval.models.local.vision_cache import TensorCache

_SHORT_END = 256
"""A prompt with more tokens than this left to read fills a pass by itself."""
_TOKENS_TOGETHER = 1024


@dataclass(slots=True)
class Row:
    """One generation's decoding state in the batch."""

    generation: Generation
    prompt: Prompt
    ids: Any
    processors: Any
    stopping: Any
    position: Any
    length: int = 0
    """How many of its tokens have been read. They are in `state`, or in row `index` of `cache`."""
    state: State = field(default_factory=list)
    prefix: Key = ()
    """Of the cached prompt that `state` belongs to, until its own has been read."""
    cache: Any = None
    index: int = 0
    done: bool = False

    @property
    def unread(self) -> int:
        return max(0, len(self.prompt.key) - self.length)

    def own_state(self) -> State:
        if self.cache is None:
            return self.state
        return self.prompt.states.read(self.cache, self.index, slice(-self.length, None))

    def advance(self, logits: Any) -> None:
        scores = self.processors(self.ids, logits.to(self.ids.device, torch.float32, copy=True))
        self.ids = torch.cat([self.ids, scores.argmax(-1, keepdim=True)], dim=-1)
        self.position = self.position + 1
        self.done = bool(self.stopping(self.ids, scores))


class SharedDecoder:
    def __init__(self, prefixes: TensorCache) -> None:
        self._prefixes = prefixes
        self._verified: list[set[str]] = []
        self._reads_together = True
        self._batch = 0
        """How many rows the latest cache has."""

    def start(self, generation: Generation) -> Row:
        """Read the prompt after its longest cached prefix, or leave a short end to `step`."""
        decoder, ids, processors, stopping, inputs = generation.generate(custom_generate=_intercept)
        prompt = Prompt(decoder, ids, inputs)
        row = Row(generation, prompt, ids, processors, stopping, inputs["position_ids"][..., -1:])
        known = max(self._prefixes, key=prompt.shares, default=())
        if reused := prompt.shares(known):
            row.prefix, row.state, row.length = known, self._prefixes.get(known), reused
        if not self._can_wait(prompt, reused):
            self._read_alone(row)
        return row

    def step(self, rows: list[Row], batch: int) -> None:
        """Read the ends of prompts that begin alike, or else add a token to a batch of rows."""
        if not (waiting := [row for row in rows if row.unread]):
            self._decode(rows[:batch])
            return
        first, *others = waiting
        alike, tokens = [first], first.unread
        for row in others:
            # It may have to give up a longer prefix, to begin from the same state.
            reused = row.prompt.shares(first.prefix)
            tokens_with_it = tokens + len(row.prompt.key) - reused
            if self._can_wait(row.prompt, reused) and tokens_with_it <= _TOKENS_TOGETHER:
                row.prefix, row.state, row.length = first.prefix, first.state, reused
                alike.append(row)
                tokens = tokens_with_it
        if len(alike) > 1:
            self._read_together(alike)
        else:
            self._read_alone(first)

    def _can_wait(self, prompt: Prompt, reused: int) -> bool:
        one_mask = not prompt.states.recurrent and len(prompt.key) <= prompt.states.window
        short_text = reused >= max(1, prompt.text_from, len(prompt.key) - _SHORT_END)
        return self._reads_together and one_mask and short_text

    def _read_alone(self, row: Row) -> None:
        prompt, state, start = row.prompt, row.state, row.length
        reused = None
        if prompt.states.recurrent and start < prompt.text_from < len(prompt.key):
            # Its state cannot be cut later, so it is kept where other questions will begin.
            reused, output = prompt.read(state, start, prompt.text_from)
            state, start = prompt.states.read(output.cache), prompt.text_from
            self._prefixes.put(prompt.key[:start], state)
        start, output = prompt.read(state, start)
        self._verify_prompt(prompt, start, output.logits[:, -1])
        row.length = start if reused is None else reused
        self._begin_reply(row, output.logits[:, -1], prompt.states.read(output.cache))

    def _read_together(self, rows: list[Row]) -> None:
        prompts, last = [row.prompt for row in rows], rows[-1]
        try:
            outputs = read_together(prompts, last.state, [row.length for row in rows])
            self._verify_prompt(last.prompt, last.length, outputs[-1][0], "a pass")
        except Exception as error:
            if out_of_memory(error):
                raise
            log.info("This model reads one prompt at a time: %r", error)
            self._reads_together = False
            return
        for row, (logits, state) in zip(rows, outputs, strict=True):
            self._begin_reply(row, logits, state)

    def _begin_reply(self, row: Row, logits: Any, state: State) -> None:
        if not row.prompt.states.recurrent:
            self._prefixes.put(row.prompt.key, state)
        row.generation.cached_tokens = row.length
        row.state, row.length = state, len(row.prompt.key)
        row.advance(logits)

    def _decode(self, rows: list[Row]) -> None:
        shortest, width = min(rows, key=lambda row: row.length), max(row.length for row in rows)
        alone, shared = None, {"padding", *_past_window(shortest.prompt, shortest.length)}
        if shared not in self._verified and shortest.length < width:
            alone = _next_logits([shortest], _merge([shortest]))
        cache = rows[0].cache
        in_place = all(row.cache is cache and row.index == i for i, row in enumerate(rows))
        if cache is None or not in_place or len(rows) != self._batch:
            cache, self._batch = _merge(rows), len(rows)
        logits = _next_logits(rows, cache)
        for i, row in enumerate(rows):
            if row is shortest and alone is not None:
                self._verify(shared, logits[i : i + 1], alone)
            row.state, row.cache, row.index, row.length = [], cache, i, row.length + 1
            row.advance(logits[i : i + 1])

    def _verify_prompt(self, prompt: Prompt, reused: int, logits: Any, *also: str) -> None:
        shared = {*also, *_past_window(prompt, len(prompt.key))}
        shared |= {kind for kind, _, _ in prompt.key[:reused]}
        shared |= {"what precedes a picture"} if reused < prompt.text_from else set()
        if reused and shared not in self._verified:
            self._verify(shared, logits, prompt.read([], 0)[1].logits[:, -1])

    def _verify(self, shared: set[str], logits: Any, unshared: Any) -> None:
        rounding = 1e-3 if logits.dtype == torch.float32 else 0.1
        if not (logits - unshared.float()).norm() <= rounding * unshared.float().norm():
            raise NotShareableError(f"sharing {' and '.join(sorted(shared))} changes its output")
        self._verified.append(shared)


def out_of_memory(error: Exception) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return any(sign in str(error) for sign in ("out of memory", "can't allocate memory"))


def _intercept(
    model: Any,
    input_ids: Any,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> Any:
    return model, input_ids, logits_processor, stopping_criteria, model_kwargs


def _past_window(prompt: Prompt, length: int) -> list[str]:
    return ["a sliding window"] if length > prompt.states.window else []


def _merge(rows: list[Row]) -> Any:
    width = max(row.length for row in rows)
    return rows[0].prompt.states.for_replies([row.own_state() for row in rows], width)


def _next_logits(rows: list[Row], cache: Any) -> Any:
    width, device = max(row.length for row in rows), rows[0].ids.device
    padding = torch.tensor([[width - row.length] for row in rows], device=device)
    output = rows[0].prompt.decoder(
        input_ids=torch.cat([row.ids[:, -1:] for row in rows]),
        position_ids=torch.cat([row.position for row in rows], dim=-2),
        attention_mask=(torch.arange(width + 1, device=device) >= padding).long(),
        cache=cache,
        use_cache=True,
        return_dict=True,
    )
    return output.logits[:, -1]
