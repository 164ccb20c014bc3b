"""Puts each window of each recording to a model, through the gateway, so that a scan resumes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import replace

from mfmeval.core.errors import CaseError, InputError, MediaError, StopRunError
from mfmeval.core.request import DEFAULT_FRAMES, Image, Reply, Request
from mfmeval.core.strategy import Attempt, Question
from mfmeval.engine.blocking import run_blocking
from mfmeval.engine.calls.clients import Clients
from mfmeval.engine.calls.gateway import Asker, Gateway
from mfmeval.media.library import FRAME_SIDE, MediaLibrary
from mfmeval.media.pictures import convert_picture
from mfmeval.media.stream import stream_frames
from mfmeval.physics.checker import CATEGORY_SCORES, ViolationChecker, violation_score
from mfmeval.physics.scan.clips import with_clips
from mfmeval.physics.scan.findings import (
    UNSPECIFIED,
    Checked,
    Finding,
    Frame,
    Merger,
    Recording,
    Scan,
)
from mfmeval.physics.scan.folder import begin_scan
from mfmeval.physics.scan.plan import ScanPlan
from mfmeval.physics.scan.reports import write_reports
from mfmeval.physics.scan.windows import Window, in_thread, is_still, windows
from mfmeval.physics.verdict import QUESTION, bare_verdict, read_verdict
from mfmeval.prompting.template import load_template
from mfmeval.store.scans import SCAN_INFO, note_scan
from mfmeval.store.writer import open_writer

DRAWS = 2
"""A reply that holds no verdict is asked for once more."""
MAX_OPEN_FRAMES = 1024
"""Of all the windows that wait for the model, unless that would leave fewer than two windows."""
MAX_NOTE = 500
SHOWN_FRAMES, SHOWN_SIDE = 8, 480

_NO_VERDICT = {
    "end": "the reply holds no verdict",
    "length": "the token limit came before a verdict",
    "blocked": "the provider refused",
}

Watcher = Callable[[Recording, list[Finding]], object]
"""Called after each window, with the findings that begin in it."""


def scan(plan: ScanPlan, watcher: Watcher = lambda *_: None) -> Scan:
    """Scan, and write the reports into the folder.

    An interrupt, which is how a live stream is ended, still gives what was found so far.
    """
    with open_writer(plan.out) as store, closing(MediaLibrary()) as library:
        if store.present_cases():
            raise InputError(f"{plan.out} holds a run of a suite. Choose another --out.")
        settings = {"model": plan.settings.model.settings, "prompt": plan.prompt.settings}
        store.begin(SCAN_INFO, settings | {"window": plan.options.window})
        begun = begin_scan(store, plan.recordings, plan.identity, share=not plan.options.out)
        gateway = Gateway(store, library, Clients(plan.options))
        scanner, interrupted = _Scanner(plan, gateway, library, watcher), False
        try:
            run_blocking(scanner.run())
        except KeyboardInterrupt:
            interrupted = True
        recordings = scanner.recordings()
        try:
            _add_clips(plan, recordings, hurry=interrupted)
        except KeyboardInterrupt:
            _add_clips(plan, recordings, hurry=True)
        done = Scan(
            path=plan.out,
            model=plan.settings.model.name,
            prompt=plan.prompt.name,
            window=plan.options.window,
            recordings=recordings,
            calls=gateway.ledger.bill.calls,
            cost=gateway.ledger.bill.charge.cost,
            interrupted=interrupted,
        )
        write_reports(done)
        note_scan(store, replace(begun, outcome=done.outcome))
    return done


def _add_clips(plan: ScanPlan, recordings: Sequence[Recording], *, hurry: bool) -> None:
    for recording, source in zip(recordings, plan.recordings, strict=True):
        recording.findings = with_clips(recording.findings, source, plan.out, hurry=hurry)


class _Scanner:
    def __init__(
        self, plan: ScanPlan, gateway: Gateway, library: MediaLibrary, watcher: Watcher
    ) -> None:
        self._plan, self._gateway, self._library, self._watcher = plan, gateway, library, watcher
        self._frames = plan.settings.sampling.frames or DEFAULT_FRAMES
        self._mergers = {name: Merger(name, self._save) for name in plan.sources}
        self._endings: dict[str, str | None] = {}
        self._question = Question(
            kind="violation",
            text=QUESTION,
            reader=ViolationChecker(),
            context=plan.taxonomy.as_context(),
        )
        self._intended = None
        if plan.intended:
            said = load_template("_physics-intended").parts(self._question, intended=plan.intended)
            self._intended = str(said[0])

    async def run(self) -> None:
        async with self._gateway.clients, self._gateway:
            for name, source in self._plan.sources.items():
                if self._gateway.clients.stop.reason is None:
                    await self._scan(name, source)

    def recordings(self) -> list[Recording]:
        stopped, plan = self._gateway.clients.stop.reason or "the scan was interrupted.", self._plan
        done = [m.finish(self._endings.get(name, stopped)) for name, m in self._mergers.items()]
        for recording in done:
            recording.findings = [
                replace(
                    found, accepted=any(k.covers(found, plan.options.window) for k in plan.known)
                )
                for found in recording.findings
            ]
        return done

    async def _scan(self, name: str, source: str) -> None:
        """Windows are checked side by side, and merged in order as soon as each is ready."""
        slots = self._gateway.clients.slots(self._plan.settings.model)
        room = max(min(slots + 1, MAX_OPEN_FRAMES // self._frames), 2)
        waiting: asyncio.Queue[asyncio.Task[Checked] | None] = asyncio.Queue(room)
        merger, ending = self._mergers[name], None

        async def merge() -> None:
            while task := await waiting.get():
                self._watcher(merger.recording, merger.add(await task))

        options, side = self._plan.options, self._plan.settings.sampling.max_side or FRAME_SIDE
        frames = stream_frames(source, self._frames / options.window, side, follow=options.follow)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(merge())
                try:
                    async with aclosing(in_thread(windows(frames, options.window))) as flow:
                        async for window in flow:
                            if ending := self._gateway.clients.stop.reason:
                                break
                            await waiting.put(group.create_task(self._check(window)))
                except MediaError as error:
                    ending = str(error).removeprefix(f"{name}: ")
                await waiting.put(None)
        except BaseExceptionGroup as failures:
            raise failures.exceptions[0] from None
        self._endings[name] = ending

    async def _check(self, window: Window) -> Checked:
        if self._plan.options.skip_still and await asyncio.to_thread(is_still, window.frames):
            return Checked(window, "still", note="nothing moves.")
        held = self._library.hold(window.frames)
        try:
            question = replace(self._question, media=(replace(held, label=self._intended),))
            attempt = await self._attempt(question)
        except (CaseError, StopRunError) as error:
            return Checked(window, "unchecked", note=str(error)[:MAX_NOTE])
        finally:
            self._library.release(held)
        if attempt.answer is None:
            return Checked(window, "unchecked", note=f"{_NO_VERDICT[attempt.reply.stop]}.")
        score = violation_score(attempt, self._plan.taxonomy)
        named = [UNSPECIFIED] if attempt.answer is True else attempt.answer or []
        own = attempt.details.get(CATEGORY_SCORES) or {}
        confidences = {category: own.get(category, score) for category in named}
        return Checked(window, "checked", score, confidences, self._explanation(attempt))

    async def _attempt(self, question: Question) -> Attempt:
        asker, offset = Asker(self._gateway, self._plan.settings), 0

        async def ask(request: Request, draw: int = 0) -> Reply:
            return await asker(request, draw * DRAWS + offset)

        while True:
            attempt = await self._plan.prompt.strategy(question, ask)
            offset += 1
            if attempt.answer is not None or attempt.reply.stop != "end" or offset == DRAWS:
                return attempt

    def _explanation(self, attempt: Attempt) -> str:
        """The model's reason. Failing that its reply, if that says more than the verdict does."""
        said = attempt.reply.said
        reason = read_verdict(said, self._plan.taxonomy).explanation or attempt.details.get("grade")
        is_prose = len(said.split()) > 3 and not bare_verdict(said)
        return str(reason or (" ".join(said.split()) if is_prose else ""))[:MAX_NOTE]

    def _save(self, frames: Sequence[Image]) -> tuple[Frame, ...]:
        (self._plan.out / "frames").mkdir(exist_ok=True)
        saved = []
        for frame in frames[:: -(-len(frames) // SHOWN_FRAMES)]:
            small = convert_picture(frame.data, SHOWN_SIDE, frame=True)
            file = f"frames/{small.digest}.{small.mime.partition('/')[2]}"
            (self._plan.out / file).write_bytes(small.data)
            saved.append(Frame(frame.time or 0.0, file))
        return tuple(saved)
