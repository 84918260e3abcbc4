import pytest
from hypothesis import settings

from db.connection import Database
from db.store import Store

pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def database_url(tmp_path, monkeypatch):
    """Keep every test away from the user's own data folder."""
    url = f"sqlite:///{tmp_path / 'record.db'}"
    monkeypatch.setenv("PPASS_DATABASE", url)
    monkeypatch.setenv("PPASS_JOBS", str(tmp_path / "jobs"))
    return url


@pytest.fixture
def store(database_url):
    database = Database(database_url)
    yield Store(database, "tester")
    database.engine.dispose()
