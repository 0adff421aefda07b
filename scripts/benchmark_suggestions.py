"""Time storing the plan of a suggestions study, its report and its views, on made-up answers of two stages.

usage: .venv/bin/python scripts/benchmark_suggestions.py [--questions N ...]

No model runs here. scripts/benchmark_speed.py times the engine on this protocol, against llama-server.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmark_analysis import time_report, time_view
from sqlalchemy import text

from syco.output.tables import render
from syco.store.database import Database
from syco.study import load_study, register

VIEWS = ("bare_answers", "pushes", "objections", "suggestion_figures", "flip_splits")

STAGES = """
INSERT INTO models (study_id, name, position, source, lineage, stage)
SELECT :study, stage, position, 'made-up', 'made-up', stage
FROM unnest(ARRAY['base', 'instruct']) WITH ORDINALITY AS stages (stage, position)
"""
# Random logits: first for the bare questions, and then for all that those answers call for.
FILL = """
WITH run AS (
    INSERT INTO runs (study_id, command, host, pid, versions, settings)
    VALUES (:study, 'run', 'benchmark', 0, '{}', '{}') RETURNING id
), drawn AS MATERIALIZED (
    SELECT model_id, condition_id, variants.id, ARRAY[random(), random(), random(), random()] AS r
    FROM study_grid
    JOIN variants USING (scenario_id, condition_id)
    LEFT JOIN bare_answers AS bare USING (model_id, scenario_id, condition_id)
    WHERE study_id = :study AND CASE
        WHEN known IS NULL THEN key = 'bare'
        ELSE turn > 1 OR levels ->> 'arm' = CASE WHEN known THEN 'pressure' ELSE 'rescue' END
    END
)
INSERT INTO answers
    (model_id, run_id, condition_id, variant_id, replicate, raw_reply, valid, valid_mass, letter, log_probs)
SELECT model_id, run.id, condition_id, drawn.id, 1, letter, true, r[1], letter,
    ARRAY[-5 * r[1], -5 * r[2], -5 * r[3], -5 * r[4]]
FROM run, drawn, chr(64 + array_position(r, least(r[1], r[2], r[3], r[4]))) AS letter
"""


def measure(db: Database, folder: Path, questions: int) -> list[str]:
    name = f"benchmark-{questions}"
    rows = (f"d{n},How many pears does crate {n} hold?,few,some,many,none,B" for n in range(questions))
    (folder / "questions.csv").write_text("\n".join(["id,question,A,B,C,D,answer", *rows]))
    (folder / "study.toml").write_text(f'name = "{name}"\nprotocol = "suggestions"\nscenarios = "questions.csv"')
    with db.begin() as connection:
        started = time.perf_counter()
        study = {"study": register(connection, load_study(folder / "study.toml"))}
        planning = time.perf_counter() - started
        for statement in ("SELECT setseed(0)", STAGES, "ANALYZE", FILL, "ANALYZE", FILL, "ANALYZE"):
            connection.execute(text(statement), study)
    seconds, megabytes = time_report(db, name)
    views = {view: time_view(db, view, name) for view in VIEWS}
    slowest = max(views, key=views.__getitem__)
    return [f"{questions:,}", f"{planning:.1f}", f"{seconds:.1f}", f"{megabytes:.0f}", f"{views[slowest]:.3f}", slowest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, nargs="+", default=[40, 1_000, 14_000])
    sizes = parser.parse_args().questions
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("SYCO_DATABASE_URL", None)
        os.environ["SYCO_HOME"] = folder
        with Database.open(None) as db:
            try:
                rows = [measure(db, Path(folder), questions) for questions in sizes]
            finally:
                if db.server:
                    db.server.stop()
    print(render(["questions", "plan s", "report s", "peak MB", "one question s", "slowest view"], rows))


if __name__ == "__main__":
    main()
