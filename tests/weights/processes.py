"""`fetch` in a process of its own, which can be killed, limited, or pointed at another hub."""

import json
import os
import subprocess
import sys

PROGRAM = """
import contextlib, json, sys
from syco.errors import ModelError
from syco.progress import Meter, Progress
from syco.weights import at_hand, fetch

result = {"at_hand": at_hand(sys.argv[1]), "meters": {}}

class Counting(Progress, Meter):
    @contextlib.contextmanager
    def meter(self, label, total, unit, done=0):
        self.counted = result["meters"][label] = [done, total]
        yield self

    def advance(self, amount, detail=None):
        self.counted[0] += amount
        exec(sys.argv[3])

exec(sys.argv[2])
try:
    weights = fetch(sys.argv[1], Counting())
    result |= {"path": str(weights.path), "sha256": weights.sha256, "details": weights.details}
except ModelError as error:
    result["error"] = str(error)
print(json.dumps(result | {"imported": sorted({"llama_cpp", "numpy", "huggingface_hub"} & set(sys.modules))}))
"""


def start_fetch(source, before="", while_working="", **environment):
    command = [sys.executable, "-c", PROGRAM, str(source), before, while_working]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE)


def result_of(process):
    return json.loads(process.communicate(timeout=120)[0])


def run_fetch(source, **options):
    return result_of(start_fetch(source, **options))
