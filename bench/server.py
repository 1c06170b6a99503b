"""HTTP on a free loopback port."""

import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]


@asynccontextmanager
async def serve(handler: Handler, tls: ssl.SSLContext | None = None) -> AsyncIterator[str]:
    """Yields the host and port."""
    server = web.Server(handler, access_log=None, keepalive_timeout=3600, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
