"""Real HTTP servers on loopback that speak the OpenAI and Gemini APIs, as a test scripts them.

    with OpenAIServer(lambda call: "B" if call.images else Http(500), latency=0.05) as server:
        mfmeval.run(suite, [server.spec()])
    assert len(server.calls) == 12

A handler, plain or async, gets a `Call` and returns a text, a `Say`, an `Http` or a `Fault`.
`server.handler` may be replaced at any time. For a server in a process of its own, run
`python -m tests.support.servers --latency 0.2`: it prints its URL, and GET /stats counts calls.
"""

import argparse
import asyncio
import base64
import inspect
import json
import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from aiohttp import web


@dataclass(frozen=True)
class Say:
    """A well-formed reply in the server's own format."""

    text: str | None
    stop: str = "end"
    """One of "end", "length" and "blocked"."""
    first_token: Mapping[str, float] | None = None
    """The probabilities of tokens at the first position, sent if they are asked for."""
    input_tokens: int = 100
    output_tokens: int = 5
    thinking_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True)
class Http:
    """Any status. A text body becomes an error's message; JSON and bytes go as they are."""

    status: int
    body: object = "It failed."
    headers: Mapping[str, str] = field(default_factory=dict)


class Fault(Enum):
    DROP = "the connection closes with no answer"
    CUT = "the connection closes half way through the body"
    STALL = "nothing is ever sent"
    TRICKLE = "a space is sent now and then, for ever"
    GARBLE = "HTTP 200 with a body that is not JSON"
    EMPTY = "HTTP 200 with no choices or candidates"


def script(*steps):
    """A handler that gives these in turn, and the last one from then on."""
    left = list(steps)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]


@dataclass
class Call:
    """One request for a reply."""

    number: int
    """From 0, in order of arrival."""
    in_flight: int
    """How many requests the server held when it arrived, itself included."""
    time: float
    path: str
    headers: Mapping[str, str]
    raw: bytes = field(repr=False)

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def key(self):
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        return bearer or self.headers.get("x-goog-api-key")

    @cached_property
    def parts(self):
        """In order: a str for a text, bytes for an image, {"uri": ...} for an uploaded clip."""
        if "messages" in self.body:
            contents = [message["content"] for message in self.body["messages"]]
            groups = [[{"text": c}] if isinstance(c, str) else c for c in contents]
        else:
            turns = [self.body.get("systemInstruction", {"parts": []}), *self.body["contents"]]
            groups = [turn["parts"] for turn in turns]
        return [_plain(part) for group in groups for part in group]

    @property
    def text(self):
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self):
        return [part for part in self.parts if isinstance(part, bytes)]

    @property
    def videos(self):
        return [part["uri"] for part in self.parts if isinstance(part, dict)]


def _plain(part):
    if "text" in part:
        return part["text"]
    if "image_url" in part:
        return base64.b64decode(part["image_url"]["url"].partition(",")[2], validate=True)
    if "inlineData" in part:
        return base64.urlsafe_b64decode(part["inlineData"]["data"])
    return {"uri": part["fileData"]["fileUri"]}


class _Server:
    """Serves from a thread while its `with` block lasts. With `log` off it keeps no calls."""

    def __init__(self, handler="A", *, latency=0.0, log=True):
        self.handler, self.latency, self._log = handler, latency, log
        self.calls = []
        self.count = self.in_flight = self.peak = 0

    def spec(self, model="test", **options):
        """What to give as `-m`."""
        pairs = (f"{key}={value}" for key, value in {"base_url": self.url, **options}.items())
        return ",".join([f"{self.provider}:{model}", *pairs])

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**30)
        app.add_routes([web.get("/stats", self._stats), *self._routes()])
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}{self.prefix}"

    async def _stats(self, request):
        return web.json_response({"calls": self.count, "peak": self.peak})

    async def _generate(self, request):
        raw = await request.read()
        self.in_flight += 1
        call = Call(
            self.count, self.in_flight, time.monotonic(), request.path_qs, request.headers, raw
        )
        self.count, self.peak = self.count + 1, max(self.peak, self.in_flight)
        if self._log:
            self.calls.append(call)
        try:
            step = self._refusal(call) or self.handler
            step = step(call) if callable(step) else step
            step = await step if inspect.isawaitable(step) else step
            if isinstance(step, str | Say):  # errors come at once, as a real server's do
                await asyncio.sleep(self.latency)
                step = Http(200, self._reply(Say(step) if isinstance(step, str) else step, call))
            return await self._respond(step, request)
        finally:
            self.in_flight -= 1

    def _refusal(self, call):
        return None

    async def _respond(self, step, request):
        if step in (Fault.GARBLE, Fault.EMPTY):
            step = Http(200, b'{"choices": [{"mess' if step is Fault.GARBLE else {})
        if isinstance(step, Http):
            body = step.body
            if isinstance(body, str):
                body = {"error": {"code": step.status, "message": body}}
            is_page = isinstance(body, bytes) and step.status != 200
            kind = "text/html" if is_page else "application/json"
            return web.Response(
                status=step.status,
                body=body if isinstance(body, bytes) else json.dumps(body).encode(),
                headers={"Content-Type": kind, **step.headers},
            )
        response = web.StreamResponse(headers={"Content-Length": "1000000"})
        if step in (Fault.CUT, Fault.TRICKLE):
            await response.prepare(request)
            await response.write(b"{")
        while step in (Fault.STALL, Fault.TRICKLE):
            await asyncio.sleep(0.05)
            if step is Fault.TRICKLE:
                await response.write(b" ")
        request.transport.close()
        return response


class OpenAIServer(_Server):
    provider, prefix = "openai", "/v1"

    def _routes(self):
        return [web.post("/v1/chat/completions", self._generate)]

    def _reply(self, say, call):
        reasons = {"end": "stop", "length": "length", "blocked": "content_filter"}
        message = {"role": "assistant", "content": say.text}
        choice = {"index": 0, "message": message, "finish_reason": reasons[say.stop]}
        if say.first_token and call.body.get("logprobs"):
            top = [{"token": t, "logprob": math.log(p)} for t, p in say.first_token.items()]
            choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
        written = say.output_tokens + say.thinking_tokens
        return {
            "id": f"chatcmpl-{call.number}",
            "object": "chat.completion",
            "created": 0,
            "model": "served-model",
            "choices": [choice],
            "usage": {
                "prompt_tokens": say.input_tokens,
                "completion_tokens": written,
                "total_tokens": say.input_tokens + written,
                "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": say.thinking_tokens},
            },
        }


@dataclass
class Upload:
    start: dict
    """The request that began it."""
    polls_left: int
    data: bytes = field(default=b"", repr=False)
    deleted: bool = False


class GeminiServer(_Server):
    """A file is PROCESSING for `polls` looks, then `final_state`. Using it sooner is refused.

    `file_faults` holds an `Http` or a `Fault`, or None for no fault, for each next file request.
    """

    provider, prefix = "gemini", ""

    def __init__(self, handler="A", *, polls=1, final_state="ACTIVE", **settings):
        super().__init__(handler, **settings)
        self.polls, self.final_state = polls, final_state
        self.uploads = []
        self.file_faults = []

    def _routes(self):
        return [
            web.post("/{version}/models/{model}:generateContent", self._generate),
            web.post("/upload/{version}/files", self._file_request),
            web.post("/chunks/{number}", self._file_request),
            web.route("*", "/{version}/files/{number}", self._file_request),
        ]

    async def _file_request(self, request):
        data = await request.read()
        fault = self.file_faults.pop(0) if self.file_faults else None
        return await self._respond(fault or self._file_step(request, data), request)

    def _file_step(self, request, data):
        if "number" not in request.match_info:
            self.uploads.append(Upload(json.loads(data), self.polls))
            return Http(
                200, b"", {"X-Goog-Upload-URL": f"{self.url}/chunks/{len(self.uploads) - 1}"}
            )
        number = int(request.match_info["number"])
        upload = self.uploads[number]
        if upload.deleted:
            return _NO_SUCH_FILE
        if request.method == "DELETE":
            upload.deleted = True
            return Http(200, {})
        if request.method == "GET":
            upload.polls_left -= 1
            return Http(200, self._file(number))
        upload.data += data
        if "finalize" not in request.headers["X-Goog-Upload-Command"]:
            return Http(200, b"", {"X-Goog-Upload-Status": "active"})
        return Http(200, {"file": self._file(number)}, {"X-Goog-Upload-Status": "final"})

    def _file(self, number):
        state = "PROCESSING" if self.uploads[number].polls_left > 0 else self.final_state
        return {"name": f"files/{number}", "uri": f"{self.url}/v1/files/{number}", "state": state}

    def _refusal(self, call):
        for number in (int(uri.rpartition("/")[2]) for uri in call.videos):
            if self.uploads[number].deleted:
                return _NO_SUCH_FILE
            if self._file(number)["state"] != "ACTIVE":
                return Http(400, f"The File {number} is not in an ACTIVE state.")
        return None

    def _reply(self, say, call):
        reasons = {"end": "STOP", "length": "MAX_TOKENS", "blocked": "SAFETY"}
        content = {"role": "model"} | ({} if say.text is None else {"parts": [{"text": say.text}]})
        candidate = {"content": content, "finishReason": reasons[say.stop]}
        if say.first_token and call.body.get("generationConfig", {}).get("responseLogprobs"):
            top = [{"token": t, "logProbability": math.log(p)} for t, p in say.first_token.items()]
            candidate["logprobsResult"] = {
                "topCandidates": [{"candidates": top}],
                "chosenCandidates": top[:1],
            }
        usage = {
            "promptTokenCount": say.input_tokens,
            "candidatesTokenCount": say.output_tokens,
            "thoughtsTokenCount": say.thinking_tokens,
            "cachedContentTokenCount": say.cached_tokens,
        }
        return {
            "candidates": [candidate],
            "usageMetadata": {name: count for name, count in usage.items() if count},
            "modelVersion": "served-model",
        }


_NO_SUCH_FILE = Http(403, "You do not have permission to access the File or it may not exist.")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Answer every request alike, until stopped.")
    parser.add_argument("--api", choices=["openai", "gemini"], default="openai")
    parser.add_argument("--latency", type=float, default=0.0)
    parser.add_argument("--reply", default="A")
    args = parser.parse_args()
    kind = OpenAIServer if args.api == "openai" else GeminiServer
    with kind(args.reply, latency=args.latency, log=False) as server:
        print(server.url, flush=True)
        threading.Event().wait()
