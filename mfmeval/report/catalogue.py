"""What is installed: suites, benchmarks, model providers, prompts, rubrics and kinds."""

from collections.abc import Callable, Iterator
from typing import Any

from mfmeval.core import registry
from mfmeval.core.suite import Benchmark
from mfmeval.prompting.loading import builtin_prompts
from mfmeval.scoring.rubric import builtin_rubrics
from mfmeval.suites.loading import builtin_suites


def entries() -> dict[str, list[dict[str, Any]]]:
    """By type. Each has a name and a description; a benchmark has its facts too."""
    described = {
        "suites": builtin_suites(),
        "prompts": builtin_prompts(),
        "rubrics": builtin_rubrics(),
    }
    found = {
        kind: [{"name": name, "description": text} for name, text in texts.items()]
        for kind, texts in described.items()
    }
    return found | {
        "models": list(_registered("models", _summary)),
        "kinds": list(_registered("checkers", _summary)),
        "benchmarks": list(_registered("suites", _facts)),
    }


def _facts(benchmark: Benchmark) -> dict[str, Any]:
    return {"description": benchmark.title, **benchmark.facts, "download": benchmark.download}


def _summary(registered: object) -> dict[str, Any]:
    return {"description": (registered.__doc__ or "").strip().split("\n")[0].replace("`", "")}


def _registered(
    group: registry.Group, describe: Callable[[Any], dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    for name in registry.names(group):
        yield {"name": name, **describe(registry.load(group, name))}
