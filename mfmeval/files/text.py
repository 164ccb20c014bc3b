"""Turns users' files into text, in the encoding that they name or else the one detected."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from mfmeval.core.errors import InputError, log

MAX_FILE_BYTES = 2**30
TOO_LARGE = "the file is over the limit of 1 GiB. Split it."
LFS_POINTER = b"version https://git-lfs"
"""Begins the text that Git leaves in place of a large file which it has not fetched."""
LFS_PROBLEM = "it is a Git LFS pointer, not the file itself. Run: git lfs pull"

# Code pages cannot be told apart in a short file, so only the commonest one is a candidate.
_CODE_PAGE = "cp1252"
_CANDIDATES = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be", _CODE_PAGE),
)
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")


@dataclass
class _Named:
    """A file or folder that the user has named, and so can give an encoding."""

    path: str
    written: str
    encoding: str | None
    was_read: bool = False


# Loaders and importers find and read files by themselves, and none needs to pass these on.
_named: ContextVar[_Named | None] = ContextVar("named", default=None)
_warned: ContextVar[set[str] | None] = ContextVar("warned", default=None)


@contextmanager
def warn_once_per_file() -> Iterator[None]:
    """For a command or call that may read a file several times. It is a decorator too."""
    outer = _warned.get()
    token = _warned.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _warned.reset(token)


@contextmanager
def encoded_as(encoding: str | None, path: Path, written: str) -> Iterator[None]:
    """Within the block, read this file, or those in this folder, in the user's `encoding=`.

    Without one, a message about their encoding shows how to add it to the name as `written`.
    """
    if encoding is not None and not _is_encoding(encoding):
        raise InputError(
            f"{path}: {encoding!r:.40} is not a known text encoding. "
            "Use a name such as utf-8, cp1250, mac-roman or shift-jis."
        )
    token = _named.set(named := _Named(os.path.abspath(path), written, encoding))
    try:
        with warn_once_per_file():
            yield
    finally:
        _named.reset(token)
    if encoding and not named.was_read:
        _warn(path, "encoding= is ignored, because no text file is read from it.")


def _is_encoding(name: str) -> bool:
    with suppress(LookupError, ValueError):
        "".encode(name)  # refuses codecs that are not for text, such as base64
        return codecs.lookup(name).name not in _NOT_FOR_FILES
    return False


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: {TOO_LARGE}")
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', error)}).") from None


def read_text(path: str | Path) -> str:
    """Every line ending comes back as a newline."""
    return decode(read_bytes(path), path)


def decode(data: bytes, path: str | Path) -> str:
    named, data = _named.get(), data.removeprefix(codecs.BOM_UTF8)
    if named and not Path(os.path.abspath(path)).is_relative_to(named.path):
        named = None
    given = named.encoding if named else None
    if named and given:
        named.was_read, advice = True, "name the encoding that it was saved in"
    else:
        option = f", or name its encoding, as in {named.written},encoding=cp1250" if named else ""
        advice = f"save it as UTF-8{option}"
    encoding = given or _detect(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(
            f"{path}:{line}: this is not text in {encoding}. Correct that line, or {advice}."
        ) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if encoding == _CODE_PAGE and not given and (first := re.search(r"[^\0-\x7f].{0,24}", text)):
        *above, start = text[: first.start()].split("\n")
        quoted = f"line {len(above) + 1} has {start[-12:] + first[0]!r}"
        read = f"it is not Unicode, and was read as Windows-1252, so {quoted}"
        _warn(path, f"{read}. If that is wrong, {advice}.")
    return text


def _detect(data: bytes) -> str:
    """What fits no candidate is named UTF-8, so that decoding it gives the line at fault."""
    import chardet

    found = chardet.detect(
        data,
        include_encodings=_CANDIDATES,
        no_match_encoding="utf-8",
        max_bytes=len(data) or 1,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _warn(path: str | Path, message: str) -> None:
    warned, file = _warned.get(), os.path.realpath(path)
    if warned is None or file not in warned:
        log.warning("Warning: %s: %s", path, message)
    if warned is not None:
        warned.add(file)
