"""Several controllers, fitted to one treasury and compared on the same paths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.compiling import use_disk_cache
from tatonne.core.cores import spread
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.panels import Bars, Lines, Metric, Panel, Table, Text
from tatonne.core.plan import Experiment, Group, Plan, named
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.engine.simulate import simulate_all
from tatonne.engine.teams import is_compiled
from tatonne.treasury import measures, publishing, stored
from tatonne.treasury.controllers import Controller
from tatonne.treasury.holders import extraction
from tatonne.treasury.rollouts import monte_carlo
from tatonne.treasury.world import Treasury

MOST_STEPS = 10_000
_COMPARED = ("cost", "price_error", "exhausted", "value")
_GAMED = {
    "extraction": Metric(meaning="What strategic holders can gain by trading against its reactions.", unit="dollars"),
    "round_trip": Metric(meaning="The same, for holders who end with what they began with.", unit="dollars"),
}


def entrants(plan: Plan) -> tuple[Group, ...]:
    """The plan's controllers, named. Each runs the treasury alone."""
    if not plan.agents:
        raise InputError('agents: there are none. Add an [[agents]] block, such as kind = "pid".')
    if any(group.count != 1 for group in plan.agents):
        raise InputError("agents: each controller runs the treasury alone. Remove `count`.")
    if plan.steps > MOST_STEPS:
        raise InputError(f"steps = {plan.steps:,}: controllers are fitted for at most {MOST_STEPS:,}.")
    return named(plan.agents)


def fit_all(world: Treasury, plan: Plan, seed: int) -> dict[str, Any]:
    """Each controller by name, ready to run."""
    use_disk_cache()
    groups = entrants(plan)
    with progress("fitting controllers", len(groups)) as advance:

        def fit(group: Group, stop: Any) -> Any:
            with located(group.name):
                agent = group.agent.fitted(world, plan.steps, seed) if hasattr(group.agent, "fitted") else group.agent
            advance(1)
            return agent

        return dict(zip((group.name for group in groups), spread(fit, groups), strict=True))


class TreasuryStudy(Experiment):
    """Each `[[agents]]` block is a controller. Metrics end in its name, as in `cost_mpc`."""

    agent_family: ClassVar[str] = "controller"

    treasury: Treasury = Treasury()
    stake: Annotated[float, Field(ge=0, lt=0.5)] = 0.05
    """The share of the opening supply that strategic holders can trade. 0 leaves them out."""
    chosen: str | None = None
    """The controller to show in full and to publish. By default, the one that does best."""
    training_seed: Annotated[int, Field(ge=0, le=2 * 10**9)] = 0

    def stepped(self, steps: int) -> Treasury:
        return self.treasury

    def metric_names(self, plan: Plan) -> Sequence[str]:
        groups = entrants(plan)
        if self.chosen not in (None, *(names := [group.name for group in groups])):
            raise InputError(f"world.chosen = {self.chosen!r} is not a controller. {suggest(self.chosen, names)}")
        probed = [
            f"{metric}_{group.name}" for metric in _GAMED for group in groups if self.stake and is_compiled(group.agent)
        ]
        return [f"{metric}_{name}" for metric in _COMPARED for name in names] + probed

    def run(self, plan: Plan) -> Result:
        world, agents = self.treasury, fit_all(self.treasury, plan, self.training_seed)
        own = {name: agent for name, agent in agents.items() if isinstance(agent, Controller)}
        is_exact = world.shocks is None and len(own) == len(agents)
        signals = ("price", "target", "dollars", "tokens")
        record = plan.record.replace(signals=signals, points=max(plan.record.points, 1))
        shared = replace(plan, world=world, seeds=1 if is_exact else plan.seeds, record=record)
        runs = _run_all(shared, agents)

        probed = [name for name in agents if self.stake and is_compiled(agents[name])]
        with progress("probing as strategic holders"):
            found = spread(lambda n, _: extraction(world, agents[n], plan.steps, self.stake * world.supply), probed)
        attacks = dict(zip(probed, found, strict=True))

        columns = {f"{metric}_{name}": run.samples(metric) for metric in _COMPARED for name, run in runs.items()}
        columns |= {f"extraction_{name}": np.full(shared.seeds, attack.gain) for name, attack in attacks.items()}
        columns |= {f"round_trip_{name}": np.full(shared.seeds, attack.round_trip) for name, attack in attacks.items()}
        meanings = measures.MEANINGS | _GAMED
        result = Result(
            {"metrics": pl.DataFrame(columns if is_exact else {"seed": plan.seed + np.arange(plan.seeds), **columns})},
            meanings={f"{metric}_{name}": meaning for metric, meaning in meanings.items() for name in runs},
            seconds={"compile": sum(run.seconds["compile"] for run in runs.values())},
        )
        ranking = self._ranking(runs, attacks)
        chosen = self.chosen or ranking["controller"][0]
        result = _compare(result, runs, ranking, chosen)
        if attacks:
            result = _show_attacks(result, attacks)
        return _show_policies(result, world, own, chosen) if own else result

    def _ranking(self, runs: dict[str, Result], attacks: dict[str, Any]) -> pl.DataFrame:
        rows = [
            {"controller": name}
            | {metric.replace("_", " "): run.samples(metric).mean() for metric in (*_COMPARED, "premium_paid")}
            | {"certainty equivalent": float(self.treasury.preference.certainty_equivalent(run.samples("value")))}
            | {"extraction": round(attacks[name].gain, 10) if name in attacks else None}
            | {"round trip": round(attacks[name].round_trip, 10) if name in attacks else None}
            for name, run in runs.items()
        ]
        return pl.DataFrame(rows).sort(pl.col("cost") - self.treasury.weights.wealth * pl.col("certainty equivalent"))


def _run_all(plan: Plan, agents: dict[str, Any]) -> dict[str, Result]:
    """The engine plays the seeds whose series are kept. `monte_carlo` plays the same draws faster, for the metrics."""
    fast = [name for name, agent in agents.items() if is_compiled(agent) and plan.seeds > plan.record.seeds]
    plans = [
        replace(plan, agents=(Group(agent, name=name),), seeds=plan.record.seeds if name in fast else plan.seeds)
        for name, agent in agents.items()
    ]
    runs = dict(zip(agents, simulate_all(plans), strict=True))
    with progress("simulating", len(fast)) as advance:
        for name in fast:
            metrics = monte_carlo(plan.world, agents[name], plan.steps, plan.seeds, plan.seed)
            run = runs[name]
            runs[name] = measures.present(Result({**run.tables, "metrics": metrics}, seconds=run.seconds))
            advance(1)
    return runs


def stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(table.select(pl.lit(name).alias("controller"), pl.all()) for name, table in tables.items())


def _compare(result: Result, runs: dict[str, Result], ranking: pl.DataFrame, chosen: str) -> Result:
    tables = {
        name: stacked({n: run.tables[name] for n, run in runs.items()}) for name in ("series", "exhaustion", "fans")
    }
    tables["paths"] = stacked({name: runs[name].tables["metrics"] for name in ranking["controller"]})
    tables["one_path"] = tables["series"].filter(pl.col("seed") == pl.col("seed").min())
    path: dict[str, Any] = {"table": "one_path", "x": "step", "by": "controller", "x_label": "step"}
    cost: dict[str, Any] = {
        "x": "controller",
        "y": "cost",
        "x_label": "controller",
        "y_label": "cost (weighted squares)",
    }
    units = dict.fromkeys(ranking.columns[2:], "dollars") | {"price error": "fraction", "exhausted": "fraction"}
    panels: list[Panel] = [
        Table(title="Controllers, on the same paths", table="ranking", note="Best first.", units=units, wide=True),
        Bars(title="Cost", table="paths", **cost),
        measures.exhaustion_panel(by="controller"),
        Lines(title="Price on the first path", y={"price": "price"}, y_label="price (dollars)", **path),
        *measures.fans(runs[chosen].tables["series"], f"Under {chosen}: ")[0],
    ]
    return result.with_panels(*panels, ranking=ranking, **tables)


def _show_attacks(result: Result, attacks: dict[str, Any]) -> Result:
    table = stacked({name: pl.DataFrame({"sold": a.sold}).with_row_index("step") for name, a in attacks.items()})
    worst = max(attacks, key=lambda name: attacks[name].gain)
    gains = pl.DataFrame({"controller": list(attacks), "gain": [attack.gain for attack in attacks.values()]})
    bars: dict[str, Any] = {"x": "controller", "y": "gain", "x_label": "controller", "y_label": "dollars"}
    line: dict[str, Any] = {"x": "step", "y": {"sold": "sold"}, "x_label": "step", "y_label": "tokens sold, net"}
    return result.with_panels(
        Bars(title="What strategic holders can extract", table="gains", note="The best that a search found.", **bars),
        Lines(title=f"How they trade against {worst}", table="worst_attack", style="steps", **line),
        gains=gains,
        attacks=table,
        worst_attack=table.filter(controller=worst),
    )


def _show_policies(result: Result, world: Treasury, controllers: dict[str, Controller], chosen: str) -> Result:
    found = spread(lambda controller, _: publishing.response(world, controller), list(controllers.values()))
    responses = dict(zip(controllers, found, strict=True))
    policies = [
        {"controller": name, "chosen": name == chosen, "formula": publishing.rules(world, c), "json": stored.dumps(c)}
        for name, c in controllers.items()
    ]
    result = result.with_panels(policies=pl.DataFrame(policies), responses=stacked(responses))
    if chosen not in controllers:
        return result
    note = "To write it out as Markdown and JSON, run: tatonne publish RUN_FOLDER"
    return result.with_panels(
        Text(title=f"The policy: {chosen}", note=note, code=publishing.rules(world, controllers[chosen]), wide=True),
        Table(title="The policy as a table", table="response", note=publishing.RESPONSE_NOTE, wide=True),
        response=responses[chosen],
    )
