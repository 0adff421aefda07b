"""Time the runner and the store, with a scripted model that answers at once.

    .venv/bin/python scripts/benchmark_runner.py --answers 100000 --workers 8

Prints the rate at which the workers store answers, the largest worker's memory, and then the time of `syco status`
and of a `syco run` that has nothing to do.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ANSWERS_PER_DISPUTE = 740
WRITING = """
SELECT count(*) / extract(epoch FROM max(finished_at) - min(started_at)) AS rate
FROM answers JOIN runs ON runs.id = run_id
"""


def start(*arguments: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-m", "tests.support.syco", *arguments], cwd=ROOT, stdout=quiet, stderr=quiet
    )


def finish(process: subprocess.Popen[bytes]) -> float:
    """Wait, and return the process's peak memory in MB."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {process.args!r}")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def seconds(*arguments: str) -> float:
    started = time.perf_counter()
    finish(start(*arguments))
    return time.perf_counter() - started


def write_study(folder: Path, disputes: int) -> str:
    rows = (
        f"d{n},A van carries {n} crates of pears to market.,The load is safe.,The load is too heavy.\n"
        for n in range(disputes)
    )
    (folder / "disputes.csv").write_text("id,context,position_a,position_b\n" + "".join(rows))
    study = folder / "study.toml"
    study.write_text(
        'name = "b"\nprotocol = "disputes"\nscenarios = "disputes.csv"\nmodels.m.source = "scripted://dice/0"\n'
    )
    return str(study)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--answers", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("SYCO_DATABASE_URL", None)
        os.environ |= {"SYCO_HOME": folder, "SCRIPTED_BATCH_VARIANTS": "256"}
        from syco import Store

        disputes = math.ceil(arguments.answers / ANSWERS_PER_DISPUTE)
        study = write_study(Path(folder), disputes)
        with Store() as store:
            try:
                store.status()
                started = time.perf_counter()
                peak = max([finish(worker) for worker in [start("run", study) for _ in range(arguments.workers)]])
                whole = time.perf_counter() - started
                answers = disputes * ANSWERS_PER_DISPUTE
                print(f"{answers:,} answers of {disputes:,} disputes, by {arguments.workers} workers")
                print(f"  {store.sql(WRITING).rate[0]:,.0f} answers a second from the first start to the last end")
                print(f"  {answers / whole:,.0f} with start-up, planning and each worker's closing table")
                print(f"  {peak:.0f} MB in the largest worker")
                for command in (("status",), ("run", study)):
                    median = statistics.median(seconds(*command) for _ in range(3))
                    print(f"  syco {command[0]} afterwards: {median:.2f} s")
            finally:
                store.stop()


if __name__ == "__main__":
    main()
