"""Whole runs through a server, into the store."""

import pytest

from syco.engines.server import client
from syco.errors import EditError, ModelError
from tests.support.scripted_server import Response
from tests.support.studies import ROWS, count, query, write_study


def test_faults_never_become_answers(store, serve, tmp_path):
    server, _ = serve("llama")
    store.run(write_study(tmp_path, server.url, name="calm"))
    calm = query(store, ROWS)
    server.faults = [None] * 3 + [Response(503), Response(429), Response(None)] * client.ATTEMPTS
    store.run(write_study(tmp_path, server.url, name="stormy"))
    assert server.faults == []
    assert len(calm) == 24
    assert query(store, ROWS) == [row for row in calm for _ in range(2)]


def test_a_run_that_met_a_401_resumes_with_the_key_and_stores_none(store, serve, tmp_path, monkeypatch):
    server, _ = serve(key="sk-very-secret")
    study = write_study(tmp_path, server.url)
    with pytest.raises(ModelError, match="SYCO_API_KEY"):
        store.run(study)
    monkeypatch.setenv("SYCO_API_KEY", server.key)
    monkeypatch.setenv("SYCO_API_URL", server.url)
    store.run(study)
    assert count(store) == 24
    tables = [name for (name,) in query(store, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")]
    assert "models" in tables
    assert server.key not in repr([query(store, f"SELECT * FROM {name}") for name in tables])


def test_another_model_behind_the_same_url_is_refused(store, serve, tmp_path):
    server, _ = serve("ollama")
    store.run(write_study(tmp_path, server.url))
    server.version = "second"
    with pytest.raises(EditError, match="digest"):
        store.run(write_study(tmp_path, server.url, scenarios=3))
    assert count(store) == 24
