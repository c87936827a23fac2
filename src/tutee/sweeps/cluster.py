"""The connection to Ray."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from tutee.core.errors import InputError, require

# No usage reports, and no port beyond the loopback address.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """The `ray` module: as the program has connected it, at `address`, or else on this machine alone."""
    with ExitStack() as cleanup:
        cleanup.enter_context(mock.patch.dict(os.environ, {} if address else _PRIVATE))
        ray = require("ray", "ray")
        if not ray.is_initialized():
            cleanup.callback(ray.shutdown)
            _start(ray, address)
        elif address:
            raise InputError("This program has connected to Ray already. Leave address out.")
        yield ray


def _start(ray: Any, address: str | None) -> None:
    quiet = {"logging_level": "error", "log_to_driver": False}
    if address:
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"No Ray cluster answers at {address} ({error}). Check it with: ray status") from error
        return
    # Ray's API server asks cloud metadata addresses where it is, even with its dashboard and reports off.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
