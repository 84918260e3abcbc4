import pytest
from argon2 import PasswordHasher, profiles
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
    monkeypatch.setattr("db.connection.data_folder", lambda: tmp_path)
    return url


@pytest.fixture
def store(database_url):
    database = Database(database_url)
    yield Store(database, "tester")
    database.engine.dispose()


@pytest.fixture(scope="session")
def postgresql():
    from tests import postgresql, support

    support.need(postgresql.PG_CTL, "PostgreSQL")
    with postgresql.running() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def either_url(request, database_url):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return database_url
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def cheap_hashes(monkeypatch):
    monkeypatch.setattr("db.accounts._HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture(scope="module")
def browser():
    from tests import live, support

    support.need(live.CHROMIUM, "Chromium")
    with live.chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Make pages that share no cookies, and fail their test if they ask for anything outside."""
    pages, outside = [], []
    local = ("http://127.0.0.1:", "data:", "blob:")

    def make(width=1300):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 1000}))
        page.on("request", lambda sent: sent.url.startswith(local) or outside.append(sent.url))
        page.on(
            "console", lambda line: "Security Policy" in line.text and outside.append(line.text)
        )
        return page

    yield make
    for page in pages:
        page.close()
    assert not outside


@pytest.fixture
def page(new_page):
    return new_page()
