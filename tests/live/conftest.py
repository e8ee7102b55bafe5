import asyncio
import inspect

import pytest

from tatonne.live.state import locks, store
from tests.live.rigs import Indexer, Service, sql


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(pyfuncitem.obj):
        names = inspect.signature(pyfuncitem.obj).parameters
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True
    return None


@pytest.fixture
def rig(tmp_path):
    return Indexer(tmp_path)


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


@pytest.fixture
def postgres(postgres_url, monkeypatch):
    """An empty database, and a lease short enough to wait for."""
    monkeypatch.setattr(locks, "LEASE_SECONDS", 4.0)
    monkeypatch.setattr(store, "_LONGEST_QUERY", 3)
    sql(postgres_url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return postgres_url
