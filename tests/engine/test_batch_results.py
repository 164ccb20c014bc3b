"""A damaged line in a batch's file of results costs no other line its reply."""

import io
import json

from hypothesis import given, settings

from mfmeval import MfmevalError, Reply, Request
from tests.support.damage import damaged_bytes, damaged_json
from tests.support.hosted import driven, serving
from tests.support.servers import AnthropicServer, GeminiServer, OpenAIServer

server = serving(OpenAIServer, AnthropicServer, GeminiServer)


def test_any_damage_to_one_line_leaves_the_other_whole(server, tmp_path, monkeypatch):
    server.handler = lambda call: call.text
    with driven(server) as model:
        batch = model.submit(tmp_path, {key: Request.user(key) for key in ("first", "second")})
        assert len(model.collect(batch)) == 2
        model.run(model.batches._download(batch, file := io.BytesIO()))
        lines = file.getvalue().splitlines()
        good, other = (next(x for x in lines if key in x) for key in (b"first", b"second"))

        @settings(max_examples=25)
        @given(damaged_bytes(other) | damaged_json(json.loads(other)).map(encoded))
        def check(line):
            async def download(batch, file):
                file.write(line + b"\n" + good)

            monkeypatch.setattr(model.batches, "_download", download)
            results = model.collect(batch)
            assert results["first"].text == "first"
            assert all(isinstance(one, Reply | MfmevalError) for one in results.values())

        check()


def encoded(document):
    return json.dumps(document).encode()
