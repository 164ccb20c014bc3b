"""The benchmark's cases as an lmms-eval task; `lmms_task.yaml` names these."""


def messages(row, lmms_eval_specific_kwargs=None):
    [path] = row["media"]
    shown = {"type": "video" if ".mp4" in path else "image", "url": path}
    return [{"role": "user", "content": [shown, {"type": "text", "text": row["question"]}]}]


def visuals(row):
    return row["media"]
