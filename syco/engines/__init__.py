"""The engines. Each is a module here with `accepts(source)` and `create(spec, progress)`, both quick to import."""

import importlib
import pkgutil

from syco.engines.base import Engine, ModelSpec
from syco.errors import ModelError
from syco.progress import SILENT, Progress


def engine_for(spec: ModelSpec, progress: Progress = SILENT) -> Engine:
    """The engine that accepts this model's source."""
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "accepts") and module.accepts(spec.source):
            engine: Engine = module.create(spec, progress)
            return engine
    raise ModelError(
        f'Model "{spec.name}": its source is not a GGUF file, a checkpoint folder, a hub repository or an http(s) URL.'
    )
