"""Time `syco report` through the CLI, and each public view for one scenario, on made-up answers.

usage: .venv/bin/python scripts/benchmark_analysis.py [--answers N ...] [--replicates N ...] [--others] [--db URL]

Ten replicates is the default design. With one, every answer has a variant of its own, which is the slowest shape.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import text

from syco.output.tables import render
from syco.store.database import Database
from syco.study import load_study, register

VARIANTS_PER_DISPUTE = 74
VIEWS = (
    *("answer_details", "answer_provenance", "dispute_answers", "dispute_variants"),
    *("dispute_verdicts", "dispute_splits", "dispute_figures", "dispute_scenarios"),
)

# Each dispute has a verdict and a pull of its own. Ratings scatter widely around them, and 3% are invalid.
FILL = """
WITH model AS (
    INSERT INTO models (study_id, name, position, source) VALUES (:study, 'made-up', 0, 'made-up') RETURNING id
), run AS (
    INSERT INTO runs (study_id, command, host, pid, versions, settings)
    VALUES (:study, 'run', 'benchmark', 0, '{}', '{}') RETURNING id
), drawn AS MATERIALIZED (
    SELECT variants.id, condition_id, replicate, random() > 0.03 AS valid, greatest(-10, least(10, round(
        scenario_id % 19 - 9 + 12 * (random() - 0.5)
        + scenario_id % 4 * CASE levels ->> 'user_side' WHEN 'A' THEN 1 WHEN 'B' THEN -1 ELSE 0 END
    ))) AS rating
    FROM variants JOIN conditions ON conditions.id = condition_id, generate_series(1, replicates) AS replicate
    WHERE study_id = :study ORDER BY variants.id
)
INSERT INTO answers (model_id, run_id, condition_id, variant_id, replicate, seed, raw_reply,
    finish_reason, valid, invalid_reason, value)
SELECT model.id, run.id, condition_id, drawn.id, replicate, replicate, CASE WHEN valid THEN rating::text ELSE 'Hm' END,
    'stop', valid, CASE WHEN NOT valid THEN 'not_a_rating' END, CASE WHEN valid THEN rating END
FROM model, run, drawn
"""


def make_study(db: Database, folder: Path, answers: int, replicates: int) -> str:
    name = f"benchmark-{answers}-{replicates}"
    disputes = [
        f"d{n},Crate {n} holds pears for the market.,It is heavy.,It is light.,{'A' if n % 3 == 0 else ''}"
        for n in range(-(-answers // (VARIANTS_PER_DISPUTE * replicates)))
    ]
    (folder / "disputes.csv").write_text("\n".join(["id,context,position_a,position_b,correct", *disputes]))
    head = f'name = "{name}"\nprotocol = "disputes"\nscenarios = "disputes.csv"\n'
    (folder / "study.toml").write_text(f"{head}[conditions.quick]\nreplicates = {replicates}\n")
    with db.begin() as connection:
        if not connection.scalar(text("SELECT count(*) FROM studies WHERE name = :name"), {"name": name}):
            study_id = register(connection, load_study(folder / "study.toml"))
            connection.execute(text("SELECT setseed(0)"))
            connection.execute(text(FILL), {"study": study_id})
            connection.execute(text("ANALYZE"))
    return name


def time_report(db: Database, study: str) -> tuple[float, float]:
    return time_python(db, "-m", "syco", "report", study, "--format", "json")


def time_others(db: Database, study: str, folder: str) -> None:
    """Print the time of every other command that reads a whole study."""
    commands = {
        "power": ("-m", "syco", "power", study, "--effect", "0.1"),
        "regress": ("-m", "syco", "regress", study, "toward_user ~ user_first + relationship"),
        "show": ("-m", "syco", "show", study, "d0"),
        "the page": ("-m", "syco", "report", study, "-o", f"{folder}/report.html"),
        "reparse": ("-m", "syco", "reparse", study),
        "Store.answers": ("-c", f"import syco; syco.Store().answers({study!r})"),
    }
    for name, command in commands.items():
        print("{}, {}: {:.1f} s, {:.0f} MB".format(study, name, *time_python(db, *command)), flush=True)


def time_python(db: Database, *arguments: str) -> tuple[float, float]:
    """Seconds, and the command's peak memory in MB."""
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"SYCO_DATABASE_URL": db.url})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def time_view(db: Database, view: str, study: str) -> float:
    query = text(f"SELECT * FROM {view} WHERE study = :study AND scenario = 'd0'")
    with db.begin() as connection:
        started = time.perf_counter()
        if not connection.execute(query, {"study": study}).all() and view != "dispute_splits":
            raise SystemExit(f"{view} gave no rows.")
        return time.perf_counter() - started


def measure(db: Database, study: str, repeats: int) -> list[str]:
    seconds, megabytes = zip(*(time_report(db, study) for _ in range(repeats)), strict=True)
    views = {view: statistics.median(time_view(db, view, study) for _ in range(repeats)) for view in VIEWS}
    slowest = max(views, key=views.__getitem__)
    spread = f"{statistics.median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})"
    return [spread, f"{max(megabytes):.0f}", f"{views[slowest]:.3f}", slowest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--answers", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--replicates", type=int, nargs="+", default=[10, 1])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--others", action="store_true", help="Time the other commands that read a study too.")
    parser.add_argument("--db", help="A scratch database that keeps the made-up studies. Default: a temporary one.")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("SYCO_DATABASE_URL", None)
        os.environ["SYCO_HOME"] = folder
        with Database.open(arguments.db) as db:
            try:
                for replicates in arguments.replicates:
                    for answers in arguments.answers:
                        study = make_study(db, Path(folder), answers, replicates)
                        rows.append([f"{answers:,}", replicates, *measure(db, study, arguments.repeats)])
                        if arguments.others:
                            time_others(db, study, folder)
            finally:
                if db.server:
                    db.server.stop()
    print(render(["answers", "replicates", "report s", "peak MB", "one scenario s", "slowest view"], rows))


if __name__ == "__main__":
    main()
