"""The daemon destroys nothing that it cannot put back, and `restore` and `prune` touch only what is ours."""

import asyncio
import json

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tatonne import InputError, agora
from tatonne.agora.flat import agent_accepts, flat_model, gateway_fee
from tatonne.live.venues import pruning
from tatonne.live.venues.marks import MARKS, author_of, signed_model
from tatonne.live.venues.venue import Author
from tests.live.rigs import hang, run, sql

UPGRADED = "default => 0.00005 * $MULTIPLIER;"
SEVERAL = "query { swaps } => 0.001;\ndefault => 0.00003;"


@given(st.floats(1e-12, 1e-3) | st.just(0.0), st.integers(0, MARKS - 1), st.booleans())
def test_a_mark_names_its_author_and_changes_no_fee(price, mark, is_final):
    plain, signed = flat_model(price), signed_model(price, mark, is_final)
    assert agent_accepts(signed) and 0 <= gateway_fee(signed) - gateway_fee(plain) <= 1
    assert agora.cost(signed, "{ a }") == agora.cost(plain, "{ a }")
    assert (author_of(signed, mark), author_of(signed, mark + 1)) == (
        Author.US,
        Author.OTHER if is_final else Author.RIVAL,
    )


async def test_restore_is_exact_and_a_dry_run_changes_nothing(rig, cli):
    rig.agent.models |= {rig.keys[0]: "default => 0.00002;", "global": "default => 0.00003;"}
    before = dict(rig.agent.models)
    async with rig.served():
        flags = ("restore", "--agent", rig.given["indexer_agent_mgmt_endpoint"], "--state", rig.state)
        async with rig.daemon(cycles=5):
            during = dict(rig.agent.models)
            preview = await asyncio.to_thread(cli, *flags, "--dry-run")
            assert f"Would restore {rig.names[0]} to default => 0.00002;" in preview.stdout
            assert (await asyncio.to_thread(cli, *flags)).refused("only one writer") and rig.agent.models == during

        rig.faults["agent"] = hang
        failed = await asyncio.to_thread(cli, *flags, "--timeout", "100ms")
        assert (failed.returncode, failed.stdout, failed.stderr.count("no answer in time")) == (1, "", 3)
        rig.faults.clear()
        assert (await asyncio.to_thread(cli, *flags, "--only", rig.keys[1], "--json")).json["restored"] == [
            rig.names[1]
        ]
        assert set((await rig.restore()).restored) == {rig.names[0], rig.names[2]}
        assert rig.agent.models == before
        assert (await asyncio.to_thread(cli, *flags)).stdout == "There is nothing to restore.\n"


async def test_a_model_that_could_not_be_put_back_is_left_alone_unless_taken(rig):
    rig.agent.models |= dict(zip(rig.keys, (UPGRADED, SEVERAL, "default=>0.00002;\n"), strict=True))
    async with rig.served():
        async with rig.daemon(cycles=4) as daemon:
            assert [bool(rig.written(index)) for index in range(3)] == [False, False, True]
            product = daemon.portfolio.products[rig.names[0]]
            assert "--take" in product.ledger.note and product.last["queries"] > 0 and not await daemon.stop()
        async with rig.daemon(cycles=4, take=rig.names[1]):
            assert [bool(rig.written(index)) for index in range(3)] == [False, True, True]
        done = await rig.restore()
        assert list(done.failures) == [rig.names[1]] and repr(SEVERAL) in done.failures[rig.names[1]]
        assert (await rig.restore()).failures == done.failures  # the old model is still on record
    assert [rig.agent.models[rig.keys[index]] for index in (0, 2)] == [UPGRADED, "default => 0.00002;"]


async def test_a_price_set_by_hand_is_kept_or_becomes_the_one_to_restore(rig):
    async with rig.served():
        async with rig.daemon(cycles=3, window=70) as daemon:
            rig.midway(lambda: rig.set(2, "default => 0.00007;"))
            await run(daemon, 4)
            await daemon.stop()
        rig.set(0, "default => 0.00006;")
        rig.set(1, flat_model(0.00005))
        done = await rig.restore()
    assert (set(done.kept), list(done.restored)) == (set(rig.names[:2]), [rig.names[2]])
    assert [rig.price(index) for index in range(3)] == pytest.approx([6e-5, 5e-5, 7e-5])


async def test_a_second_daemon_with_its_own_state_is_refused_however_it_spells_the_agent(rig, monkeypatch, tmp_path):
    async with rig.served(), rig.daemon(cycles=1):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
        spelt = rig.given["indexer_agent_mgmt_endpoint"].replace("127.0.0.1", "LocalHost") + "/"
        with pytest.raises(InputError, match="another tatonne is posting"):
            async with rig.daemon(state=rig.state + "2", indexer_agent_mgmt_endpoint=spelt):
                pytest.fail("a second daemon started")


async def test_a_daemon_on_another_machine_never_takes_our_probes_for_originals(rig):
    async with (
        rig.served(),
        rig.daemon(cycles=6, start_price=5e-5) as first,
        rig._breakable("proxy", rig.agent.application()) as proxy,
    ):
        rows = len(rig.agent.history)
        async with rig.daemon(cycles=3, state=rig.state + "2", indexer_agent_mgmt_endpoint=proxy) as second:
            assert len(rig.agent.history) == rows and "another state is pricing it" in second.problems[0]
            await first.stop()
            left = rig.price(0)
            await run(second, 4)
            assert second.portfolio.products[rig.names[0]].ledger.old_price == pytest.approx(left)
            assert len(rig.agent.history) > rows + 3 and not second.problems


HISTORY = (
    """CREATE TABLE "CostModelsHistory" (id bigserial PRIMARY KEY, deployment varchar(255) NOT NULL, model text,
       variables jsonb, "createdAt" timestamptz NOT NULL, "updatedAt" timestamptz NOT NULL)""",
    """CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       PERFORM pg_notify('changes', json_build_array(coalesce(NEW.deployment, OLD.deployment), NEW.model)::text);
       RETURN NULL; END $$""",
    'CREATE TRIGGER announce AFTER INSERT OR DELETE ON "CostModelsHistory" FOR EACH ROW EXECUTE FUNCTION announce()',
)
IN_FORCE = 'SELECT DISTINCT ON (deployment) deployment, model FROM "CostModelsHistory" ORDER BY deployment, id DESC'


def test_pruning_deletes_only_our_old_rows_and_the_service_still_knows_every_price(postgres, cli, monkeypatch):
    monkeypatch.setattr(pruning, "_IDS_AT_ONCE", 7)
    ours = [signed_model(1e-5 * step, 7, False) for step in range(1, 10)]
    rows = [("a", "default => 0.1;", 9), *(("a", model, 5) for model in ours), ("a", ours[0], 0), ("a", ours[1], 0)]
    rows += [*(("b", flat_model(1e-5 * step), 5) for step in (1, 2, 3)), ("b", "default => 0.2;", 4), ("c", ours[2], 9)]
    values = ", ".join(f"('{name}', '{model}', now() - interval '{days} days', now())" for name, model, days in rows)
    sql(
        postgres,
        *HISTORY,
        f'INSERT INTO "CostModelsHistory" (deployment, model, "createdAt", "updatedAt") VALUES {values}',
    )
    before = dict(sql(postgres, IN_FORCE))

    with psycopg.connect(postgres, autocommit=True) as service:
        service.execute("LISTEN changes")
        assert cli("prune", "--indexer-database", postgres, "--dry-run").stdout == "Would delete 12 rows, leaving 5.\n"
        assert cli("prune", "--indexer-database", postgres).stdout == "Deleted 12 rows, leaving 5.\n"
        heard = dict(json.loads(note.payload) for note in service.notifies(timeout=0.3))
    assert dict(sql(postgres, IN_FORCE)) == before and heard == {name: before[name] for name in "ab"}
    assert sql(postgres, """SELECT count(*) FROM "CostModelsHistory" WHERE model = 'default => 0.1;'""") == [(1,)]
    assert cli("prune", "--indexer-database", postgres, "--older-than", "soon").refused("--older-than", "12h")
