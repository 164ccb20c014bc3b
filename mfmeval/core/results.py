"""The result table: one row for each case, variant and repeat."""

from enum import StrEnum


class Status(StrEnum):
    SCORED = "scored"
    UNPARSED = "unparsed"
    TRUNCATED = "truncated"
    BLOCKED = "blocked"
    UNSCORED = "unscored"
    ERROR = "error"
    UNJUDGED = "unjudged"


UNANSWERED = (Status.UNPARSED, Status.TRUNCATED, Status.BLOCKED)
"""The model's own failures, which score 0."""
FORMAT_FAILURES = (Status.UNPARSED, Status.TRUNCATED)
"""Those of them in which the model replied, but no answer could be read."""
INCOMPLETE = (Status.ERROR, Status.UNJUDGED)
"""The pipeline's failures, which have no score and are tried again by the next run."""
NOT_ASKED = "not asked yet"
"""The `error` of a row that has no outcome so far. Figures allow for it as for any other error."""
WAITING = "waiting"
"""What tables and pages call such a row."""

COLUMNS = (
    "result_id",
    "case_id",
    "content",  # the case's hash, as TEXT.MEDIA; MEDIA is `UNREAD` if `score` had no files
    "item",  # the hash of case content, reply and `asked`, to which verdicts and labels belong
    "kind",
    "group",
    "tags",  # dict
    "variant",  # MODEL/PROMPT
    "model",
    "prompt",
    "repeat",
    "status",
    "answer",  # a JSON value
    "expected",  # a JSON value
    "score",
    "confidence",
    "rule_score",  # what the rules give alone, as in a run with no judge
    "decided",  # whether the rules could decide
    "judge",  # the judge that gave `score`, if one did
    "judge_score",
    "chance",
    "metrics",  # dict
    "input_tokens",  # of all the model's calls for this row
    "output_tokens",
    "cost",  # US dollars, likewise; missing where no price is known
)
LARGE_COLUMNS = ("question", "choices", "context", "reference", "reply", "details", "error")
"""Read only when asked for. So is `asked`: the question that was answered, if not the case's."""
ENDING = "ending_pictures"
"""In `details`, the digests of the stored pictures of how an episode ended."""
UNREAD = "?"
"""Stands for the media in the `content` of a case whose files could not be read."""


def same_content(first: str, second: str) -> bool:
    """Whether two `content` hashes can be of one case."""
    return first == second or (
        (first.endswith(UNREAD) or second.endswith(UNREAD))
        and first.partition(".")[0] == second.partition(".")[0]
    )
