"""Times `hf:` against a plain `generate` loop: 4 questions and 3 prompts for each picture.

    python -m scripts.benchmark_local [--model NAME] [--media KIND] [--pictures N] [--max-tokens N]
    python -m scripts.benchmark_local --video [--model NAME]

Ours is a whole `mfmeval.run`, with its store and scoring. The loop gets the same requests and the
same image settings, and is not charged for building them. Both are charged for loading the weights.
`--video` counts the tokens of a clip instead, as frames and as a video.
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import PIL.Image
import PIL.ImageDraw
import transformers

import mfmeval
from mfmeval.core.request import Reply, Request
from mfmeval.media.encode import to_pil, write_video
from mfmeval.models.hosted.body import merge_texts
from mfmeval.models.loading import load_model

T = TypeVar("T")

PROMPTS = ["direct", "cot", "json"]
COLOURS = ["red", "green", "blue", "yellow"]
TARGET = 6


def draw_shapes(ball: str, box: str, x: int, y: int) -> PIL.Image.Image:
    picture = PIL.Image.new("RGB", (512, 384), "white")
    pen = PIL.ImageDraw.Draw(picture)
    pen.ellipse((x, y, x + 140, y + 140), fill=ball)
    pen.rectangle((x + 260, y, x + 400, y + 140), fill=box)
    return picture


def write_suite(folder: Path, pictures: int, media: str = "small") -> Path:
    cases = []
    for number in range(pictures):
        draw = random.Random(number)
        ball, box = draw.sample(COLOURS, 2)
        x, y = draw.randrange(20, 80), draw.randrange(40, 200)
        path = folder / f"{number}.{'mp4' if media == 'clips' else 'png'}"
        picture = draw_shapes(ball, box, x, y)
        if media == "clips":
            write_video(path, (draw_shapes(ball, box, x, y + drop) for drop in range(40)), fps=10)
        elif media == "large":
            # With a plain background most tiles would be alike, and encoded only once.
            shades = PIL.Image.effect_mandelbrot((1024, 768), (-2, -1, 1, 1), 30).convert("RGB")
            PIL.Image.blend(picture.resize(shades.size), shades, 0.2).save(path)
        else:
            picture.save(path)
        cases += [
            {"media": [path.name], **question}
            for question in (
                {"question": "What colour is the circle?", "choices": COLOURS, "answer": ball},
                {"question": "What colour is the square?", "choices": COLOURS, "answer": box},
                {"question": "Is the circle to the left of the square?", "answer": "yes"},
                {"question": "How many shapes are there?", "kind": "number", "answer": 2},
            )
        ]
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    return folder / "cases.jsonl"


class Recorded:
    """The adapter, keeping each request with its reply."""

    def __init__(self, spec: str) -> None:
        self._model: Any = load_model(spec).model
        self.info, self.aclose = self._model.info, self._model.aclose
        self.calls: list[tuple[Request, Reply]] = []

    async def generate(self, request: Request) -> Reply:
        reply: Reply = await self._model.generate(request)
        self.calls.append((request, reply))
        return reply


def plain_loop(name: str, calls: list[tuple[Request, Reply]]) -> list[str]:
    notes = calls[0][1].notes
    settings = {
        key: notes[key] for key in ("do_image_splitting", "crop_to_patches") if key in notes
    }
    processor = transformers.AutoProcessor.from_pretrained(name, **settings)
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        name, dtype=notes["dtype"], device_map="auto"
    )
    texts = []
    for request, _ in calls:
        content = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "image": to_pil(part)}
            for part in merge_texts(request.parts())
        ]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(model.device, dtype=model.dtype)
        output = model.generate(**inputs, max_new_tokens=request.max_tokens, do_sample=False)
        said = output[0, inputs["input_ids"].shape[1] :]
        texts.append(processor.decode(said, skip_special_tokens=True).strip())
    return texts


def rolling_ball(count: int) -> list[PIL.Image.Image]:
    frames = [PIL.Image.new("RGB", (768, 432), "white") for _ in range(count)]
    for number, frame in enumerate(frames):
        x = 600 * number // count
        PIL.ImageDraw.Draw(frame).ellipse((x, 150, x + 140, 290), fill="red")
    return frames


def count_video_tokens(name: str) -> int:
    """With two families' default processors, which need no weights, and with a real model."""
    frames, t = rolling_ball(8), transformers
    clip = {"videos": [frames], "do_sample_frames": False}
    grids = (
        t.Qwen2VLImageProcessor()(frames)["image_grid_thw"],
        t.Qwen2VLVideoProcessor()(**clip)["video_grid_thw"],
    )
    print("Qwen2-VL and 2.5-VL:", *(sum(math.prod(row) for row in g.tolist()) // 4 for g in grids))
    pictures = t.Gemma4ImageProcessor()(frames)["num_soft_tokens_per_image"]
    (each,) = t.Gemma4VideoProcessor()(**clip)["num_soft_tokens_per_video"]
    print("Gemma 4:", int(sum(pictures)), int(each) * len(frames))
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "clip.mp4"), rolling_ball(40), fps=10)
        question = {"question": "What colour is the circle?", "answer": "red", "media": [path.name]}
        (suite := Path(folder, "cases.jsonl")).write_text(
            json.dumps(question | {"choices": COLOURS})
        )
        for video in ("false", "true"):
            model = Recorded(f"hf:{name},video={video}")
            mfmeval.run(
                suite, model, "direct,max_tokens=8", out=Path(folder, video), progress=False
            )
            ((_, reply),) = model.calls
            print(f"{name}, as {reply.notes['clips']}: {reply.input_tokens}, {reply.text!r}")
    return 0


def timed(work: Callable[[], T]) -> tuple[T, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--media", choices=["small", "large", "clips"], default="small")
    parser.add_argument("--pictures", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--video", action="store_true")
    args = parser.parse_args()
    if args.video:
        return count_video_tokens(args.model)
    # Imports and downloads are neither side's.
    transformers.AutoProcessor.from_pretrained(args.model)
    transformers.AutoModelForImageTextToText.from_pretrained(args.model, device_map="auto")

    ours = Recorded(f"hf:{args.model}")
    prompts = [f"{prompt},max_tokens={args.max_tokens}" for prompt in PROMPTS]
    with tempfile.TemporaryDirectory() as folder:
        suite = write_suite(Path(folder), args.pictures, args.media)
        out, run = Path(folder, "run"), mfmeval.run
        done, *our_time = timed(lambda: run(suite, ours, prompts, out=out, progress=False))
    if not done.complete:
        raise SystemExit("The run is incomplete.")
    texts, *loop_time = timed(lambda: plain_loop(args.model, ours.calls))

    same = sum(text == reply.text for text, (_, reply) in zip(texts, ours.calls, strict=True))
    tokens = sum(reply.output_tokens or 0 for _, reply in ours.calls) / len(texts)
    print(f"{args.model}: {len(texts)} requests, {tokens:.1f} tokens a reply, {same} the same")
    for clock, loop, own in zip(("wall", "CPU"), loop_time, our_time, strict=True):
        print(
            f"{clock}: loop {loop:.1f} s, mfmeval {own:.1f} s, {loop / own:.1f}x (aim: {TARGET}x)"
        )
    return 0 if same == len(texts) else 1


if __name__ == "__main__":
    sys.exit(main())
