"""Lets Airflow 3's API server take one writing request at a time, as SQLite does.

Side by side they deadlock: one waits for SQLite's lock on the event loop, which the lock's holder needs in order to
commit. A later asset event could also overtake one that waits, and no run would ever take the earlier one.
"""

import asyncio

from airflow.plugins_manager import AirflowPlugin


class OneWriter:
    def __init__(self, app):
        self._app = app
        self._writing = asyncio.Lock()

    async def __call__(self, scope, receive, send):
        if scope.get("method", "GET") == "GET":
            await self._app(scope, receive, send)
        else:
            async with self._writing:
                await self._app(scope, receive, send)


class OneWriterPlugin(AirflowPlugin):
    name = "headrace_one_writer"
    fastapi_root_middlewares = ({"name": "One writer", "middleware": OneWriter},)
