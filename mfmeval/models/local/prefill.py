"""Reads prompts into a decoder: one alone, or the ends of several that begin alike in one pass."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, TypeAlias

import torch

from mfmeval.models.local.states import NotShareableError, State, States
from mfmeval.models.local.vision_cache import fingerprint

Key: TypeAlias = tuple[tuple[str, Any, tuple[int, ...]], ...]
"""For each token: its kind, its id or a hash of the features that go there, and its position.

The same frames have other positions in a video that is slower.
"""

_FOR_EACH_TOKEN = ("attention_mask", "mm_token_type_ids", "position_ids")
_SUPPORTED_INPUTS = {
    *_FOR_EACH_TOKEN,
    "cache",
    "inputs_embeds",
    "logits_to_keep",
    "mm_encoder_outputs",
    "use_cache",
    *("second_per_grid_ts", "video_second_per_grid"),  # which went into `position_ids`
}


class Prompt:
    """A request as `generate` would hand it to the decoder, with its pictures encoded."""

    def __init__(self, decoder: Any, ids: Any, inputs: dict[str, Any]) -> None:
        _require_plain_decoder(decoder, inputs)
        self.decoder, self.ids, self.inputs = decoder, ids, inputs
        self.states = States(decoder.config, inputs.get("cache"))
        self.key = self._key()
        others = (place + 1 for place, (kind, _, _) in enumerate(self.key) if kind != "text")
        self.text_from = max(others, default=0)
        """From this token on there is only text."""

    def shares(self, other: Key) -> int:
        """How many of its first tokens the state of another prompt can stand for."""
        same = sum(takewhile(bool, (a == b for a, b in zip(self.key, other, strict=False))))
        usable = min(same, len(self.key) - 1)  # the last token gives the logits
        return 0 if self.states.recurrent and usable < len(other) else usable

    def read(self, prefix: State, reused: int, end: int | None = None) -> tuple[int, Any]:
        """Run the tokens from `reused` to `end`. Gives the number really reused, and the output."""
        inputs = self.inputs | {"cache": self.states.for_prompt(prefix, reused)}
        inputs |= {n: inputs[n][..., :end] for n in _FOR_EACH_TOKEN if inputs.get(n) is not None}
        media = self._media()
        for kind, encoded in list(media.items()):
            if not (seen := int((self.ids[0, :reused] == self._token_of(kind)).sum())):
                continue
            unseen = _feature_rows(media.pop(kind))[seen:]
            if len(unseen) and encoded.get("deepstack_features"):  # more features than these rows
                return self.read([], 0, end)
            if len(unseen):
                pooled = unseen[None] if torch.is_tensor(encoded.pooler_output) else [unseen]
                media[kind] = type(encoded)(pooler_output=pooled)
            inputs["mm_encoder_outputs"] = media or None
        inputs = self.decoder.prepare_inputs_for_generation(
            self.ids[:, :end],
            next_sequence_length=inputs["position_ids"].shape[-1] - reused,
            is_first_iteration=True,
            **inputs,
        )
        return reused, self.decoder(**inputs, return_dict=True)

    def _key(self) -> Key:
        if (embedded := self.inputs.get("inputs_embeds")) is not None:
            key: list[Any] = [("features", fingerprint(row)) for row in embedded[0].cpu()]
        else:
            key = [("text", token) for token in self.ids[0].tolist()]
            for kind, encoded in self._media().items():
                # Gemma reads a picture's tokens in both directions, so each stands for all of them.
                runs = list(_runs((self.ids[0] == self._token_of(kind)).tolist()))
                features = _feature_rows(encoded).split([len(run) for run in runs])
                for run, rows in zip(runs, features, strict=True):
                    key[run.start : run.stop] = [(kind, fingerprint(rows))] * len(run)
        positions = self.inputs["position_ids"].flatten(end_dim=-2).T.tolist()
        return tuple((one[0], one[1], tuple(at)) for one, at in zip(key, positions, strict=True))

    def _media(self) -> dict[str, Any]:
        """The encoder's output, under "image" and "video"."""
        encoded = self.inputs.get("mm_encoder_outputs") or {}
        return {kind: output for kind, output in encoded.items() if output}

    def _token_of(self, kind: str) -> Any:
        return getattr(self.decoder.config, f"{kind}_token_id")


def read_together(
    prompts: Sequence[Prompt], prefix: State, reused: Sequence[int]
) -> list[tuple[Any, State]]:
    """The logits and state of prompts that each have only text left after some of one prefix.

    Their tokens form a tree, which is laid out as one sequence. A mask shows each token only its
    own prompt, so nothing is padded, and what several prompts have in common is read once.
    """
    first, held = prompts[0], max(reused)
    nodes: dict[tuple[int, Any], int] = {}  # by the column of the token before, and the token
    sources, paths = [], []
    for prompt, start in zip(prompts, reused, strict=True):
        path = list(range(start))
        for place in range(start, len(prompt.key)):
            if (node := (path[-1], prompt.key[place])) not in nodes:
                nodes[node] = held + len(nodes)
                sources.append((prompt, place))
            path.append(nodes[node])
        paths.append(path)
    hidden = torch.ones(len(nodes), held + len(nodes), dtype=torch.bool)
    for (before, _), column in nodes.items():
        if before < held:
            hidden[column - held, : before + 1] = False
        else:
            hidden[column - held] = hidden[before - held]
        hidden[column - held, column] = False
    dtype, device = first.decoder.dtype, first.ids.device
    mask = torch.zeros(hidden.shape, dtype=dtype).masked_fill(hidden, torch.finfo(dtype).min)
    output = first.decoder(
        input_ids=torch.stack([prompt.ids[:, place] for prompt, place in sources], dim=-1),
        position_ids=torch.stack([p.inputs["position_ids"][..., at] for p, at in sources], dim=-1),
        attention_mask=mask[None, None].to(device),
        cache=first.states.for_prompt(prefix, held),
        logits_to_keep=torch.tensor([path[-1] - held for path in paths]),
        use_cache=True,
        return_dict=True,
    )
    return [
        (logits, first.states.read(output.cache, columns=torch.tensor(path)))
        for logits, path in zip(output.logits.unbind(1), paths, strict=True)
    ]


def _require_plain_decoder(decoder: Any, inputs: dict[str, Any]) -> None:
    given = {name for name, value in inputs.items() if value is not None}
    if decoder.config.model_type == "gemma3":  # where they only mark the pictures
        given.discard("token_type_ids")
    if given - _SUPPORTED_INPUTS or "position_ids" not in given:
        raise NotShareableError("its decoder takes other inputs")
    rope = str(getattr(decoder.config.get_text_config(), "rope_parameters", ""))
    if "dynamic" in rope or "longrope" in rope:
        raise NotShareableError("its positions depend on the sequence's length")


def _runs(marked: Sequence[bool]) -> Iterator[range]:
    for is_marked, group in groupby(range(len(marked)), marked.__getitem__):
        if is_marked:
            places = list(group)
            yield range(places[0], places[-1] + 1)


def _feature_rows(pictures: Any) -> Any:
    return torch.cat(
        [features.reshape(-1, features.shape[-1]) for features in pictures.pooler_output]
    )
