"""The server engine: a model behind an OpenAI-compatible URL."""

from syco.engines.base import Engine, ModelSpec
from syco.progress import Progress


def accepts(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def create(spec: ModelSpec, progress: Progress) -> Engine:
    from syco.engines.server.engine import ServerEngine

    return ServerEngine(spec, progress)
