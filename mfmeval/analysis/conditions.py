"""What the replies show about how variants were really run, where a reader must know of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from mfmeval.analysis.factors import Parts
from mfmeval.core.results import Status
from mfmeval.engine.shards import parse_shard
from mfmeval.store.records import FEW_TOKENS, LEFT_OUT, SERVED, Call, Variant
from mfmeval.store.run_store import RunStore
from mfmeval.text.numbers import listed

_LOCAL = ("hf:", "vllm:")
_GREEDY, _BY_DEFAULT = "greedy", "the server's default, which usually samples"
_WITHOUT = {
    "temperature": "refused a temperature, so none was sent",
    "video": "got some clips as frames despite video=true, since they could not be made a video",
}


@dataclass(frozen=True)
class Conditions:
    """Those of one variant."""

    model: str = ""
    prompt: str = ""
    parts: Parts = field(default_factory=Parts)
    sampling: str | None = None
    """None if that is up to the user's own code, or there was no call."""
    served: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The versions that answered, by its model and each of its judges."""
    lost_pictures: bool = False
    left_out: Sequence[str] = ()
    """The settings that some of its model's requests went without."""
    shards: str = ""
    """Those that its run holds, if it lacks others."""
    of_labels: Sequence[str] = ()
    """Notes on its run's human labels."""


def read_conditions(
    store: RunStore, rows: Mapping[str, pd.DataFrame], variants: Sequence[Variant] = ()
) -> dict[str, Conditions]:
    """Both are by the variant's name. The run's `variants` are read if they are not given."""
    served, few, left_out = map(store.observations, (SERVED, FEW_TOKENS, LEFT_OUT))
    shards = _shards(store)

    def of(variant: Variant, own: pd.DataFrame) -> Conditions:
        answered = own["result_id"][own["status"] != Status.ERROR]
        calls = store.calls(int(answered.iloc[0]), 1) if len(answered) else []
        parts = Parts.of(variant, whole_clips=any(call.native_video for call in calls))
        model, judges = variant.model.name, own["judge"].dropna().unique()
        return Conditions(
            model=model,
            prompt=variant.prompt.name,
            parts=parts,
            sampling=_sampling(variant, calls[0]) if calls else None,
            served={parts.model.head: served.get(model, ())}
            | {f"the judge {judge}": served.get(judge, ()) for judge in judges},
            lost_pictures=model in few,
            left_out=left_out.get(model, ()),
            shards=shards,
        )

    return {
        one.name: of(one, rows[one.name])
        for one in variants or store.variants()
        if one.name in rows
    }


def _shards(store: RunStore) -> str:
    shards = [parse_shard(command.get("shard")) for command in store.commands()]
    held = sorted({shard for shard in shards if shard})
    is_part = held and all(shards) and len(held) < max(shard.of for shard in held)
    return listed(list(map(str, held))) if is_part else ""


def _sampling(variant: Variant, call: Call) -> str | None:
    heat = call.request.temperature
    if isinstance(sent := call.reply.notes.get("sent"), dict):
        if "temperature" not in sent:
            return _BY_DEFAULT
    elif not str(variant.model.settings.get("spec")).startswith(_LOCAL):
        return None
    return f"temperature {heat:g}" if heat else _GREEDY


def cautions(variants: Sequence[Conditions], of_sampling: bool = True) -> Iterator[str]:
    versions = defaultdict[str, dict[str, None]](dict)
    for name, own in (item for variant in variants for item in variant.served.items()):
        versions[name] |= dict.fromkeys(own)
    for name, seen in versions.items():
        if len(seen) > 1:
            yield (
                f"Warning: {name} was served in {len(seen):,} versions, {listed(list(seen))}, so "
                "these replies are not all one model's. Name a fixed version to avoid that."
            )
    if cut := dict.fromkeys(one.model for one in variants if one.lost_pictures):
        yield (
            f"Warning: for some requests to {listed(list(cut))}, the server counted too few tokens "
            "to hold the pictures, and has probably dropped some. Raise its context length, and "
            "run again with a new --out."
        )
    for setting, warning in _WITHOUT.items():
        if models := dict.fromkeys(one.model for one in variants if setting in one.left_out):
            yield f"Warning: {listed(list(models))} {warning}."
    for shards in dict.fromkeys(one.shards for one in variants if one.shards):
        yield f"Warning: a run holds only shard {shards} of its cases. `mfmeval merge` joins them."
    yield from dict.fromkeys(note for one in variants for note in one.of_labels)
    if of_sampling:
        yield from _unlike_sampling(variants)


def _unlike_sampling(variants: Sequence[Conditions]) -> Iterator[str]:
    known = [one for one in variants if one.sampling]
    if len(ways := dict.fromkeys(one.sampling for one in known)) < 2:
        return
    namings = (
        [one.parts.model.head for one in known],
        [one.parts.prompt.head for one in known],
        [one.model for one in known],
        [f"{one.model}/{one.prompt}" for one in known],
    )
    uses = [list(dict.fromkeys(zip(x, (y.sampling for y in known), strict=True))) for x in namings]
    shortest = next((own for own in uses if len(dict(own)) == len(own)), uses[-1])
    each = (f"{way} ({listed([name for name, own in shortest if own == way])})" for way in ways)
    yield (
        f"The variants differ in sampling: {'; '.join(each)}. That can be a part of any "
        "difference between them."
    )
