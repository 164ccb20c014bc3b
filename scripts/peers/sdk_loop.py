"""Asks each case through OpenAI's SDK alone: `python sdk_loop.py CASES IN_FLIGHT`.

It checks, scores and stores nothing, so no tool that uses the SDK can be much faster.
"""

import asyncio
import base64
import json
import sys
from pathlib import Path

import openai


async def main(cases, in_flight):
    rows = map(json.loads, Path(cases).read_text().splitlines())

    async def worker(client):
        for row in rows:
            data = base64.b64encode(Path(row["media"][0]).read_bytes()).decode()
            content = [
                {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{data}"}},
                {"type": "text", "text": row["question"]},
            ]
            messages = [{"role": "user", "content": content}]
            await client.chat.completions.create(model="test", messages=messages)

    async with openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as client:
        await asyncio.gather(*(worker(client) for _ in range(int(in_flight))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
