"""The application that commands attach to, and the options that they share."""

from enum import IntEnum
from typing import Annotated, Any

import typer

from mfmeval.cli.single_values import SingleValueApp


def example(*lines: str) -> str:
    """The end of a command's help. The backspace keeps the lines from being rewrapped."""
    return "\n".join(["\b\nExample:", *(f"  mfmeval {line}" for line in lines)])


def option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    """An option that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help, **limits)


app = SingleValueApp(
    help="Evaluate multimodal models on embodied and physical reasoning.",
    epilog=example("run demo -m baseline:random", "view"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 100},
)
generate = SingleValueApp(
    help="Make a fresh suite with exact answers.",
    epilog=example("generate household --out rooms", "generate physics --out clips"),
    no_args_is_help=True,
)
app.add_typer(generate, name="generate")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document at full precision.")]
Without = Annotated[list[str] | None, option("RATER", "Leave this rater's labels out.")]
Same = Annotated[list[str] | None, option("RATER=RATER", "Take two raters' names for one person.")]


class Exit(IntEnum):
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"mfmeval {metadata.version('mfmeval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    """The options that come before a command."""
