"""A seeded sample of a run's wrong replies, with thumbnails."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mfmeval.core.case import Case
from mfmeval.core.errors import MediaError
from mfmeval.core.request import Reply
from mfmeval.media.library import MediaLibrary
from mfmeval.report.gist import Preambles
from mfmeval.report.kinds import answer_steps, answer_text
from mfmeval.report.pictures import thumbnail
from mfmeval.store import search
from mfmeval.store.run_store import RunStore

SAMPLE_SIZE = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    case: Case
    question: str
    """The one that the reply answers."""
    variant: str
    status: str
    score: float
    reply: str
    answer: str
    expected: str
    reason: str
    picture: str | None
    """A `data:` address."""
    missing: str | None
    """Why there is no picture, where there should be one."""


def sample_failures(
    store: RunStore, wrong: pd.DataFrame, names: Mapping[str, str]
) -> list[Failure]:
    """No case is drawn twice."""
    drawn = wrong.iloc[np.random.default_rng(0).permutation(len(wrong))].drop_duplicates("case_id")
    rows = store.results(["reply", "details", "asked"], result_ids=drawn["result_id"][:SAMPLE_SIZE])
    preambles = Preambles(search.questions(store))
    with closing(MediaLibrary()) as library:
        failures = [_failure(store, library, row) for _, row in rows.iterrows()]
    return [
        replace(one, question=preambles.gist(one.question), variant=names[one.variant])
        for one in failures
    ]


def _failure(store: RunStore, library: MediaLibrary, row: "pd.Series[Any]") -> Failure:
    result_id, picture, missing = int(row["result_id"]), None, None
    try:
        if found := thumbnail(store, library, result_id, row["answer"]):
            picture = f"data:{found.mime};base64,{b64encode(found.data).decode()}"
    except MediaError as error:
        missing = str(error)
    case, reply = store.case(result_id).case, Reply(row["reply"] or "")
    steps = (step for own in answer_steps(case, row["details"]).values() for step in own)
    return Failure(
        case=case,
        question=row["asked"] or case.question,
        variant=row["variant"],
        status=row["status"],
        score=row["score"],
        reply=reply.said or reply.text,
        answer=answer_text(case, row["answer"]),
        expected=answer_text(case, case.answer),
        reason=next((step.note for step in steps if step.mark == "wrong"), ""),
        picture=picture,
        missing=missing,
    )
