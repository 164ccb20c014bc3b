"""Fills a new or empty folder, with everything or with nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mfmeval.core.errors import InputError
from mfmeval.files.lock import locked
from mfmeval.files.paths import user_path

_UNFINISHED = ".mfmeval-unfinished"


@contextmanager
def new_folder(out: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch folder, whose contents move into `out` if the block ends without an error.

    What a killed command has left of one does not count, and is removed.
    """
    folder = user_path(out)
    if folder.exists() and (not folder.is_dir() or set(os.listdir(folder)) - {_UNFINISHED}):
        raise InputError(f"{folder} is not an empty folder. Name a new one, or empty it first.")
    with locked(unfinished := folder / _UNFINISHED):
        try:
            shutil.rmtree(scratch := unfinished / "files", ignore_errors=True)
            scratch.mkdir()
            yield scratch
            for entry in list(scratch.iterdir()):
                entry.rename(folder / entry.name)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
