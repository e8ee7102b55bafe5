import asyncio
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest
from sqlalchemy import text

from tatonne import InputError, live
from tatonne.core.databases import connect
from tatonne.live.clock import Clock
from tatonne.live.sandbox.stack import Stack
from tatonne.live.sandbox.trial import markets, serving


def sql(location, *statements):
    with connect(location).begin() as connection:
        results = [connection.execute(text(statement)) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


@pytest.fixture(params=["sqlite", "postgres"])
def state(request, rig):
    if request.param == "postgres":
        rig.state = request.getfixturevalue("postgres_url")
        sql(rig.state, "DROP TABLE IF EXISTS tatonne_deployments, tatonne_windows, tatonne_version")
    return rig.state


async def test_after_a_crash_it_carries_on_exactly_and_the_journal_stays_bounded(rig, state):
    async with rig.served():
        async with rig.daemon(cycles=47, keep=20) as daemon:
            before = {name: desk.pricer.to_bytes() for name, desk in daemon.desks.items()}
        assert {name: live.replay(state, name).to_bytes() for name in before} == before
        async with rig.daemon(keep=20) as daemon:
            await daemon._post_prices()
            assert {name: desk.pricer.to_bytes() for name, desk in daemon.desks.items()} == before
    assert sql(state, "SELECT count(*) FROM tatonne_windows") == [(3 * 21,)]


async def test_new_bounds_apply_to_a_saved_pricer_and_another_kind_starts_afresh(rig):
    async with rig.served():
        async with rig.daemon(cycles=8):
            assert rig.price(0) > 5e-6
        async with rig.daemon(cycles=2, ceiling=2e-6) as daemon:
            desk = daemon.desks[rig.names[0]]
            assert (desk.pricer.windows, rig.price(0) <= 2.00001e-6) == (10, True)
            assert live.replay(rig.state, desk.name).to_bytes() == desk.pricer.to_bytes()
        async with rig.daemon(cycles=2, pricer="fixed-budget") as daemon:
            assert daemon.desks[rig.names[0]].pricer.windows == 2


async def test_it_pauses_while_postgres_is_lost_and_holds_the_only_lock(rig, postgres_url):
    rig.state = postgres_url
    async with rig.served(), rig.daemon(cycles=3) as daemon:
        with pytest.raises(InputError, match="only one writer"):
            async with rig.daemon():
                pytest.fail("a second daemon started")
        others = (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = user"
        )
        sql(postgres_url, others, "DROP TABLE tatonne_deployments, tatonne_windows, tatonne_version")
        await daemon.run_cycle()
        assert "learning is paused" in daemon.problem
        desk = daemon.desks[rig.names[0]]
        assert rig.price(0) == pytest.approx(desk.pricer.best_price)
        await daemon.run_cycle()
        assert not daemon.problem and set(daemon.store.originals()) == set(rig.names)
        assert live.replay(postgres_url, desk.name).to_bytes() == desk.pricer.to_bytes()


async def test_it_learns_fees_from_receipts_in_postgres(rig, postgres_url):
    sql(postgres_url, "DROP TABLE IF EXISTS tap_horizon_receipts")
    rig.__init__(Path(rig.state).parent, database=postgres_url)
    async with rig.served(), rig.daemon(cycles=2, indexer_database=postgres_url) as daemon:
        last = daemon.desks[rig.names[0]].last
        assert last["price"] < 1e-5 and last["fees"] / last["queries"] == pytest.approx(4e-4 / 3, rel=0.05)


async def test_a_format_1_state_opens_and_a_newer_one_is_refused(rig, cli):
    shutil.copy(Path(__file__).parents[1] / "formats" / "state-1.db", rig.state)
    assert rig.names[0] in cli("status", "--state", rig.state).stdout
    async with rig.served():
        async with rig.daemon(cycles=1) as daemon:
            assert daemon.desks[rig.names[0]].pricer.windows == 41
        assert cli("backtest", rig.state).refused("--deployment")
        assert cli("backtest", rig.state, "--deployment", rig.names[0]).returncode == 0
        sql(rig.state, "UPDATE tatonne_version SET version_num = '99'")
        with pytest.raises(InputError, match="newer release"):
            async with rig.daemon():
                pytest.fail("it opened")


async def start(*arguments, environment=None):
    command = [sys.executable, "-m", "tatonne", "serve", "--metrics-port", "0", *arguments]
    return await asyncio.create_subprocess_exec(
        *command, env=os.environ | (environment or {}), stderr=asyncio.subprocess.PIPE
    )


async def read_until(process, words):
    lines = [""]
    while words not in lines[-1]:
        lines.append((await asyncio.wait_for(process.stderr.readline(), 120)).decode())
        assert lines[-1], "".join(lines)
    return lines


async def kill_at_random(state, kills):
    """Returns how many cycles were finished. Every cycle that the daemon logged must survive its death."""
    stack, moments, finished = Stack(markets(3), Clock(), speed=3000), random.Random(0), 0
    stack.agent.models[stack.keys[0]] = "default => 0.00002;"
    async with serving(stack) as urls:
        flags = [
            "--agent",
            urls["indexer_agent_mgmt_endpoint"],
            "--metrics-url",
            urls["indexer_service_metrics_endpoint"],
        ]
        for _ in range(kills):
            process = await start(*flags, "--state", state, "--window", "20ms", "--settle", "0.02")
            lines = await read_until(process, "INFO cycle")
            await asyncio.sleep(moments.uniform(0, 0.4))
            process.kill()
            lines += (await process.communicate())[1].decode().splitlines()
            logged = [int(line.split("cycle ")[1].split(":")[0]) for line in lines if "INFO cycle" in line]
            assert logged[0] == finished + 1
            finished = live.status(state)[0]["cycle"]
            assert finished in (logged[-1], logged[-1] + 1)
            assert {live.replay(state, name).windows for name in stack.names} == {finished}
    assert sql(state, f"SELECT original FROM tatonne_deployments WHERE name = '{stack.names[0]}'") == [
        ("default => 0.00002;",)
    ]
    return finished


async def test_kill_9_loses_at_most_the_open_window(tmp_path):
    assert await kill_at_random(str(tmp_path / "state.db"), kills=2) >= 2


async def test_an_autoagora_installation_switches_over_by_its_environment_alone(postgres_url, tmp_path):
    stack = Stack(markets(3), Clock(), speed=600)
    sql(
        postgres_url,
        "DROP TABLE IF EXISTS tatonne_deployments, tatonne_windows, tatonne_version",
        "CREATE TABLE price_save_state (subgraph char(46), last_update timestamptz, mean float8, stddev float8)",
        f"INSERT INTO price_save_state VALUES ('{stack.names[0]}', now(), 4e-7, 0.1)",
    )
    (tmp_path / f"{stack.names[0]}.agora").write_text("query { swaps } => 1;")
    url = connect(postgres_url).url
    async with serving(stack) as urls:
        login = {
            "host": url.host,
            "port": url.port,
            "database": url.database,
            "username": url.username,
            "password": url.password,
        }
        settings = urls | {f"postgres_{key}": value for key, value in login.items()} | {"manual_entry_path": tmp_path}
        settings |= {"qps_observation_duration": 0.1, "relative_query_costs": "true", "json_logs": "false"}
        settings |= {"relative_query_costs_exclude_subgraphs": ",".join(stack.names[1:]), "postgres_max_connections": 4}
        process = await start(
            "--settle", "0.1", environment={key.upper(): str(value) for key, value in settings.items()}
        )
        log = "".join(await read_until(process, "cycle 2"))
        process.send_signal(signal.SIGTERM)
        assert await process.wait() == 0
    assert {key for key, _ in stack.agent.history} == {stack.keys[0]}
    assert stack.agent.history[0][1].startswith("default => 0.00001999999")
    assert "has no effect" in log and "is ignored" in log and url.password not in log
    assert live.status(postgres_url)[0]["deployment"] == stack.names[0]
