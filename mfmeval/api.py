"""The public Python API. Nothing else in the package is public."""

import pandas as pd

from mfmeval.analysis.compare import compare
from mfmeval.auditing.audit import audit
from mfmeval.auditing.stored_labels import import_labels
from mfmeval.core.case import Case, Media
from mfmeval.core.checker import Checker, Score
from mfmeval.core.display import AnswerStep, Section, Table
from mfmeval.core.errors import (
    CaseError,
    InputError,
    MfmevalError,
    RetryError,
    SlowDownError,
    StopRunError,
)
from mfmeval.core.metric import Estimate, Metric
from mfmeval.core.model import Model, ModelInfo
from mfmeval.core.request import Image, Message, Reply, Request, Sampling, Video, Visual
from mfmeval.core.strategy import Ask, Attempt, Question, Strategy
from mfmeval.core.suite import Benchmark, Importer, Published, Recorded, Suite
from mfmeval.engine.options import Place
from mfmeval.engine.validation import validate
from mfmeval.report.catalogue import entries
from mfmeval.report.export import export
from mfmeval.report.imports import import_logs
from mfmeval.report.merged import merge
from mfmeval.report.rows import read_rows
from mfmeval.report.run import Run
from mfmeval.report.study import Study, study
from mfmeval.running import dry_run, run, score
from mfmeval.store.run_store import open_run
from mfmeval.suites.data_sets import load_benchmark
from mfmeval.suites.loading import load_suite

__all__ = [
    "AnswerStep",
    "Ask",
    "Attempt",
    "Benchmark",
    "Case",
    "CaseError",
    "Checker",
    "Estimate",
    "Image",
    "Importer",
    "InputError",
    "Media",
    "Message",
    "Metric",
    "MfmevalError",
    "Model",
    "ModelInfo",
    "Published",
    "Question",
    "Recorded",
    "Reply",
    "Request",
    "RetryError",
    "Run",
    "Sampling",
    "Score",
    "Section",
    "SlowDownError",
    "StopRunError",
    "Strategy",
    "Study",
    "Suite",
    "Table",
    "Video",
    "Visual",
    "audit",
    "catalogue",
    "compare",
    "dry_run",
    "export",
    "import_labels",
    "import_logs",
    "load_benchmark",
    "load_results",
    "load_suite",
    "merge",
    "run",
    "score",
    "study",
    "validate",
]


def load_results(run: Place) -> pd.DataFrame:
    """All rows of a stored run, with the columns of an export. Nothing is rescored."""
    with open_run(run) as store:
        return read_rows(store)


def catalogue() -> pd.DataFrame:
    """What `mfmeval list` shows, a row an entry."""
    return pd.DataFrame({"type": kind, **one} for kind, own in entries().items() for one in own)
