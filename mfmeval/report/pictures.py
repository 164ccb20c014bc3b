"""Finds the pixels that a stored run refers to, and nothing else."""

from dataclasses import replace
from pathlib import PureWindowsPath

from mfmeval.core.case import Answer
from mfmeval.core.errors import MediaError
from mfmeval.core.request import Image, Sampling, Visual
from mfmeval.media.encode import shrink, to_image, to_pil
from mfmeval.media.library import MediaLibrary
from mfmeval.report.kinds import answer_picture
from mfmeval.store.records import HashedCase
from mfmeval.store.run_store import RunStore

THUMBNAIL_SIDE = 320
_THUMBNAIL_BYTES = 40_000
_OPENING_SECONDS = 0.5
"""A clip's thumbnail is from its opening, since a later frame takes far longer to reach."""


def locate(store: RunStore, library: MediaLibrary, visual: Visual) -> None:
    """Let the library know where the run found this content. Raises if it is there no longer."""
    if library.path_of(visual.digest) is not None:
        return
    records = store.files(visual.digest)
    for record in records:
        library.remember(record)
    if library.path_of(visual.digest) is None:
        name = _file_name(records[0].path) if records else "This file"
        raise MediaError(f"{name} has been moved, removed or changed since the run.")


def visual_of(store: RunStore, library: MediaLibrary, hashed: HashedCase, position: int) -> Visual:
    """One of a case's media, ready for the library to decode."""
    if not hashed.visuals:
        name = _file_name(str(hashed.case.media[position].path))
        raise MediaError(f"{name} was missing or unreadable when the run was made.")
    locate(store, library, hashed.visuals[position])
    return hashed.visuals[position]


def drawn_scene(store: RunStore, result_id: int) -> Image | None:
    """The first picture that the strategy drew, as a game does."""
    return next((x for call in store.calls(result_id, 1) for x in call.request.images), None)


def marked_picture(
    store: RunStore, library: MediaLibrary, hashed: HashedCase, answer: Answer, side: int
) -> Image:
    """The case's first picture, or its clip's opening, with any answers that can be drawn on it."""
    case, visual = hashed.case, visual_of(store, library, hashed, 0)
    if visual.is_video:
        end = (visual.start or 0) + _OPENING_SECONDS
        return library.frames(
            replace(visual, end=min(end, visual.end or end)), Sampling(1, max_side=side)
        )[0]
    here = replace(case.media[0], path=library.path_of(visual.digest) or case.media[0].path)
    picture = library.frames(visual, Sampling(max_side=side))[0]
    return answer_picture(replace(case, media=(here, *case.media[1:])), answer, picture)


def thumbnail(
    store: RunStore, library: MediaLibrary, result_id: int, answer: Answer = None
) -> Image | None:
    """None for a case without pictures. Raises `MediaError` if they cannot be shown."""
    hashed = store.case(result_id)
    if hashed.case.media:
        picture = marked_picture(store, library, hashed, answer, THUMBNAIL_SIDE)
    elif (scene := drawn_scene(store, result_id)) is not None:
        picture = scene
    else:
        return None
    if len(picture.data) > _THUMBNAIL_BYTES:
        return to_image(shrink(to_pil(picture), THUMBNAIL_SIDE))
    return picture


def _file_name(path: str) -> str:
    """Without its folders, whichever system wrote the run."""
    return PureWindowsPath(path).name
