"""The benchmark's cases as an Inspect AI task. It has no frame sampler, so this holds one."""

import base64
import io
import json
from functools import cache
from pathlib import Path

import av
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import match
from inspect_ai.solver import generate

FRAMES = 8
SIDE = 768


@cache
def frames(path):
    """Seeks to each frame, decodes each clip once, and sends what mfmeval sends."""
    found = []
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        for index in range(FRAMES):
            wanted = int(stream.duration * (index + 0.5) / FRAMES)
            container.seek(wanted, stream=stream)
            frame = next(f for f in container.decode(stream) if f.pts >= wanted)
            picture, data = frame.to_image(width=SIDE, height=SIDE * 9 // 16), io.BytesIO()
            picture.save(data, "JPEG", quality=90)
            found.append(f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}")
    return found


@task
def peer(cases):
    samples = []
    for row in map(json.loads, Path(cases).read_text().splitlines()):
        [path] = row["media"]
        pictures = [ContentImage(image=i) for i in (frames(path) if ".mp4" in path else [path])]
        message = ChatMessageUser(content=[*pictures, ContentText(text=row["question"])])
        samples.append(Sample(input=[message], target=row["answer"], id=row["id"]))
    return Task(dataset=samples, solver=generate(), scorer=match())
