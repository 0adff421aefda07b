import pytest


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYCO_CACHE", str(tmp_path / "cache é"))
    return tmp_path / "cache é"
