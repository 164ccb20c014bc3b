"""Reads the JSON members of a zip file, within the size limit of any other file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from mfmeval.core.errors import InputError
from mfmeval.files.json import parse_json
from mfmeval.files.text import MAX_FILE_BYTES

_ZIP_ZSTANDARD = 93
ZIP_FAULTS = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error)


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    try:
        archive = ZipFile(path)
    except ZIP_FAULTS:
        raise InputError(
            f"{path}: this is not a whole zip file. If it was cut short, copy it again."
        ) from None
    with archive:
        yield archive


def read_member(archive: ZipFile, name: str) -> Any:
    """Of several members with this name, the last."""
    member, where = archive.getinfo(name), f"{archive.filename}:{name[:200]}"
    if max(member.file_size, member.compress_size) > MAX_FILE_BYTES:
        raise InputError(f"{where}: it unpacks to more than the limit of 1 GiB.")
    try:
        if member.compress_type == _ZIP_ZSTANDARD:
            data = _unpack_zstandard(archive, member)
        elif member.compress_type in (ZIP_STORED, ZIP_DEFLATED):
            with archive.open(member) as file:
                data = file.read(member.file_size)
        else:
            raise ValueError("its compression is neither Deflate nor Zstandard")
        text = data.decode()
    except ZIP_FAULTS as error:
        raise InputError(f"{where}: it cannot be unpacked ({error}).") from None
    return parse_json(text, where)


def _unpack_zstandard(archive: ZipFile, member: ZipInfo) -> bytes:
    """`zipfile` lacks this method before Python 3.14, so it is asked for the packed bytes."""
    import zstandard

    packed = copy(member)
    packed.compress_type, packed.file_size = ZIP_STORED, member.compress_size
    del packed.CRC  # it is that of the unpacked bytes
    try:
        with archive.open(packed) as file:
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            data = reader.read(member.file_size)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if zlib.crc32(data) != member.CRC:
        raise ValueError("its checksum is wrong")
    return data
