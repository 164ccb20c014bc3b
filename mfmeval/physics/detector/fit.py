"""Trains a detector on the labelled clips of a suite, and saves it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError, MediaError, unknown
from mfmeval.core.hashing import digest, digest_bytes
from mfmeval.core.registry import require
from mfmeval.core.suite import Suite
from mfmeval.files.new_folder import new_folder
from mfmeval.media.library import MediaLibrary
from mfmeval.physics.detector import saved
from mfmeval.suites.groups import link_groups

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, slots=True)
class Fitted:
    faulty: int
    normal: int
    unlabelled: int
    unreadable: list[str]
    """What is wrong with each clip that was left out."""


@dataclass(frozen=True, slots=True)
class _Clips:
    """The cases whose clips can be read, and the problems of the rest."""

    cases: list[Case]
    features: "list[Tensor]"
    keys: list[str]
    digests: dict[Path, str]
    problems: list[str]


def fit_detector(
    method: str, suite: Suite, out: Path | str, *, progress: Callable[[], object] = lambda: None
) -> Fitted:
    """Only whether a clip is faulty is used: not its categories, spans or matched pair."""
    if method not in saved.METHODS:
        raise InputError(unknown("detector", method, saved.METHODS))
    labelled = [c for c in suite.cases if c.kind == "violation" and c.answer is not None]
    if not labelled:
        raise InputError(
            f"{suite.name} has no violation case with a label. For a table of clips, or a folder "
            "for each label, name the suite as physixfails:PATH."
        )
    _assign_folds(labelled, {})  # too few clips are reported before any is read
    require(*saved.REQUIRES)
    with new_folder(out) as folder:
        import torch

        from mfmeval.physics.detector.features import BACKBONE, EMBEDDING, pretrained_backbone
        from mfmeval.physics.detector.network import Network

        clips = _read_clips(labelled, backbone := pretrained_backbone(), progress)
        try:
            folds = torch.tensor(_assign_folds(clips.cases, clips.digests))
        except InputError as error:
            raise InputError([*clips.problems, *error.problems]) from None
        features = torch.stack(clips.features)
        faulty = torch.tensor([bool(case.answer) for case in clips.cases])
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = Network(method, backbone, features.shape[2] - EMBEDDING)
            network.learn(features, faulty, folds)
        (folder / saved.WEIGHTS_FILE).write_bytes(weights := network.to_bytes())
        about = saved.Description(method, BACKBONE, suite.name, digest_bytes(weights), clips.keys)
        about.write(folder)
    count = int(faulty.sum())
    return Fitted(count, len(faulty) - count, len(suite.cases) - len(labelled), clips.problems)


def _read_clips(
    cases: Sequence[Case], backbone: "nn.Module", progress: Callable[[], object]
) -> _Clips:
    """Each clip is sampled exactly as a run would sample it for the detector."""
    from mfmeval.physics.detector.features import snippet_features

    clips = _Clips([], [], [], {}, [])
    with closing(MediaLibrary()) as library:
        for case in cases:
            try:
                if len(case.media) != 1:
                    raise MediaError("a detector needs exactly one clip to look at.")
                visual = library.register(case.media[0])
                frames = list(library.frames(visual, saved.SAMPLING))
            except MediaError as error:
                clips.problems.append(f"case {case.id}: {error}")
            else:
                clips.cases.append(case)
                clips.features.append(snippet_features(frames, backbone))
                clips.keys.append(saved.clip_key(frames))
                clips.digests[case.media[0].path] = visual.digest
            progress()
    return clips


def _assign_folds(cases: Sequence[Case], digests: dict[Path, str]) -> list[int]:
    """A fold for each case, so that a group stays together and every fold has both labels."""
    groups, labels = link_groups(cases, digests), defaultdict(set)
    for case, group in zip(cases, groups, strict=True):
        labels[group].add(bool(case.answer))
    faulty, normal = (sum(label in own for own in labels.values()) for label in (True, False))
    if min(faulty, normal) < saved.FOLDS:
        raise InputError(
            f"training needs at least {saved.FOLDS} groups with a faulty clip, and as many with "
            f"a normal one. There are {faulty:,} and {normal:,}: add clips."
        )
    # Normal groups, then mixed ones, then faulty ones: each label's groups follow one another.
    order = sorted(labels, key=lambda group: (sorted(labels[group]), digest(group)))
    folds = {group: position % saved.FOLDS for position, group in enumerate(order)}
    return [folds[group] for group in groups]
