"""Pausing, pinning, resuming and approving, while the daemon runs."""

import pytest

from tatonne import live
from tatonne.live.clock import SimulatedClock
from tests.live.rigs import reply, run, sql


async def test_pause_pin_and_resume(rig, cli):
    def order(*words):
        return cli(*words, "--state", rig.state)

    async with rig.served():
        async with rig.daemon(cycles=8) as daemon:
            assert order("pin", rig.keys[0], "0.00007").returncode == order("pause").returncode == 0
            await daemon.run_cycle()
            assert rig.price(1) == pytest.approx(daemon.portfolio.products[rig.names[1]].safe_price)
            rig.set(2, "default => 0.00004;")
            rows = len(rig.agent.history)
            await run(daemon, 5)
        async with rig.daemon(cycles=3) as daemon:
            assert len(rig.agent.history) == rows and [rig.price(0), rig.price(2)] == pytest.approx([7e-5, 4e-5])
            assert order("status").stdout.count("paused") == 2 and not daemon.problems
            order("resume", rig.names[1])
            await run(daemon, 4)
            assert {key for key, _ in rig.agent.history[rows:]} == {rig.keys[1]}
            live.resume(state=rig.state)
            await run(daemon, 4)
            assert {key for key, _ in rig.agent.history[rows:]} == set(rig.keys)
    assert order("pin", rig.names[0], "0.1").refused("outside its floor and ceiling")
    assert order("pause", "Qmistyped").refused("no product 'Qmistyped'")
    assert cli("pause").refused("tatonne.db: no such file")


async def test_an_order_ends_a_long_window_early(service, monkeypatch):
    monkeypatch.setattr(SimulatedClock, "passing_in", lambda clock, seconds: 100)
    async with service.served(), service.daemon(cycles=1, window=1000) as daemon:
        service.midway(lambda: live.pin("pro", 0.05, service.state))
        await daemon.run_cycle()
        assert daemon.portfolio.products["pro"].last["seconds"] == 100
        await daemon.run_cycle()
        assert service.prices["pro"] == 0.05


async def test_with_approval_nothing_changes_until_a_person_agrees(service, cli):
    def waiting():
        return {row["deployment"]: row["proposed_price"] for row in live.status(service.state)}

    async with service.served(), service.daemon(cycles=6, approve=True) as daemon:
        proposed = waiting()
        await run(daemon, 3)
        assert waiting() == proposed and proposed["pro"] and not service.changes
        assert "waits for `tatonne approve`" in cli("status", "--state", service.state).stdout
        assert cli("approve", "free", "--state", service.state).refused("no change of free waits")
        assert cli("approve", "pro", "--state", service.state).stdout == f"Approved {proposed['pro']:g} for pro.\n"
        await run(daemon, 6)
        assert waiting()["pro"] not in (None, proposed["pro"])
        service.faults["metrics"] = reply(status=500)
        await run(daemon, 3)
        await daemon.stop()
    assert [change[1:] for change in service.changes] == [("pro", proposed["pro"])]


async def test_after_a_proved_loss_it_stays_at_the_old_price_until_resumed(service):
    service.holdout_share = 0.2
    holdout = {"holdout_counter": 'calls_total{code="200",group="old"}', "holdout_share": 0.2}
    async with service.served(), service.daemon(cycles=1, only="basic", window="12h", **holdout) as daemon:
        product = daemon.portfolio.products["basic"]
        live.pin("basic", 0.002, service.state)
        await run(daemon, 40)
        assert product.ledger.gain.high < 0
        sql(service.state, "DELETE FROM tatonne_orders")
        await daemon.run_cycle()
        assert "A loss was proved" in product.ledger.note
        live.resume(state=service.state)
        await run(daemon, 2)
        assert product.ledger.note == "" and live.replay(service.state, "basic").to_bytes() == product.pricer.to_bytes()
