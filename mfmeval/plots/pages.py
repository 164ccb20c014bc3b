"""The template environment of every page. It escapes all values, so text stays text."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mfmeval.plots.render import DARK_STYLE, to_svg
from mfmeval.text import numbers

_SHARED = Path(__file__).parent / "templates"


@cache
def environment(*folders: Path) -> Environment:
    """For the templates in these folders, which can extend `base.html.jinja`."""
    found = Environment(
        loader=FileSystemLoader([*folders, _SHARED]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    style = (_SHARED / "base.css").read_text(encoding="utf-8")
    dark = f"@media screen and (prefers-color-scheme: dark) {{{DARK_STYLE}}}"
    found.globals["style"] = Markup(style + dark)
    found.filters |= {
        "svg": lambda drawing: Markup(to_svg(drawing)),
        "counted": numbers.count,
        "dollars": numbers.dollars,
        "shorten": numbers.shorten,
    }
    return found
