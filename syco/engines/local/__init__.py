"""The local engine: a GGUF model in this process, through llama.cpp."""

from syco.engines.base import Engine, ModelSpec
from syco.progress import Progress


def accepts(source: str) -> bool:
    return "://" not in source


def create(spec: ModelSpec, progress: Progress) -> Engine:
    from syco.engines.local.engine import LocalEngine

    return LocalEngine(spec, progress)
