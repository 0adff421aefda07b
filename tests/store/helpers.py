import os
import subprocess
import sys
import time

import psycopg

from syco.store.schema import metadata

AWKWARD = "tab\t, line\r\nbreak, back\\slash, \\N, \\., 100%, :name, é中😀"
ROWS = """
INSERT INTO studies (name, protocol, seed, document, path, digest, left_out)
    VALUES (%(study)s, 'disputes', 1, '', 'study.toml', '', '{}');
INSERT INTO scenarios (study_id, name, position, content, tags) VALUES (1, '007', 0, '{"context": "é"}', '{}');
INSERT INTO models (study_id, name, position) VALUES (1, 'small', 0);
INSERT INTO conditions (study_id, name, position, format, readout, thinking, max_tokens, temperature, top_p, top_k,
    min_p, design) VALUES (1, 'quick', 0, 'rating', 'sample', 0, 16, 0.6, 0.95, 20, 0, '{}');
INSERT INTO variants (condition_id, scenario_id, key, position, levels, prompt, replicates, turn)
    VALUES (1, 1, 'k', 0, '{}', %(text)s, 3, 1);
INSERT INTO runs (study_id, command, host, pid, versions, settings) VALUES (1, 'run', 'here', 1, '{}', '{}');
INSERT INTO answers (model_id, condition_id, variant_id, run_id, replicate, seed, raw_reply, valid, value, log_probs)
    SELECT 1, 1, 1, 1, n, 9007199254740992 + n, %(text)s, true, n / 3.0::float8, '{-0.1, -Infinity}'
    FROM generate_series(1, %(answers)s) AS n;
"""


def fill(url, study="referee", answers=3):
    """Put one small study into a migrated, empty store."""
    with psycopg.connect(url, cursor_factory=psycopg.ClientCursor) as raw:
        raw.execute(ROWS, {"study": study, "text": AWKWARD, "answers": answers})


def run_sql(url, statements):
    """The rows of the first statement, if it has any."""
    with psycopg.connect(url, autocommit=True) as raw:
        cursor = raw.execute(statements)
        return cursor.fetchall() if cursor.description else None


def every_row(url):
    return {name: run_sql(url, f"SELECT t::text FROM {name} AS t ORDER BY 1") for name in metadata.tables}


def relation_names(url):
    query = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm')"
    return {name for (name,) in run_sql(url, query)}


def start_syco(home, *arguments, **environment):
    """The command on the embedded store under `home`, in a process group of its own."""
    environment = {**os.environ, "SYCO_DATABASE_URL": "", "SYCO_HOME": str(home), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-m", "syco", *arguments], env=environment, start_new_session=True, **pipes
    )


def syco_output(home, *arguments, **environment):
    process = start_syco(home, *arguments, **environment)
    output, messages = process.communicate()
    assert process.returncode == 0, messages
    return output


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.005)
