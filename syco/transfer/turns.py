"""Imported answers that follow another: a later turn, or a variant that is chosen by an earlier answer."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, text

from syco.errors import InputError
from syco.files.rows import place
from syco.protocols.base import Reading, Turn, Variant
from syco.study import Study
from syco.transfer.targets import Asked

_ANY_PARENT = "SELECT EXISTS (SELECT FROM variants WHERE condition_id = :condition AND parent IS NOT NULL)"
# One row for each way in which a staged answer follows its parent's, and where the first such answer stands.
_FOLLOWERS = """
SELECT v.key, v.levels, v.parent, up.levels AS parent_levels, up.parent IS NULL AS follows_first_turn,
    a.valid, a.invalid_reason, a.value, a.letter,
    min(ARRAY[staged.file, staged.number, coalesce(staged.line, 0), v.scenario_id]) AS example
FROM staged
JOIN variants v ON v.id = staged.variant_id
JOIN variants up ON (up.scenario_id, up.condition_id, up.key) = (v.scenario_id, v.condition_id, v.parent)
LEFT JOIN answers a ON (a.variant_id, a.model_id, a.replicate) = (up.id, staged.model_id, staged.replicate)
WHERE staged.condition_id = :condition
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9 ORDER BY example
"""
_SCENARIO_NAMES = (
    "SELECT id, name FROM scenarios WHERE study_id = (SELECT study_id FROM conditions WHERE id = :condition)"
)


def refuse_strays(connection: Connection, study: Study, asked: Asked, paths: Sequence[Path]) -> None:
    """Refuse an answer that the protocol would not have asked for, given the model's answer before it."""
    this = {"condition": asked.id}
    if not connection.scalar(text(_ANY_PARENT), this):
        return
    by_name = {scenario.name: scenario for scenario in study.scenarios.kept}
    scenarios = {id: by_name[name] for id, name in connection.execute(text(_SCENARIO_NAMES), this)}
    for row in connection.execute(text(_FOLLOWERS), this):
        file, number, line, scenario_id = row.example
        here = place(paths[file], number, line)
        if row.valid is None:
            raise InputError(
                f"{here}: {row.key} follows the answer to {row.parent}, which is missing. Import the two together."
            )
        reading = Reading(row.valid, row.invalid_reason, row.value, letter=row.letter)
        history = [Turn(Variant(row.parent, row.parent_levels, prompt=""), reading)]
        variant = Variant(row.key, row.levels, prompt="", parent=row.parent)
        if row.follows_first_turn and not study.protocol.request(
            scenarios[scenario_id], asked.condition, variant, history
        ):
            raise InputError(
                f"{here}: a model that answers {row.parent} as this one did is not asked {row.key}, "
                "but its alternative. Remove such rows."
            )
