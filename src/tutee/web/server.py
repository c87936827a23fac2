"""`serve`: the page and its requests, for this machine's own browser only."""

import inspect
import logging
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tutee.core.errors import InputError, TuteeError, require
from tutee.core.settings import Whole, checked
from tutee.envs.source import EnvLike
from tutee.language.reading import Reader
from tutee.loops.compilation import cache_compiled_code
from tutee.runs.policy import RunLike, as_policy
from tutee.web.desk import Desk

LOOPBACK, LARGEST_REQUEST = "127.0.0.1", 1 << 16
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def serve(
    run: RunLike,
    *,
    port: int = 8765,
    reader: Reader | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> None:
    """Serve the steering page on the loopback address, until interrupted."""
    uvicorn, policy = require("uvicorn", "web"), as_policy(run).steer()
    cache_compiled_code()
    app = _application(Desk(policy, policy.task(env, env_args), reader, checked("seed", seed, Whole)))
    port = checked("port", port, Annotated[int, msgspec.Meta(ge=0, le=65_535)])
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Could not use port {port}: {error.strerror}. Choose another with --port.") from error
    with listener:
        logging.getLogger("tutee").info(f"Open http://{LOOPBACK}:{listener.getsockname()[1]} (Ctrl-C stops it)")
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False)).run([listener])
        except KeyboardInterrupt:
            return


def _application(desk: Desk) -> Any:
    require("fastapi", "web")
    from fastapi import FastAPI, Request
    from fastapi.responses import JSONResponse
    from fastapi.staticfiles import StaticFiles

    app = FastAPI(openapi_url=None)
    methods = {name: method for name, method in inspect.getmembers(type(desk), inspect.isfunction) if name[0] != "_"}

    def refusal(status: int, problem: object) -> JSONResponse:
        return JSONResponse({"error": str(problem)}, status)

    @app.middleware("http")
    async def guard(request: Request, proceed: Any) -> Any:
        """Another site's page can send requests here, and can have its own name lead here."""
        host = request.headers.get("host", "")
        if host.partition(":")[0] not in (LOOPBACK, "localhost") or not host.partition(":")[2].zfill(1).isdigit():
            return refusal(403, "This page answers only to 127.0.0.1 and localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "This page answers only to itself.")
        response = await proceed(request)
        response.headers.update(HEADERS)
        return response

    @app.post("/api/{name}")
    async def call(name: str, request: Request) -> Any:
        """The work is done on the loop's own thread: one request at a time, and where simulators can draw."""
        if name not in methods or request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return refusal(400, "Expected JSON, sent to a known address.")
        if int(request.headers.get("content-length", LARGEST_REQUEST)) >= LARGEST_REQUEST:
            return refusal(413, "That request is too long.")
        fields = [(key, kind) for key, kind in inspect.get_annotations(methods[name]).items() if key != "return"]
        try:
            given = msgspec.json.decode(await request.body(), type=msgspec.defstruct("Request", fields))
            return JSONResponse(methods[name](desk, **msgspec.structs.asdict(given)))
        except (TuteeError, OSError, UnicodeError, msgspec.DecodeError) as error:
            return refusal(400, error)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
