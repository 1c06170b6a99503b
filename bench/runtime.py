"""Lambda's side of the Runtime API, for one process."""

import asyncio
import json
import os
import subprocess
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from aiohttp import web

from account import ACCOUNT, REGION, Json
from contenders import Contender
from server import serve

TIMEOUT_SECONDS = 60


class Function:
    """One execution environment. It handles one invocation at a time."""

    process: subprocess.Popen[bytes]
    started: float

    def __init__(self, contender: Contender, log: IO[bytes]) -> None:
        self.contender, self.log = contender, log
        self.payloads: asyncio.Queue[str] = asyncio.Queue()
        self.answers: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue()
        self.is_waiting = asyncio.Event()
        #: Seconds of user and system time, of all threads.
        self.cpu_so_far = 0.0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        verb = request.path.rpartition("/")[2]
        if verb != "next":
            self.answers.put_nowait((verb, await request.read()))
            return web.Response(status=202)
        self.is_waiting.set()
        payload = await self.payloads.get()
        self.is_waiting.clear()
        headers = {
            "Lambda-Runtime-Aws-Request-Id": str(uuid.uuid4()),
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + TIMEOUT_SECONDS) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:bench",
            "Lambda-Runtime-Trace-Id": f"Root=1-{int(time.time()):x}-{uuid.uuid4().hex[:24]};Sampled=0",
        }
        return web.Response(body=payload.encode(), headers=headers, content_type="application/json")

    async def invoke(self, payload: Json) -> Json:
        self.payloads.put_nowait(json.dumps(payload))
        try:
            verb, answer = await asyncio.wait_for(self.answers.get(), TIMEOUT_SECONDS)
        except TimeoutError:
            verb, answer = "time-out", b""
        if verb != "response":
            self.log.seek(0)
            raise RuntimeError(f"{self.contender.name}: {verb}: {answer!r}\n{self.log.read().decode()[-4000:]}")
        parsed = json.loads(answer or "null")
        return parsed if isinstance(parsed, dict) else {}

    async def rest(self) -> None:
        """Waits until the process has come to rest, and brings `cpu_so_far` up to date."""
        # What clock_getcpuclockid(3) gives on Linux. /proc counts only in ticks, or only the threads still alive.
        clock = (~self.process.pid << 3) | 2
        await self.is_waiting.wait()
        while (now := time.clock_gettime(clock)) != self.cpu_so_far:
            self.cpu_so_far = now
            await asyncio.sleep(0.002)

    def peak_memory(self) -> int:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        return int(status["VmHWM"].removesuffix("kB")) * 1024

    def logged_bytes(self) -> int:
        return os.fstat(self.log.fileno()).st_size


@asynccontextmanager
async def start(contender: Contender, aws_env: dict[str, str]) -> AsyncIterator[Function]:
    with TemporaryFile() as log:
        function = Function(contender, log)
        async with serve(function.handle) as address:
            env = {
                "AWS_LAMBDA_RUNTIME_API": address,
                "AWS_LAMBDA_FUNCTION_NAME": "bench",
                "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
                "AWS_LAMBDA_LOG_GROUP_NAME": "bench",
                "AWS_LAMBDA_LOG_STREAM_NAME": "bench",
            }
            function.started = time.perf_counter()
            function.process = subprocess.Popen(
                contender.command, cwd=contender.directory, env=aws_env | contender.env | env, stdout=log, stderr=log
            )
            try:
                yield function
            finally:
                function.process.kill()
                function.process.wait()
