"""Finds the files of a data set: in a folder, by a pattern, or on the Hugging Face hub."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mfmeval.core import registry
from mfmeval.core.errors import InputError
from mfmeval.files.paths import MAX_DEPTH, is_hidden, search, user_path
from mfmeval.suites.suite_file import Layout
from mfmeval.text.numbers import first_few

HUB = "hf:"

_RECOGNISED = ("metadata.jsonl", "metadata.csv", "*.parquet", "*.arrow")
_SHARD = re.compile(r"(.*?)[-_]?(\d+)-of-(\d+)(?:-[0-9a-f]{8,})?")
_MAX_NAMED = 20


def by_patterns(root: Path, patterns: Sequence[str], layout: Layout) -> list[Path]:
    """The matches of the first pattern that has any in the layout's split and config."""
    for pattern in patterns:
        if pattern.startswith(HUB):
            return from_hub(pattern.removeprefix(HUB), layout)
        found = _matches(root, pattern)
        files = [
            one for path in found for one in (in_folder(path, layout) if path.is_dir() else [path])
        ]
        if chosen := _of_part(files, root, layout):
            return _complete(chosen)
    return []


def _matches(root: Path, pattern: str) -> list[Path]:
    try:
        if (whole := user_path(pattern)).is_absolute() or ".." in whole.parts:
            return [Path(name) for name in sorted(glob.glob(str(root / whole)))]
        return [root / whole] if (root / whole).exists() else search(root, pattern)
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{root}: cannot look for {pattern!r:.100} ({cause!s:.100}).") from None


def in_folder(folder: Path, layout: Layout) -> list[Path]:
    """The one split of a data set that is laid out as on the hub. No files if it is not."""
    found = sorted(
        path
        for depth in range(MAX_DEPTH + 1)
        for pattern in _RECOGNISED
        for path in folder.glob("*/" * depth + pattern)
        # `datasets` leaves the results of its own steps beside the data.
        if not (is_hidden(path.relative_to(folder)) or path.name.startswith("cache-"))
    )
    chosen = _of_part(found, folder, layout)
    if found and (not chosen or len(_parts(chosen)) > 1):
        names = [os.path.relpath(part, folder) for part in _parts(chosen or found)]
        listed = first_few(names, _MAX_NAMED)
        cause = "several parts" if chosen else "no such split or config"
        raise InputError(
            f"{folder}: the data set has {cause}. It has {listed}. Choose one with ,split=NAME "
            "and ,config=NAME, or join several with a pattern such as 'FOLDER/*/test-*'."
        )
    return _complete(chosen)


def from_hub(name: str, layout: Layout) -> list[Path]:
    """The Arrow files that `datasets` keeps for one split, which it downloads if it must."""
    registry.require("datasets", "datasets")
    import datasets

    try:
        split = layout.split
        if split is None:
            split, *others = splits = datasets.get_dataset_split_names(name, layout.config)
            if others:
                raise InputError(f"{HUB}{name}: add ,split=NAME. It has {', '.join(splits)}.")
        if not re.fullmatch(r"[\w.]+", split):
            raise InputError(
                f"{HUB}{name}: split={split} should be a name. For a part, use --limit."
            )
        loaded = datasets.load_dataset(name, layout.config, split=split)
    except InputError:
        raise
    except Exception as error:  # the library lets those of the network and its parsers through
        raise InputError(f"{HUB}{name}: {type(error).__name__}: {error}") from None
    return [Path(file["filename"]) for file in loaded.cache_files]


def shard_doubts(path: Path) -> list[str]:
    """For a file that is named alone."""
    shard = _SHARD.fullmatch(path.stem)
    if not shard or int(shard[3]) < 2:
        return []
    return [f"{path}: this is one of {int(shard[3])} shards. For all, name their folder."]


def _of_part(files: list[Path], root: Path, layout: Layout) -> list[Path]:
    """Those in a folder or file of the config's and the split's name, or else with it as a word."""
    for name in filter(None, (layout.config, layout.split)):
        places = {path: Path(root.name, os.path.relpath(_part(path), root)) for path in files}
        word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        files = [path for path in files if name in places[path].parts] or [
            path for path in files if word.search(os.path.relpath(path, root))
        ]
    return files


def _part(path: Path) -> Path:
    """What the shards of one split have in common."""
    shard = _SHARD.fullmatch(path.stem)
    stem = shard[1] if shard else re.sub(r"(?:^|[-_.])\d{4,}\Z", "", path.stem)
    return path.parent if stem in ("", "data", "part", "metadata") else path.parent / stem


def _parts(files: Sequence[Path]) -> dict[Path, list[Path]]:
    found = defaultdict(list)
    for path in files:
        found[_part(path)].append(path)
    return found


def _complete(files: list[Path]) -> list[Path]:
    for part, own in _parts(files).items():
        counts = {int(shard[3]) for path in own if (shard := _SHARD.fullmatch(path.stem))}
        if counts and counts != {len(own)}:
            raise InputError(
                f"{part}: its file names promise {' and '.join(map(str, sorted(counts)))} shards, "
                f"but there are {len(own)}. Download it again."
            )
        if len({path.suffix for path in own}) > 1:
            raise InputError(f"{part}: it holds {' and '.join(p.name for p in own)}. Name one.")
    return files
