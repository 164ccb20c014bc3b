"""A clip's frames are found again among a message's other parts."""

from hypothesis import given
from hypothesis import strategies as st

from mfmeval import Image
from mfmeval.media.captions import captioned, with_clips

FRAMES = st.builds(Image, st.just(b"x"), time=st.none() | st.floats(0, 100))
TEXTS = st.sampled_from(["Why?", "9999 frames of a video", "0 frames of a video, in order:"])


@given(st.lists(TEXTS | FRAMES | st.lists(FRAMES, min_size=1, max_size=3), max_size=5))
def test_any_parts_come_back_with_their_clips(parts):
    groups = (captioned(part) if isinstance(part, list) else [part] for part in parts)
    assert list(with_clips([part for group in groups for part in group])) == parts
