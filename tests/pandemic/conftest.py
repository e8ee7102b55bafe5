import pytest

from tatonne import pandemic


@pytest.fixture(scope="session")
def truth():
    """Without seasons, so that a fit without drift can recover it."""
    return pandemic.Synthetic(season=0).ensemble()


@pytest.fixture(scope="session")
def tables(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    pandemic.write_tables(truth, folder)
    return folder
