"""`mfmeval list`."""

from mfmeval.cli.app import Json, app
from mfmeval.cli.console import say, show_json, show_table
from mfmeval.cli.figures import sentence


@app.command("list")
def catalogue(as_json: Json = False) -> None:
    """Show the benchmarks, suites, prompts, rubrics, model providers and kinds of case."""
    from mfmeval.report.catalogue import entries

    found = entries()
    if as_json:
        show_json(found)
        return
    say("Benchmarks, run as NAME:PATH")
    for benchmark in found.pop("benchmarks"):
        say(f"\n{benchmark.pop('name')}: {benchmark.pop('description')}")
        for fact, value in benchmark.items():
            if value:
                sentence(f"  {fact}: {value if isinstance(value, str) else ', '.join(value)}")
    for kind, own in found.items():
        say()
        show_table([kind.capitalize(), ""], ([one["name"], one["description"]] for one in own))
