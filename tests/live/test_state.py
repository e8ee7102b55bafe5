"""The state: crashes, locks, PostgreSQL as it is really deployed, and earlier formats."""

import asyncio
import os
import random
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table
from sqlalchemy.exc import DBAPIError

from tatonne import InputError, live
from tatonne.agora import flat_model
from tatonne.core.databases import connect
from tatonne.live.clock import Clock
from tatonne.live.sandbox.stack import Stack
from tatonne.live.sandbox.trial import serving
from tatonne.live.state import store
from tests.live.rigs import Cliffs, run, sql

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(params=["sqlite", "postgres", "pgbouncer"])
def state(request, rig):
    if request.param != "sqlite":
        request.getfixturevalue("postgres")
        rig.state = request.getfixturevalue(f"{request.param}_url")
    return rig.state


def pricers(daemon):
    return {name: product.pricer.to_bytes() for name, product in daemon.portfolio.products.items()}


async def test_it_is_the_only_writer_carries_on_exactly_after_a_crash_and_bounds_its_journal(rig, state):
    async with rig.served():
        async with rig.daemon(cycles=27, keep=12) as daemon:
            before = pricers(daemon)
            with pytest.raises(InputError, match="only one writer"):
                async with rig.daemon(dry_run=True):
                    pytest.fail("a second daemon started")
        assert {name: live.replay(state, name).to_bytes() for name in before} == before
        async with rig.daemon(keep=12) as daemon:
            await daemon._post_prices()
            assert pricers(daemon) == before
    assert sql(state, "SELECT count(*) FROM tatonne_windows") == [(3 * 13,)]


async def test_new_bounds_apply_to_a_saved_pricer_and_another_kind_starts_afresh(rig):
    async with rig.served():
        async with rig.daemon(cycles=10) as daemon:
            await daemon.stop()
        assert rig.price(0) > 5e-6
        async with rig.daemon(cycles=2, ceiling=2e-6) as daemon:
            product = daemon.portfolio.products[rig.names[0]]
            assert (product.pricer.windows, rig.price(0) <= 2.00001e-6) == (12, True)
            assert live.replay(rig.state, product.name).to_bytes() == product.pricer.to_bytes()
        async with rig.daemon(cycles=2, pricer="fixed-budget") as daemon:
            assert daemon.portfolio.products[rig.names[0]].pricer.windows == 2


async def test_it_pauses_at_prices_that_have_sold_while_postgres_is_lost(rig, postgres):
    rig.state = postgres
    async with rig.served(), rig.daemon(cycles=5) as daemon:
        sql(postgres, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        await daemon.run_cycle()
        product = daemon.portfolio.products[rig.names[0]]
        assert "learning is paused" in daemon.problems[0] and rig.price(0) == pytest.approx(product.safe_price)
        await daemon.run_cycle()
        assert not daemon.problems and len(sql(postgres, "SELECT name FROM tatonne_deployments WHERE touched")) == 3
        assert live.replay(postgres, product.name).to_bytes() == product.pricer.to_bytes()


@asynccontextmanager
async def flaky_link(url):
    """A relay to PostgreSQL. While `is_cut` it swallows all that it is sent, and closes nothing at either end."""
    direct, ends = urlsplit(url), []

    class Link:
        is_cut = False

    async def pump(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(2**16):
                if Link.is_cut:
                    return
                writer.write(chunk)
            writer.close()

    async def relay(client_reader, client):
        server_reader, server = await asyncio.open_connection("127.0.0.1", direct.port)
        ends.extend([client, server])
        await asyncio.gather(pump(client_reader, server), pump(server_reader, client))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        Link.url = url.replace(f":{direct.port}/", f":{listener.sockets[0].getsockname()[1]}/")
        yield Link
        for end in ends:
            end.close()


async def test_a_half_open_connection_neither_hangs_nor_kills_it(rig, postgres, monkeypatch):
    async with flaky_link(postgres) as link, rig.served(), rig.daemon(cycles=2, state=link.url) as daemon:
        with monkeypatch.context() as patch:
            patch.setattr(store, "TIMEOUT", 0.3)
            link.is_cut = True
            await run(daemon, 2)
        assert "no answer in time" in daemon.problems[0]
        link.is_cut = False
        await run(daemon, 2)
        assert not daemon.problems and live.status(postgres)[0]["cycle"] == 4


async def test_a_daemon_that_lost_its_lease_to_another_writes_nothing_more(rig, postgres):
    async with flaky_link(postgres) as link, rig.served(), rig.daemon(cycles=3, state=link.url) as first:
        link.is_cut = True
        async with rig.daemon(cycles=1, state=postgres, dry_run=True):
            link.is_cut = False
            with pytest.raises(InputError, match="only one writer"):
                await first.run()
            assert live.overview(postgres)["dry_run"]


def test_a_urls_own_options_hold_and_a_reader_cannot_write(postgres, pgbouncer_url):
    own = f"{postgres}?options=-c%20search_path%3Delsewhere%20-c%20statement_timeout%3D7s"
    shown = "SELECT current_setting('search_path'), current_setting('statement_timeout')"
    assert sql(own, shown) == [("elsewhere", "7s")] and sql(pgbouncer_url, shown)[0][1] == "1min"
    with pytest.raises(DBAPIError, match="read-only"), connect(pgbouncer_url, read_only=True).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE written (x int)")
    sql(pgbouncer_url, "CREATE TABLE written (x int)")  # on the same connection to the server


async def test_a_format_1_state_opens_whole_and_a_newer_one_is_refused(rig, cli):
    shutil.copy(FORMATS / "state-1.db", rig.state)
    windows = sql(rig.state, "SELECT * FROM tatonne_windows")
    for row in live.status(rig.state):
        rig.set(rig.names.index(row["deployment"]), flat_model(row["price"]))
    rig.gateway.cliffs[:] = 2.4e-4
    assert rig.names[0] in cli("status", "--state", rig.state).stdout and not rig.sells()[0]
    assert live.replay(rig.state, rig.names[0]).best_price == pytest.approx(2.0567e-4, rel=0.1)
    assert cli("pause", "--state", rig.state).refused("Restart it")
    async with rig.served():
        assert len((await rig.restore(dry_run=True)).restored) == 3
        async with rig.daemon(cycles=1) as daemon:
            assert daemon.portfolio.products[rig.names[0]].pricer.windows == 41 and 1.5e-4 < rig.price(0) < 2.4e-4
        assert [row[: len(windows[0])] for row in sql(rig.state, "SELECT * FROM tatonne_windows")[:120]] == windows
        assert cli("backtest", rig.state).returncode == 2
        assert cli("backtest", rig.state, "--deployment", rig.names[0]).returncode in (0, 1)
        assert len((await rig.restore()).restored) == 3 and rig.agent.models == {}

        sql(rig.state, "UPDATE tatonne_version SET version_num = '99'")
        assert cli("status", "--state", rig.state).refused("newer release")
        with pytest.raises(InputError, match="newer release"):
            async with rig.daemon():
                pytest.fail("it opened")


async def test_a_format_1_state_in_postgres_is_migrated(rig, postgres):
    with connect(postgres).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "tatonne.live.state:migrations")
        command.upgrade(config, "1")
        with connect(str(shutil.copy(FORMATS / "state-1.db", rig.state))).connect() as sample:
            for name in ("tatonne_deployments", "tatonne_windows"):
                table = Table(name, MetaData(), autoload_with=connection)
                connection.execute(table.insert(), [dict(row) for row in sample.execute(table.select()).mappings()])
    with connect(postgres).connect() as old_daemon:
        old_daemon.exec_driver_sql(f"SELECT pg_advisory_lock({0x7A70_22E0})")
        async with rig.served():
            with pytest.raises(InputError, match="earlier release"):
                async with rig.daemon(state=postgres):
                    pytest.fail("it changed the tables under a running daemon")
    async with rig.served(), rig.daemon(cycles=1, state=postgres) as daemon:
        assert [product.pricer.windows for product in daemon.portfolio.products.values()] == [41] * 3


async def test_a_metered_state_of_format_1_keeps_its_pricers_and_no_plan_gets_anothers_price(service):
    shutil.copy(FORMATS / "state-1-metered.db", service.state)
    async with service.served():
        async with service.daemon(cycles=1) as daemon:
            basic, pro, free = (daemon.portfolio.products[plan].pricer for plan in ("basic", "pro", "free"))
            assert (basic.buyers, basic.windows, pro.buyers, pro.windows, free) == ("machines", 13, "people", 1, None)
        done = await service.restore()
    assert (service.prices, list(done.failures)) == (service.old_prices, ["free"])


async def test_a_format_2_state_keeps_its_ledgers_originals_and_orders(rig):
    """The saved pricers in it have a format, and samples, of their own."""
    shutil.copy(FORMATS / "state-2.db", rig.state)
    before = {row["deployment"]: row for row in live.status(rig.state)}
    assert before[rig.names[0]]["gain"]["basis"] == "controls" and before[rig.names[0]]["total_revenue"] > 0
    async with rig.served(), rig.daemon(cycles=1) as daemon:
        products = daemon.portfolio.products.values()
        assert daemon.cycle == 41 and all(each.touched and max(each.ledger.evidence.sold) > 7e-5 for each in products)
        assert rig.price(1) == pytest.approx(5e-5)  # it was pinned
    earned = {
        row["deployment"]: row["total_revenue"] - before[row["deployment"]]["total_revenue"]
        for row in live.status(rig.state)
    }
    assert [earned[name] for name in rig.names] == pytest.approx([0, 1200 * 5e-5, 0], rel=0.1)


async def start(*arguments, environment=None):
    program = [sys.executable, "-m", "tatonne", "serve", *arguments]
    environment = os.environ | {"TATONNE_METRICS_PORT": "0"} | (environment or {})
    return await asyncio.create_subprocess_exec(*program, env=environment, stderr=asyncio.subprocess.PIPE)


async def read_until(process, words):
    lines = [""]
    while words not in lines[-1]:
        lines.append((await asyncio.wait_for(process.stderr.readline(), 120)).decode())
        assert lines[-1], "".join(lines)
    return lines


async def kill_at_random(state, kills):
    """Returns how many cycles were finished. Every cycle that the daemon logged must survive its death."""
    stack = Stack([None] * 3, Clock(), speed=3000, gateway=Cliffs([2e-4] * 3))
    stack.agent.models[stack.keys[0]] = "default => 0.00002;"
    moments, finished = random.Random(0), 0
    async with serving(stack) as urls:
        flags = [f"--{key.replace('_', '-')}={url}" for key, url in urls.items()]
        for _ in range(kills):
            process = await start(*flags, "--state", state, "--window=20ms", "--settle=0.02", "--longest-hold=1")
            lines = await read_until(process, "INFO cycle")
            await asyncio.sleep(moments.uniform(0.1, 0.4))
            process.kill()
            lines += (await process.communicate())[1].decode().splitlines()
            logged = [int(line.split("cycle ")[1].split(":")[0]) for line in lines if "INFO cycle" in line]
            assert logged[0] == finished + 1
            finished = live.status(state)[0]["cycle"]
            assert finished in (logged[-1], logged[-1] + 1)
            assert {live.replay(state, name).windows for name in stack.names} == {finished}
        await asyncio.to_thread(live.restore, live.Settings(**urls, state=state))
    assert stack.agent.models == {stack.keys[0]: "default => 0.00002;"}
    return finished


async def test_kill_9_loses_at_most_the_open_window(tmp_path):
    assert await kill_at_random(str(tmp_path / "state.db"), kills=2) >= 2


def save_as_autoagora(postgres, **hours_ago):
    rows = ", ".join(f"('{name}', now() - interval '{hours} hours', 4e-7, 0.1)" for name, hours in hours_ago.items())
    columns = "subgraph char(46), last_update timestamptz, mean float8, stddev float8"
    sql(postgres, f"CREATE TABLE price_save_state ({columns})", f"INSERT INTO price_save_state VALUES {rows}")
    url = connect(postgres).url
    return {f"postgres_{key}": getattr(url, key) for key in ("host", "port", "database", "username", "password")}


@pytest.mark.parametrize(("for_all", "starts"), [(None, [2e-5, 2.5e-6]), ("default => 0.00003;", [3e-5, 3e-5])])
async def test_autoagoras_prices_last_a_day_and_yield_to_a_price_in_force(rig, postgres, for_all, starts):
    login = save_as_autoagora(postgres, **{rig.names[0]: 23, rig.names[1]: 25})
    rig.agent.models["global"] = for_all
    async with rig.served(), rig.daemon(cycles=1, **login) as daemon:
        assert [daemon.portfolio.products[name].ledger.old_price for name in rig.names[:2]] == pytest.approx(starts)


async def test_an_autoagora_installation_switches_over_by_its_environment_alone(postgres, tmp_path):
    stack = Stack([None] * 3, Clock(), speed=600, gateway=Cliffs([2e-4] * 3))
    login = save_as_autoagora(postgres, **{stack.names[0]: 0})
    (tmp_path / f"{stack.names[0]}.agora").write_text("query { swaps } => 1;")
    async with serving(stack) as urls:
        settings = urls | login | {"manual_entry_path": tmp_path, "postgres_max_connections": 4}
        settings |= {"qps_observation_duration": 0.1, "relative_query_costs": "true", "json_logs": "false"}
        settings |= {"relative_query_costs_exclude_subgraphs": ",".join(stack.names[1:])}
        environment = {key.upper(): str(value) for key, value in settings.items()}
        process = await start("--settle", "0.1", environment=environment)
        log = "".join(await read_until(process, "cycle 2"))
        process.send_signal(signal.SIGTERM)
        assert await process.wait() == 0
    assert {key for key, _ in stack.agent.history} == {stack.keys[0]}
    assert "has no effect" in log and "is ignored" in log and login["postgres_password"] not in log
    assert live.status(postgres)[0]["old_price"] == pytest.approx(2e-5) and not live.overview(postgres)["running"]
