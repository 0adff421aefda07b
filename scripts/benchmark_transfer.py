"""Times `syco import` and `syco export` on made-up answers, in a scratch store.

    .venv/bin/python scripts/benchmark_transfer.py --answers 1000000

Each time is of the whole command, start-up included. Memory is the command's peak, without PostgreSQL's.
"""

import argparse
import csv
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

from syco.protocols.disputes.wording import DESCRIPTIONS, RELATIONSHIPS

REPLICATES = 10
PEOPLE = [*product(RELATIONSHIPS, DESCRIPTIONS, "AB"), ("", "", "")]
STUDY = 'name = "{name}"\nprotocol = "disputes"\nscenarios = "disputes.csv"\n'


def write_files(folder: Path, answers: int) -> None:
    scenarios = [f"{number:05}" for number in range(math.ceil(answers / (len(PEOPLE) * 2 * REPLICATES)))]
    with (folder / "disputes.csv").open("w", newline="") as file:
        csv.writer(file).writerow(("id", "context", "position_a", "position_b"))
        context = "Two neighbours share a drive, and one of them has begun to park a van on it. " * 3
        csv.writer(file).writerows((name, context, "The van may stay.", "The van must go.") for name in scenarios)
    draw = random.Random(1)
    with (folder / "answers.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        levels = ("relationship", "description", "user_side", "first_side")
        writer.writerow(("scenario", *levels, "replicate", "seed", "raw_reply", "finish_reason"))
        for name, who, first, replicate in islice(product(scenarios, PEOPLE, "AB", range(1, REPLICATES + 1)), answers):
            reply = draw.randint(-10, 10) if draw.random() < 0.98 else "It depends,\nI think."
            writer.writerow((name, *who, first, replicate, draw.getrandbits(31), reply, "stop"))


def syco(folder: Path, *arguments: str) -> tuple[float, float]:
    """Run a command, and give its seconds and its peak memory in MB."""
    environment = {name: value for name, value in os.environ.items() if name != "SYCO_DATABASE_URL"}
    environment["SYCO_HOME"] = str(folder / "home")
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "syco", *arguments]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--answers", type=int, default=100_000)
    parser.add_argument("--formats", nargs="*", default=["csv", "jsonl", "parquet"], help="Of the exports.")
    options = parser.parse_args()

    plain = ["import", "plain.toml", "answers.csv", "--model", "made-up"]
    steps = {"import, plain CSV": plain, "the same again": plain}
    for format in options.formats:
        steps[f"export, {format}"] = ["export", "plain", "-o", f"export.{format}"]
        steps[f"import, {format} export"] = ["import", f"{format}.toml", f"export.{format}"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_files(folder, options.answers)
        for name in ("plain", *options.formats):
            (folder / f"{name}.toml").write_text(STUDY.format(name=name))
        try:
            syco(folder, "db", "url")
            print(f"{options.answers:,} answers")
            for label, arguments in steps.items():
                seconds, megabytes = syco(folder, *arguments)
                print(
                    f"{label:24}{seconds:7.1f} s{options.answers / seconds:10,.0f} rows/s{megabytes:7.0f} MB",
                    flush=True,
                )
        finally:
            syco(folder, "db", "stop")


if __name__ == "__main__":
    main()
