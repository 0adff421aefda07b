"""Joining a Ray cluster, or starting a local one that the network cannot reach."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from unittest.mock import patch

from syco.errors import InputError

# Despite its name, the first of these keeps Ray on loopback on every system. The token keeps other local users out.
_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def connected(address: str) -> Iterator[ModuleType]:
    """The `ray` module, connected. A connection that the calling program made is used, and left open."""
    with patch.dict(os.environ, _LOCAL if address == "local" else {}):
        try:
            import ray
        except ImportError:
            raise InputError('--ray needs Ray. In a clone of syco, run: pip install ".[ray]"') from None
        if ray.is_initialized():
            yield ray
            return
        try:
            if address == "local":
                _start_local(ray)
            else:
                ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach the Ray cluster at {address}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()


def _start_local(ray: ModuleType) -> None:
    # Even with the dashboard and usage reports off, Ray's API server asks cloud metadata addresses where it is
    # running. No setting turns that off, and nothing here needs that server, so it is not started.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, object_store_memory=200 * 2**20)
