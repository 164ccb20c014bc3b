"""Writes a benchmark's suite: `python workloads.py images|photos|clips|texts FOLDER COUNT`."""

import json
import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image

QUESTIONS_A_CLIP = 4
FPS, SECONDS = 30, 10


def texture(seed, width, height, grain):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // grain, width // grain, 3))
    return Image.fromarray(coarse.astype(np.uint8)).resize(
        (width, height), Image.Resampling.BICUBIC
    )


def images(folder, count):
    """Each case has a 640 x 480 JPEG of its own, of about 70 KB."""
    for n in range(count):
        texture(n, 640, 480, 10).save(folder / f"{n}.jpg", quality=80)
        yield [str(folder / f"{n}.jpg")]


def photos(folder, count):
    """Each case has a 4000 x 3000 JPEG of about 3 MB. They differ only in their comments."""
    texture(0, 4000, 3000, 8).save(folder / "0.jpg", quality=85, comment="00000000")
    data = (folder / "0.jpg").read_bytes()
    for n in range(count):
        (folder / f"{n}.jpg").write_bytes(data.replace(b"00000000", b"%08d" % n, 1))
        yield [str(folder / f"{n}.jpg")]


def clips(folder, count):
    """720p H.264 that pans over a texture, with a key frame every two seconds."""
    for n in range(count // QUESTIONS_A_CLIP):
        scene = np.asarray(texture(n, 1280 + 2 * FPS * SECONDS, 720, 40))
        with av.open(folder / f"{n}.mp4", "w") as container:
            options = {"preset": "superfast", "g": str(2 * FPS)}
            stream = container.add_stream("libx264", rate=FPS, options=options)
            stream.width, stream.height = 1280, 720
            for step in range(FPS * SECONDS):
                view = np.ascontiguousarray(scene[:, 2 * step : 2 * step + 1280])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
            container.mux(stream.encode(None))
        yield from [[str(folder / f"{n}.mp4")]] * QUESTIONS_A_CLIP


def texts(folder, count):
    """Four cases to a small picture."""
    for n in range(count):
        if n % 4 == 0:
            texture(n, 32, 32, 8).save(folder / f"{n // 4}.jpg")
        yield [str(folder / f"{n // 4}.jpg")]


def main(kind, folder, count):
    folder = Path(folder).resolve()
    folder.mkdir(parents=True)
    with (folder / "cases.jsonl").open("w") as file:
        for n, media in enumerate(
            {"images": images, "photos": photos, "clips": clips, "texts": texts}[kind](
                folder, int(count)
            )
        ):
            row = {"id": f"c{n}", "question": f"Question {n}: which side is darker?"}
            row |= {"choices": ["left", "right"], "answer": "AB"[n % 2], "media": media}
            print(json.dumps(row | {"tags": {"part": f"p{n % 5}"}}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
