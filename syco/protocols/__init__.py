"""The protocols. Each is a package here, named as in a study file, with a `PROTOCOL`."""

import importlib
import pkgutil

from syco.protocols.base import Protocol


def protocol_names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.ispkg]


def protocol_named(name: str) -> Protocol:
    protocol: Protocol = importlib.import_module(f"{__name__}.{name}").PROTOCOL
    return protocol
