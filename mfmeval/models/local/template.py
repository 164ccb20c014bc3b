"""Reads which arguments a chat template takes, without importing transformers."""

import json
from dataclasses import dataclass
from typing import Any

from mfmeval.core.errors import InputError
from mfmeval.text.spec import convert

# What transformers gives every template, or takes for itself.
_TAKEN = {
    *("messages", "add_generation_prompt", "continue_final_message", "tools", "documents"),
    *("raise_exception", "strftime_now", "tokenize", "chat_template"),
    *("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"),
}


@dataclass(frozen=True, slots=True)
class TemplateArguments:
    names: frozenset[str] = frozenset()
    switches: frozenset[str] = frozenset()
    """Those that must be true or false. A template would take the text "off" as true."""

    @classmethod
    def read_by(cls, template: str, where: str) -> "TemplateArguments":
        from jinja2 import TemplateError, meta, nodes
        from jinja2.ext import Extension, loopcontrols
        from jinja2.sandbox import SandboxedEnvironment

        class Generation(Extension):
            """The tag with which transformers marks an assistant's words."""

            tags = {"generation"}  # noqa: RUF012 (as Jinja declares it)

            def parse(self, parser: Any) -> Any:
                next(parser.stream)
                return parser.parse_statements(("name:endgeneration",), drop_needle=True)

        try:
            tree = SandboxedEnvironment(extensions=[Generation, loopcontrols]).parse(template)
            names = frozenset(meta.find_undeclared_variables(tree) - _TAKEN)
        except (TemplateError, RecursionError) as error:
            raise InputError(f"{where}: its chat template cannot be read ({error}).") from None
        tests = (test.node for test in tree.find_all(nodes.Test) if test.name in ("true", "false"))
        tested = {node.name for node in tests if isinstance(node, nodes.Name)}
        return cls(names, frozenset(n for n in names if n in tested or n.startswith("enable_")))

    def value(self, name: str, text: str, where: str) -> Any:
        """A truth value, else a JSON value, else the text itself."""
        if name in self.switches or text.lower() in ("true", "false", "yes", "no"):
            try:
                return convert(text, bool)
            except ValueError:
                raise InputError(f"{where}: {name}={text} should be true or false.") from None
        return json_or_text(text)


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
