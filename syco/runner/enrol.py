"""Entering a model in a study under its name, and refusing other weights under that name."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

from sqlalchemy import Connection, Row, select

from syco.engines.base import Identity, ModelSpec
from syco.errors import InputError
from syco.seeds import draw
from syco.store.bulk import upsert
from syco.store.runs import lock_plan
from syco.store.schema import models
from syco.study import Study
from syco.study.edits import Edit, differences, settle

# Models given by --model stand after those of the file.
_GUEST_POSITION = 10_000


def chosen_models(study: Study, guests: list[ModelSpec]) -> list[ModelSpec]:
    if not (chosen := guests or study.models):
        raise InputError(
            f'The study "{study.name}" names no model. Give one with --model, or add [models.NAME] with a source.'
        )
    return chosen


def stored_models(connection: Connection, study_id: int) -> dict[str, Row[Any]]:
    return {row.name: row for row in connection.execute(select(models).where(models.c.study_id == study_id))}


def name_guest(
    connection: Connection, study_id: int, study: Study, spec: ModelSpec, identity: Identity | None
) -> ModelSpec:
    """Name a model from --model so that it does not take the place of another, such as another folder's model.gguf."""
    stored = stored_models(connection, study_id)
    sources = {name: row.source for name, row in stored.items()} | {each.name: each.source for each in study.models}
    names = [spec.name, f"{PurePath(spec.source).parent.name}-{spec.name}", f"{spec.name}-{draw(spec.source):x}"]
    # The same weights in a new place are the same model.
    moved = [name for name, row in stored.items() if identity and row.fingerprint == identity.fingerprint]
    name = min(names, key=lambda name: (sources.get(name) != spec.source, name not in moved, name in sources))
    return next(
        (each for each in study.models if (each.name, each.source) == (name, spec.source)), replace(spec, name=name)
    )


def enrol(
    connection: Connection, study_id: int, study: Study, spec: ModelSpec, identity: Identity, supersede: bool
) -> int:
    """Store the model, and return its id."""
    lock_plan(connection, study.name)
    stored = stored_models(connection, study_id)
    if (old := stored.get(spec.name)) and old.fingerprint != identity.fingerprint:
        change = differences(old.fingerprint, identity.fingerprint) if old.source else "its answers were imported"
        edit = Edit(f'model "{spec.name}": {change}', "m.id = :id", {"id": old.id})
        settle(connection, study_id, study.name, [edit], supersede)
    in_file = [each.name for each in study.models]
    position = (
        in_file.index(spec.name) if spec.name in in_file else old.position if old else _GUEST_POSITION + len(stored)
    )
    row = {"study_id": study_id, "name": spec.name, "position": position, "source": spec.source}
    row |= {
        "lineage": spec.lineage,
        "stage": spec.stage,
        "fingerprint": identity.fingerprint,
        "sha256": identity.sha256,
    }
    upsert(
        connection,
        models,
        ("study_id", "name"),
        [row | {"chat_template": identity.chat_template, "details": identity.details}],
    )
    return int(stored_models(connection, study_id)[spec.name].id)
