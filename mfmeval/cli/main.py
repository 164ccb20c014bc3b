"""The entry point: runs a command and turns its errors into messages and exit codes."""

import atexit
import gc
import logging
import pkgutil
import signal
import sys
from importlib import import_module

from mfmeval import cli
from mfmeval.cli.app import Exit, app
from mfmeval.cli.console import warn
from mfmeval.cli.surroundings import endings_as_interrupts, outlast_readers
from mfmeval.core.errors import InputError, MfmevalError, StopRunError, log

MAX_PROBLEMS_SHOWN = 50
_FIRST_IN_HELP = ("run", "study", "compare", "audit", "view", "export", "validate", "catalogue")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def main() -> None:
    # Libraries and cases live to the end, and searching them for garbage takes a tenth of a run.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    outlast_readers()
    log.addHandler(_Warnings())
    try:
        with endings_as_interrupts():
            others = (module.name for module in pkgutil.iter_modules(cli.__path__))
            for name in (*_FIRST_IN_HELP, *others):
                import_module(f"{cli.__name__}.{name}")
            app(prog_name="mfmeval")
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != Exit.INTERRUPTED:  # from Typer
            raise
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second one ends the wait for any thread
        sys.exit(Exit.INTERRUPTED)
    except StopRunError as error:
        warn(f"Stopped: {error}")
        sys.exit(Exit.INCOMPLETE)
    except (MfmevalError, OSError) as error:
        problems = error.problems if isinstance(error, InputError) else [str(error)]
        for problem in problems[:MAX_PROBLEMS_SHOWN]:
            warn(f"Error: {problem}")
        if len(problems) > MAX_PROBLEMS_SHOWN:
            warn(f"... and {len(problems) - MAX_PROBLEMS_SHOWN:,} more problems.")
        sys.exit(Exit.BAD_INPUT)
