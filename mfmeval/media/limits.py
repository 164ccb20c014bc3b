"""The limits on media. Past one, the input is refused before it is decoded."""

from mfmeval.core.errors import MediaError

MAX_IMAGE_PIXELS = 80_000_000
MAX_IMAGE_BYTES = 256 * 2**20
MAX_VIDEO_SIDE = 8192
MAX_FRAMES = 2048
"""Sampled from one clip."""
MAX_NATIVE_BYTES = 2 * 2**30
"""For a clip that is sent whole."""
DECODE_SECONDS = 300.0
"""For sampling one clip."""
STALL_SECONDS = 30.0
"""For a stream that sends nothing."""


def check_image_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise MediaError(
            f"it has {width} x {height} pixels, and the limit is {MAX_IMAGE_PIXELS:,}. Shrink it."
        )


def check_video_size(width: int, height: int) -> None:
    if max(width, height) > MAX_VIDEO_SIDE:
        raise MediaError(
            f"its frames have {width} x {height} pixels, and the limit is {MAX_VIDEO_SIDE} a side. "
            "Shrink it."
        )
