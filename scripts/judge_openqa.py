"""Has a judge grade human-labelled answers by text and by probabilities, and audits both.

    python -m scripts.judge_openqa verdicts.jsonl --judge MODEL [--items 120] [--out runs/openqa]

Each line has `id`, `question`, `gold`, `reply` and `human_correct`. The answers and labels are
those of Kamalloo and co-authors (2023). A second call resumes.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import mfmeval
from mfmeval.cli.console import show
from mfmeval.report.audit import audit_section

RUBRICS = ("binary", "binary,probabilities=true")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("answers", type=Path)
    parser.add_argument("--judge", required=True)
    parser.add_argument("--items", type=int, default=120)
    parser.add_argument("--out", type=Path, default=Path("runs/openqa"))
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.answers.read_text().splitlines()][: options.items]
    cases = [
        mfmeval.Case(id=x["id"], kind="open", question=x["question"], answer=x["gold"])
        for x in rows
    ]
    options.out.mkdir(parents=True, exist_ok=True)
    replies, labels = options.out / "replies.csv", options.out / "humans.csv"
    table = pd.DataFrame(rows).rename(columns={"id": "case_id", "human_correct": "rating"})
    table[["case_id", "reply"]].to_csv(replies, index=False)
    table[["case_id", "rating"]].to_csv(labels, index=False)
    for rubric in RUBRICS:
        settings = {"judges": options.judge, "rubric": rubric, "judge_all": True}
        suite = mfmeval.Suite(name="openqa", cases=cases)
        run = mfmeval.score(suite, replies, out=options.out, **settings)
        print(f"{rubric}: a verdict on {run.results['judge_score'].notna().sum()} of {len(rows)}")
    found = mfmeval.audit(options.out, labels=labels)
    show(audit_section(found))
    for name, own in found.points.groupby("judge", sort=False):
        print(f"AUC of {name}: {roc_auc_score(own['human'], own['score']):.2f}")


if __name__ == "__main__":
    main()
