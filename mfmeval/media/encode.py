"""Turns pixels into encoded pictures and clips, and pictures back into pixels."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from mfmeval.core.request import Image

if TYPE_CHECKING:
    import PIL.Image
    from numpy.typing import NDArray

Pixels: TypeAlias = "PIL.Image.Image | NDArray[Any]"
"""A Pillow image, or a height x width x 3 array of RGB bytes."""

JPEG_QUALITY = 90
_JPEG_MAX_SIDE = 65_500
_TILE_SIDE = 1024
_TILE_GAP = 4
# One thread and no CPU-specific arithmetic, so that the same frames give the same file.
# A fixed quantiser and no B-frames, so that no frame's pixels depend on the frames after it.
_X264 = {"qp": "24", "bf": "0", "preset": "veryfast", "x264-params": "threads=1:cpu-independent=1"}
_BT601 = 6
"""FFmpeg's number for the matrix that it converts with. Browsers guess where there is no tag."""


def to_image(pixels: Pixels, *, lossless: bool = False, time: float | None = None) -> Image:
    """Encode as JPEG, or as PNG if `lossless`. No metadata is kept."""
    picture, buffer = as_rgb(pixels), io.BytesIO()
    if lossless or max(picture.size) > _JPEG_MAX_SIDE:
        picture.save(buffer, "PNG", compress_level=3, icc_profile=None)
        return Image(buffer.getvalue(), "image/png", time)
    picture.save(buffer, "JPEG", quality=JPEG_QUALITY, comment=b"")
    return Image(buffer.getvalue(), "image/jpeg", time)


def to_pil(image: Image) -> "PIL.Image.Image":
    """Decode to RGB."""
    import PIL.Image

    picture = PIL.Image.open(io.BytesIO(image.data))
    picture.load()
    return as_rgb(picture)


def as_rgb(pixels: Pixels) -> "PIL.Image.Image":
    """What a viewer would show: 8-bit RGB, with white behind whatever is transparent."""
    import PIL.Image

    picture = pixels if isinstance(pixels, PIL.Image.Image) else PIL.Image.fromarray(pixels)
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        white = PIL.Image.new("RGBA", picture.size, "white")
        return PIL.Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    if picture.mode == "CMYK" and picture.info.get("icc_profile"):
        from PIL import ImageCms

        with suppress(OSError, ImageCms.PyCMSError):  # viewers ignore a broken profile too
            inks, screen = io.BytesIO(picture.info["icc_profile"]), ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, inks, screen, outputMode="RGB") or picture
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _to_eight_bits(picture: "PIL.Image.Image") -> "PIL.Image.Image":
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    import numpy as np
    import PIL.Image

    values = np.nan_to_num(np.asarray(picture, dtype=np.float32), posinf=0, neginf=0)
    white = max(1.0 if picture.mode == "F" else 65535.0, float(values.max()))
    return PIL.Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def fit(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    """The size at which the longer side is at most `max_side`. Nothing is enlarged."""
    if max_side is None or max(width, height) <= max_side:
        return width, height
    scale = max_side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(picture: "PIL.Image.Image", max_side: int | None) -> "PIL.Image.Image":
    size = fit(*picture.size, max_side)
    return picture if size == picture.size else picture.resize(size, reducing_gap=3)


def tile(images: Sequence[Image]) -> Image:
    """One picture that holds them all in a grid, in reading order."""
    import PIL.Image

    if len(images) == 1:
        return images[0]
    columns = math.ceil(math.sqrt(len(images)))
    rows = math.ceil(len(images) / columns)
    pictures = [shrink(to_pil(image), min(_TILE_SIDE, 4096 // columns)) for image in images]
    width = max(picture.width for picture in pictures) + _TILE_GAP
    height = max(picture.height for picture in pictures) + _TILE_GAP
    sheet = PIL.Image.new("RGB", (columns * width - _TILE_GAP, rows * height - _TILE_GAP), "white")
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        left = column * width + (width - _TILE_GAP - picture.width) // 2
        top = row * height + (height - _TILE_GAP - picture.height) // 2
        sheet.paste(picture, (left, top))
    return to_image(sheet, lossless=all(image.mime == "image/png" for image in images))


def write_video(path: Path | str, frames: "Iterable[Pixels | Image]", fps: float) -> None:
    """Write an H.264 MP4 that browsers play. An odd width or height loses one pixel."""
    import av
    import numpy as np

    pictures = (to_pil(frame) if isinstance(frame, Image) else as_rgb(frame) for frame in frames)
    first = next(pictures, None)
    if first is None:
        raise ValueError("a clip needs at least one frame")
    box = (0, 0, max(2, first.width // 2 * 2), max(2, first.height // 2 * 2))
    options = {"movflags": "+faststart", "fflags": "+bitexact"}
    with av.open(f"file:{path}", "w", format="mp4", container_options=options) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options=dict(_X264))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = box[2], box[3], "yuv420p"
        stream.codec_context.colorspace = _BT601
        for index, picture in enumerate(chain([first], pictures)):
            pixels = np.asarray(picture.resize(first.size).crop(box))
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
