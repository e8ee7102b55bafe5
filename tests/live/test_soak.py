import pytest

from tatonne.live.products import choice
from tests.live import soak


@pytest.mark.parametrize("venue", [soak.GraphSoak, soak.MeteredSoak])
async def test_a_year_of_faults(venue, tmp_path):
    found = await soak.soak(venue, tmp_path, window=12 * 3600, seed=0)
    assert found.faults > 40 and found.writes > 100, found
    assert (found.out_of_bounds, found.green_failures, found.red_recoveries) == (0, [], [])
    assert found.widest_day <= 0.2 + 1e-9 and found.longest_blind <= 3
    assert found.revenue_error < 0.01 and found.is_restored


async def test_the_soak_catches_a_daemon_that_probes_blind_and_hides_its_problems(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "fall_back", lambda product: product.listing.price * 1.3 + 1e-4)
    monkeypatch.setattr("tatonne.live.daemon.Daemon.problems", [])
    monkeypatch.setattr(soak.GraphSoak, "faults", ("metrics_down",))
    monkeypatch.setattr(soak.GraphSoak, "events", ())
    found = await soak.soak(soak.GraphSoak, tmp_path, window=7 * soak.DAY, seed=0)
    assert found.longest_blind > 3 and found.green_failures and found.out_of_bounds
