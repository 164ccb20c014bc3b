"""Tables III to VI of the PhysiXFails paper, which were measured on its own gameplay clips."""

from collections import defaultdict
from functools import cache

from mfmeval.files.resources import DATA
from mfmeval.files.tables import read_table

STATISTICS = ("accuracy", "precision", "recall", "f1", "auc", "pearson", "spearman")
_TABLES = {"vd": ("III", "V"), "vi": ("IV", "VI")}


@cache
def paper_results() -> dict[str, dict[str, list[float]]]:
    """By task (`vd` or `vi`) and then by method, the figures of `STATISTICS`."""
    found = defaultdict[str, dict[str, list[float]]](dict)
    for row in read_table(DATA / "physixfails-results.csv").rows:
        is_part = row["failures"] != "all"
        part = (
            f", {row['failures']} failures" * is_part + f" (Table {_TABLES[row['task']][is_part]})"
        )
        found[row["task"]][row["method"] + part] = [float(row[x]) / 100 for x in STATISTICS]
    return found
