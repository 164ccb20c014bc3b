"""Turns a pair into two clips on disk and the two cases that describe them."""

from contextlib import closing
from pathlib import Path

from mfmeval.core.case import Case, Media
from mfmeval.core.errors import MfmevalError
from mfmeval.core.hashing import digest
from mfmeval.media.encode import write_video
from mfmeval.physics.generate.camera import Camera
from mfmeval.physics.generate.legibility import Viewing
from mfmeval.physics.generate.pairs import Pair, draw_pairs
from mfmeval.physics.generate.world import FPS, FRAMES, Take
from mfmeval.physics.taxonomy import load_taxonomy
from mfmeval.physics.verdict import QUESTION

_VERSION = 2
"""In every id, so that no run takes a clip of another version for the one that it saw."""
_CALMER_TRIES = 5


def write_pair(folder: Path, seed: int, number: int) -> list[Case]:
    """The two cases of a pair, whose clips go into the folder of its split."""
    legible = 0
    for pair in draw_pairs(seed, number):
        with closing(Camera(pair.scene)) as camera:
            if (viewing := Viewing(camera, pair)).is_legible():
                legible += 1
                if legible >= _CALMER_TRIES or viewing.balances_motion():
                    name = f"{seed}-{number}-v{_VERSION}"
                    return _write(folder / pair.family.split, name, pair, camera)
    raise MfmevalError(f"no scene shows the fault of pair {number}. Does OpenGL draw anything?")


def _write(folder: Path, name: str, pair: Pair, camera: Camera) -> list[Case]:
    correct, faulty = pair.takes[0], pair.takes[-1]
    frames = [camera.shoot(correct, frame) for frame in range(FRAMES)]
    shared = faulty.faults[0].onset + 1
    other = frames[:shared] + [camera.shoot(faulty, frame) for frame in range(shared, FRAMES)]
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    cases = [_case(folder, f"{pair.family.name}-{name}", pair, take) for take in (correct, faulty)]
    for case, pixels in zip(cases, (frames, other), strict=True):
        write_video(case.media[0].path, pixels, FPS)
    return cases


def _case(folder: Path, group: str, pair: Pair, take: Take) -> Case:
    """The tags are the pair's, so that every tag's clips are half correct and half faulty."""
    faults = pair.takes[-1].faults
    case_id = f"{group}/{'faulty' if take.faults else 'correct'}"
    spans = [
        {"category": fault.category, "start": fault.onset / FPS, "end": fault.end / FPS}
        for fault in take.faults
    ]
    return Case(
        id=case_id,
        kind="violation",
        question=QUESTION,
        media=(Media(folder / "clips" / f"{digest(case_id)[:12]}.mp4"),),
        answer=load_taxonomy().resolve(fault.category for fault in take.faults) or False,
        group=group,
        tags={
            "split": pair.family.split,
            "family": pair.family.name,
            "category": faults[0].category,
            "severity": pair.severity,
            "faults": "single" if len(faults) == 1 else "multiple",
        },
        context={"caption": pair.family.caption},
        reference={"pair": group, "spans": spans},
    )
