"""What tests need and no user can reach. When the code behind one moves, this file follows it."""

from mfmeval.analysis import metrics
from mfmeval.analysis.summary import summarize
from mfmeval.auditing import audit
from mfmeval.auditing.blind import label_order
from mfmeval.engine.calls import pacer, retry
from mfmeval.models.hosted.openai_batches import OpenAIBatches
from mfmeval.store.run_store import open_run
from mfmeval.store.search import Filter, find_cases


def stored(run, what, *arguments):
    """A run's `labels` or `verdicts`, or the `calls` or the `case` of a result."""
    with open_run(run) as store:
        return getattr(store, what)(*arguments)


def summary(run, metric=None):
    with open_run(run) as store:
        return summarize(store, metric=metric)


def items_to_rate(run, seed=0):
    with open_run(run) as store:
        return label_order(store, seed)["item"].tolist()


def search(run, text):
    """The viewer's search, without a server for each example."""
    with open_run(run) as store:
        return find_cases(store, Filter(text=text))


def use_benchmark(monkeypatch, benchmark):
    """Makes it the benchmark of every run."""
    monkeypatch.setattr(metrics, "benchmark_of", lambda info: benchmark)


def use_resamples(monkeypatch, overall, by_tag):
    monkeypatch.setattr(audit, "RESAMPLES", overall)
    monkeypatch.setattr(audit, "TAG_RESAMPLES", by_tag)


def use_first_retry_delay(monkeypatch, seconds):
    monkeypatch.setattr(retry, "FIRST_DELAY", seconds)


def use_minute(monkeypatch, seconds):
    monkeypatch.setattr(pacer, "MINUTE", seconds)


def use_batch_limits(monkeypatch, **limits):
    for name, limit in limits.items():
        monkeypatch.setattr(OpenAIBatches, name, limit)


def use_rate_limit_patience(monkeypatch, seconds):
    monkeypatch.setattr(retry, "RATE_LIMIT_PATIENCE", seconds)
