"""Writes a generated suite: all of its pairs, and a suite each for the train and test splits."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from mfmeval.core.case import Case
from mfmeval.core.errors import InputError
from mfmeval.core.registry import require
from mfmeval.core.suite import Suite
from mfmeval.files.new_folder import new_folder
from mfmeval.files.paths import user_path
from mfmeval.suites.loading import load_suite
from mfmeval.suites.write import write_suite

MAX_PAIRS = 100_000
FULL_ROUND = 34
"""The number of pairs that puts every category in both splits once."""

_DESCRIPTION = "Simulated clips in matched pairs: one correct, one with a physics failure."


def generate_physics(
    out: Path | str,
    count: int = FULL_ROUND,
    seed: int = 0,
    *,
    workers: int = 1,
    progress: Callable[[], object] = lambda: None,
) -> Suite:
    """Write `count` pairs into a new or empty folder, and return them as a suite.

    A pair depends only on the seed and its number. `progress` is called after each.
    """
    out = user_path(out)
    if not 1 <= count <= MAX_PAIRS:
        raise InputError(f"cannot make {count:,} pairs: ask for 1 to {MAX_PAIRS:,}.")
    require("sim", "mujoco")
    with new_folder(out) as folder:
        _require_opengl()
        cases: list[Case] = []
        with closing(_pairs(folder, count, seed, min(workers, count))) as pairs:
            for pair in pairs:
                cases += pair
                progress()
        _write_suites(folder, out.resolve().name, cases)
    return load_suite(out)


def _require_opengl() -> None:
    try:
        from mfmeval.physics.generate.camera import open_gl

        open_gl()
    except Exception as error:  # each back end fails in a way of its own, some on import
        raise InputError(
            f"rendering needs OpenGL, which did not start ({type(error).__name__}: {error}). On "
            "Debian or Ubuntu, install libegl1, libopengl0 and libgl1-mesa-dri; MUJOCO_GL picks "
            "another back end. The built-in suite `physics` runs without OpenGL."
        ) from error


def _pairs(folder: Path, count: int, seed: int, workers: int) -> Generator[list[Case], None, None]:
    from mfmeval.physics.generate.clips import write_pair

    write = partial(write_pair, folder, seed)
    if workers <= 1:
        yield from map(write, range(count))
        return
    # An OpenGL context does not survive a fork.
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with ProcessPoolExecutor(workers, context, _hold_on, (lifeline,)) as pool, lifeline, held:
        # Not `map`: when interrupted it cancels futures, and the pool then trips over those.
        pending = deque(pool.submit(write, number) for number in range(count))
        while pending:
            yield pending.popleft().result()


def _hold_on(lifeline: Connection) -> None:
    """A worker leaves interrupts to its parent, and ends as soon as that lets go or dies."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _write_suites(folder: Path, name: str, cases: list[Case]) -> None:
    whole = Suite(name=name, cases=cases, metric="vd_accuracy")
    write_suite(whole, folder, _DESCRIPTION)
    for split in {case.tags["split"] for case in cases}:
        side = [case for case in cases if case.tags["split"] == split]
        write_suite(replace(whole, name=f"{name}-{split}", cases=side), folder / split)
