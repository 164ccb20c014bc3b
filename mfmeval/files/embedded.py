"""Keeps the pictures and clips that a table holds in its cells as files in the user's cache.

In the table, each is replaced by a reference: `embedded:` and its path within the cache.
"""

import base64
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from mfmeval.core.errors import InputError
from mfmeval.core.hashing import digest_bytes
from mfmeval.files.paths import user_path
from mfmeval.files.text import MAX_FILE_BYTES, TOO_LARGE

PREFIX = "embedded:"

_SUFFIXES = {
    rb"\xff\xd8\xff": ".jpg",
    rb"\x89PNG": ".png",
    rb"GIF8[79]a": ".gif",
    rb"RIFF....WEBP": ".webp",
    rb"RIFF....AVI ": ".avi",
    rb"BM....\0\0\0\0": ".bmp",
    rb"II\*\0|MM\0\*": ".tif",
    rb"....ftypavi[fs]": ".avif",
    rb"....ftyp": ".mp4",
    rb"\x1a\x45\xdf\xa3": ".mkv",
}
_DATA_URL = r"(?:data:[\w/+.-]{3,40};base64,)?"
_OPENING = re.compile(_DATA_URL + r"([A-Za-z0-9+/]{40})")
# A whole cell, or a whole item of a list in one. JSON may write a slash as \/.
_LONG_RUN = re.compile(
    rb"""(?<![^"'\t,;\n])"""
    + _DATA_URL.replace("/", r"/\\").encode()
    + rb"""((?=[A-Za-z0-9+/\\]{200})(?:[A-Za-z0-9+/]++|\\/)++={0,2})(?![^"'\t,;\r\n])"""
)
_CELL_END = re.compile(rb"""["'\t\n]""")
_CHUNK_BYTES = 2**22


def cache_folder() -> Path:
    return _within(os.environ.get("XDG_CACHE_HOME") or "~/.cache")


@cache
def _within(home: str) -> Path:
    return user_path(home).absolute() / "mfmeval/media"


def path_of(reference: str) -> Path:
    return cache_folder() / reference.removeprefix(PREFIX)


def suffix_of(data: bytes) -> str:
    """That of the picture or clip which begins so, or "" if none does."""
    return next((end for head, end in _SUFFIXES.items() if re.match(head, data, re.DOTALL)), "")


def keep(data: bytes) -> str:
    """The reference to a file of these bytes. Equal bytes are written once."""
    name = digest_bytes(data)
    reference = f"{PREFIX}{name[:2]}/{name}{suffix_of(data)}"
    path = path_of(reference)
    if not (path.is_file() and path.stat().st_size == len(data)):
        with writing(path) as draft:
            draft.write_bytes(data)
    return reference


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A draft that becomes the file once it is whole."""
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        if os.path.lexists(draft):
            draft.unlink()
        raise InputError(
            f"cannot write embedded media to {cache_folder()}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that has room for them."
        ) from None


def is_base64(text: str) -> bool:
    """Whether it begins as a picture or clip in base64 does."""
    opening = _OPENING.match(text)
    return bool(opening and suffix_of(base64.b64decode(opening[1])))


def keep_base64(text: str) -> str:
    """The reference for a text that `is_base64`."""
    letters = "".join(text.rpartition(",")[2].split()).rstrip("=")
    try:
        return keep(base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True))
    except ValueError:
        raise InputError(
            "its picture is not valid base64. Was it cut off? Excel keeps 32,767 characters a cell."
        ) from None


def without_base64(path: Path) -> bytes:
    """A text file with references in place of its media, which are never all in memory."""

    def kept(found: re.Match[bytes]) -> bytes:
        run = found[1].replace(b"\\/", b"/").decode()
        return keep_base64(run).encode() if is_base64(run) and len(run) % 4 == 0 else found[0]

    text, held = bytearray(), bytearray()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if end := _CELL_END.search(chunk):
                text += _LONG_RUN.sub(kept, bytes(held) + chunk[: end.end()])
                held, chunk = bytearray(), chunk[end.end() :]
            held += chunk
            if len(text) + len(held) > MAX_FILE_BYTES:
                raise InputError(f"{path}: {TOO_LARGE}")
    return bytes(text) + _LONG_RUN.sub(kept, bytes(held))
