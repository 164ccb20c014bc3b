"""What a scan is asked to do, checked before any call is made."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mfmeval.core.errors import InputError, Problems
from mfmeval.core.hashing import digest
from mfmeval.engine.calls.pricing import unpriced
from mfmeval.engine.calls.request_key import CallSettings
from mfmeval.files.paths import user_path
from mfmeval.files.text import read_text
from mfmeval.media.folders import PICTURE_SUFFIXES
from mfmeval.media.stream import without_secrets
from mfmeval.models.loading import load_model
from mfmeval.physics.labels import VIDEO_SUFFIXES
from mfmeval.physics.scan.accepted import KnownFinding, read_known
from mfmeval.physics.scan.folder import default_folder, source_of
from mfmeval.physics.scan.options import ScanOptions
from mfmeval.physics.taxonomy import Taxonomy, load_taxonomy
from mfmeval.prompting.loading import Prompt, load_prompt
from mfmeval.store.scans import FINDINGS_FILE, Source
from mfmeval.text.spec import named_file, without_encoding

MAX_INTENDED = 10_000
"""Characters."""


@dataclass(frozen=True, kw_only=True)
class ScanPlan:
    sources: dict[str, str]
    """Each video's path or address, by a name that holds no credentials."""
    recordings: Sequence[Source]
    settings: CallSettings
    prompt: Prompt
    taxonomy: Taxonomy
    known: list[KnownFinding]
    intended: str | None
    out: Path
    options: ScanOptions

    @property
    def identity(self) -> str:
        """Of all that decides a window's verdict, apart from its frames."""
        asked = self.prompt.identity, self.intended, self.taxonomy.as_context()
        cut = self.options.window, self.options.skip_still
        return digest(self.settings.model.identity, *asked, *cut)


def plan_scan(videos: Sequence[str | Path], options: ScanOptions) -> ScanPlan:
    """Raises `InputError` with every problem found."""
    problems = Problems(options.problems())
    with problems.gather():
        sources = _sources([str(video) for video in videos])
        recordings = [source_of(name) for name in sources]
        out = user_path(options.out or default_folder(recordings))
        accept = options.accept and user_path(without_encoding(str(options.accept)))
        if accept and accept.resolve() == (out / FINDINGS_FILE).resolve():
            raise InputError(f"each scan rewrites {accept}. Give --accept a copy of it.")
    with problems.gather():
        loaded = load_model(options.model)
        problems += unpriced([loaded], options.max_cost)
        if loaded.baseline_for or not loaded.info.images:
            raise InputError(f"{loaded.name} cannot look at a video. Use a multimodal model.")
    with problems.gather():
        prompt = load_prompt(options.prompt, frames=options.frames)
        if prompt.shots:
            raise InputError("a scan has no solved cases to show. Use -p custom-few-shot.")
    with problems.gather():
        taxonomy = load_taxonomy(options.taxonomy)
        known = read_known(options.accept, taxonomy) if options.accept else []
    with problems.gather():
        intended = _intended(options.intended)
    problems.check()
    return ScanPlan(
        sources=sources,
        recordings=recordings,
        settings=CallSettings(loaded, prompt.options),
        prompt=prompt,
        taxonomy=taxonomy,
        known=known,
        intended=intended,
        out=out,
        options=options,
    )


def _sources(videos: list[str]) -> dict[str, str]:
    """A folder stands for the videos in it, or else is one recording of numbered frames."""
    sources: dict[str, str] = {}
    missing = []
    for video in videos:
        if "://" in video:
            name = _address(video)
            sources[name if sources.get(name, video) == video else f"{name}#{len(sources)}"] = video
        elif video != "-" and not os.path.exists(video):
            missing.append(f"{video}: no such file or folder.")
        else:
            inside = sorted(Path(video).glob("[!.]*")) if os.path.isdir(video) else []
            files = [str(file) for file in inside if file.suffix.lower() in VIDEO_SUFFIXES]
            has_frames = any(file.suffix.lower() in PICTURE_SUFFIXES for file in inside)
            if os.path.isdir(video) and not (files or has_frames):
                missing.append(f"{video} holds no videos or frames. Its subfolders are not read.")
            sources |= {os.path.normpath(file): file for file in files or [video]}
    if missing or not sources:
        raise InputError(missing or "name at least one video.")
    return sources


def _address(url: str) -> str:
    try:
        return without_secrets(url)
    except ValueError:
        raise InputError("a stream's address is not a valid URL.") from None


def _intended(given: str | None) -> str | None:
    """A text, or the file that holds it."""
    if not given:
        return None
    name, text = without_encoding(given), given.strip()
    if os.path.isfile(name) or (len(name.split()) == 1 and Path(name).suffix):
        with named_file(given) as path:
            text = read_text(path).strip()
    if len(text) > MAX_INTENDED:
        raise InputError(f"--intended is over the limit of {MAX_INTENDED:,} characters.")
    return text or None
