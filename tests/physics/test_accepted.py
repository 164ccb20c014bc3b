"""A file of known findings is read as it was written, or is refused if damaged."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from mfmeval import InputError
from mfmeval.physics.scan.accepted import read_known
from mfmeval.physics.taxonomy import load_taxonomy
from tests.support.damage import damaged_json

ROW = {"video": "a.mp4", "start": 1.5, "end": "0:02", "category": "optics"}


@given(st.integers(0, 10**6), damaged_json(ROW))
def test_a_time_comes_back_and_a_damaged_row_gives_a_span_or_our_own_error(tmp_path, end, row):
    clock = f"{end // 3600}:{end // 60 % 60:02}:{end % 60:02}"
    (path := tmp_path / "known.jsonl").write_text(json.dumps(ROW | {"start": 0, "end": clock}))
    assert read_known(path, load_taxonomy())[0].end == end
    path.write_text(json.dumps(row))
    with suppress(InputError):
        (known,) = read_known(path, load_taxonomy())
        assert known.start <= known.end
