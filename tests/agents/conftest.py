import pytest


@pytest.fixture
def either_home(each_database, own_home, monkeypatch):
    """A home of its own on each database. A stack that this process starts takes that from the environment."""
    for name, value in own_home.environment.items():
        monkeypatch.setenv(name, value)
    return own_home
