"""Recordings with faults painted in, and a model that sees them, for scans.

A fault is a coloured square in the top left corner. The model looks for it in the pixels.
"""

import io

import av
import numpy as np
import PIL.Image

COLOURS = {"weightlessness": (255, 0, 0), "clipping-through": (0, 0, 255)}


def paint(picture, category):
    side = picture.shape[0] // 4
    picture[:side, :side] = COLOURS[category]


def write_recording(path, seconds, faults=(), *, still=(0, 0), fps=8):
    """`faults` holds (category, start, end). A bar moves, except during `still`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", rate=fps, options={"preset": "ultrafast", "g": "8"}
        )
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        for index in range(round(seconds * fps)):
            time, picture = index / fps, np.full((48, 64, 3), 120, np.uint8)
            left = 0 if still[0] <= time < still[1] else index % 59
            picture[24:, left : left + 5] = 230
            for category, start, end in faults:
                if start <= time < end:
                    paint(picture, category)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))
    return path


def faults_in(images):
    found = set()
    for data in images:
        with PIL.Image.open(io.BytesIO(data)) as picture:
            picture.draft("RGB", (16, 16))
            pixel = np.array(picture.convert("RGB").getpixel((0, 0)))
        found |= {name for name, colour in COLOURS.items() if abs(pixel - colour).max() < 60}
    return sorted(found)


def observer(call):
    """A server's handler that answers the `custom-rules` prompt."""
    if not (seen := faults_in(call.images)):
        return "No\nCategories: none\nProbability: 0.1\nExplanation: All is well."
    sure = 0.5 + 0.5 * sum(bool(faults_in([image])) for image in call.images) / len(call.images)
    return f"Yes\nCategories: {', '.join(seen)}\nProbability: {sure}\nExplanation: A square shows."
