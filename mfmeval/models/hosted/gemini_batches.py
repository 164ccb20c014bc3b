"""The Batch API of Gemini's Developer API."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from mfmeval.core.batch import BatchLostError, Submission
from mfmeval.core.errors import MfmevalError, RetryError
from mfmeval.core.request import Reply, Request
from mfmeval.models.hosted.batches import SEARCHED, Batches, batch_id
from mfmeval.models.hosted.gemini_client import GeminiClient, milliseconds
from mfmeval.models.hosted.gemini_clips import Clips
from mfmeval.models.hosted.http_error import HttpError, unless_gone
from mfmeval.models.hosted.model import HostedModel
from mfmeval.models.hosted.replies import at

_ENDED = tuple(
    f"JOB_STATE_{state}"
    for state in ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
)


class GeminiBatches(Batches):
    """A line's key also names its clips, so that a later command can delete them."""

    max_requests = 100_000
    """Our own choice: Google limits only the size."""
    max_bytes = 2_000_000_000 - max_requests

    def __init__(self, model: HostedModel, client: GeminiClient, clips: Clips) -> None:
        super().__init__(model)
        self._client, self._clips = client, clips
        self.open: set[str] = set()
        """The batches, or the labels of submissions, that may still be running."""

    async def line(self, key: str, request: Request) -> tuple[bytes, Mapping[str, Any]]:
        with self._clips.in_use(request):
            return await super().line(key, request)

    async def _check(self) -> None:
        async with self._client.call() as client:
            await client.batches.list(config={"page_size": 1})

    def _line(self, key: str, request: Request, document: dict[str, Any]) -> dict[str, Any]:
        names = (name.removeprefix("files/") for name in self._clips.hold(key, request))
        return {"key": ".".join([key, *names]), "request": document}

    async def _upload(self, submission: Submission, lines: Path) -> str:
        config = {"mime_type": "application/jsonl", "display_name": submission.label}
        with lines.open("rb") as file:
            async with self._client.call() as client:
                return str((await client.files.upload(file=file, config=config)).name)

    async def _create(self, submission: Submission, source: str) -> str:
        self.open.add(submission.label)
        async with self._client.call() as client:
            batch = await client.batches.create(
                model=self._model.name, src=source, config={"display_name": submission.label}
            )
        self.open.add(name := batch_id(batch.name))
        self.open.discard(submission.label)
        return name

    async def _remove_upload(self, label: str) -> None:
        self.open.discard(label)
        async with self._client.call() as client:
            files = await client.files.list(config={"page_size": 100})
            for name in [file.name async for file in files if file.display_name == label]:
                await client.files.delete(name=name)

    async def _find(self, submission: Submission) -> list[str]:
        found = []
        async with self._client.call() as client:
            async for batch in await client.batches.list(config={"page_size": 100}):
                if batch.display_name == submission.label:
                    found.append(batch.name)
                elif batch.create_time and batch.create_time < submission.started - SEARCHED:
                    break
        self.open = (self.open | set(found)) - {submission.label}
        return found

    async def _has_ended(self, batch: str) -> bool:
        self.open.add(batch)
        with unless_gone():
            async with self._client.call() as client:
                if (await client.batches.get(name=batch)).state not in _ENDED:
                    return False
        self.open.discard(batch)
        return True

    async def _download(self, batch: str, file: IO[bytes]) -> None:
        config = {"http_options": {"timeout": milliseconds(self._model.server.transfer_timeout)}}
        async with self._client.call() as client:
            state = await client.batches.get(name=batch)
            if state.dest and state.dest.file_name:
                name = state.dest.file_name
                await client.files.download(file=name, destination=file, config=config)
            elif state.state == "JOB_STATE_SUCCEEDED":
                raise BatchLostError("the server names no file of results")
            elif state.state == "JOB_STATE_FAILED":
                # The SDK's own method leaves the reason out.
                operation = await client._api_client.async_request("get", batch, {})
                raise self._failure(at(json.loads(operation.body), "error"))

    def _result(self, line: Any) -> tuple[str, Any]:
        key, *clips = line["key"].split(".")
        response = line.get("response") or HttpError(
            None, line.get("error") or line.get("status"), enclosed=True
        )
        return key, (response, [f"files/{clip}" for clip in clips])

    async def _outcome(self, key: str, request: Request, response: Any) -> Reply | MfmevalError:
        response, clips = response
        if clips and isinstance(response, HttpError) and response.is_gone:
            await self._clips.forget_expired(self._clips.held_by(key))
            response = RetryError("the server no longer has the uploaded clip.")
        self._clips.let_go(key, clips)
        return await super()._outcome(key, request, response)

    async def _remove(self, batch: str) -> None:
        async with self._client.call() as client:
            state = await client.batches.get(name=batch)
        if state.display_name:
            await self._remove_upload(state.display_name)
        # The Files API may refuse the name of a file of results as too long.
        with suppress(HttpError):
            if state.dest and state.dest.file_name:
                async with self._client.call() as client:
                    await client.files.delete(name=state.dest.file_name)
        async with self._client.call() as client:
            await client.batches.delete(name=batch)
