"""The report of a study: the controllers compared, what holders can take from them, and the chosen policy."""

from collections.abc import Mapping

import polars as pl

from tatonne.core.panels import Bars, Lines, Table, Text
from tatonne.core.result import Result
from tatonne.treasury import measures, publishing, stored
from tatonne.treasury.controllers import Controller
from tatonne.treasury.holders import Attack
from tatonne.treasury.measures import Wording, stacked
from tatonne.treasury.world import Treasury


def with_comparison(
    result: Result, runs: Mapping[str, Result], ranking: pl.DataFrame, chosen: str, wording: Wording
) -> Result:
    """Add the ranking, the charts that compare controllers, and the chosen one's fan charts."""
    tables = {
        table: stacked({name: run.tables[table] for name, run in runs.items()})
        for table in ("series", "exhaustion", "fans")
    }
    tables["paths"] = stacked({name: runs[name].tables["metrics"] for name in ranking["controller"]})
    tables["one_path"] = tables["series"].filter(pl.col("seed") == pl.col("seed").min())
    units = dict.fromkeys(ranking.columns[2:], wording.dollars) | {"price error": "fraction", "exhausted": "fraction"}
    fans, _ = measures.fans(runs[chosen].tables["series"], wording, f"under {chosen}: ")
    span = wording.span(tables["series"]["step"].to_numpy().max())
    note = (
        f"The best is first. Exhausted is the odds of running out within {span}. Value is the closing reserves, and "
        "its certainty equivalent allows for risk. Extraction is what strategic holders can gain, and round trip is "
        "the same if they end with what they began with."
    )
    return result.with_panels(
        Table(title="Controllers, on the same paths", table="ranking", note=note, units=units, wide=True),
        Bars(
            title="Cost of misses and effort",
            table="paths",
            x="controller",
            y="cost",
            x_label="controller",
            y_label="cost (weighted squares)",
        ),
        measures.exhaustion_panel(wording, by="controller"),
        Lines(
            title="Price on the first path",
            table="one_path",
            x="step",
            y={"price": "price"},
            by="controller",
            x_label=wording.step,
            y_label="price (dollars)",
        ),
        *fans,
        ranking=ranking,
        **tables,
    )


def with_attacks(result: Result, attacks: Mapping[str, Attack], wording: Wording) -> Result:
    """Add what holders can extract from each controller, and their trades against the weakest."""
    trades = stacked({name: pl.DataFrame({"sold": a.sold}).with_row_index("step") for name, a in attacks.items()})
    worst = max(attacks, key=lambda name: attacks[name].gain)
    return result.with_panels(
        Bars(
            title="What strategic holders can extract",
            note="The best that a search found.",
            table="gains",
            x="controller",
            y="gain",
            x_label="controller",
            y_label=f"gain ({wording.dollars})",
        ),
        Lines(
            title=f"How they trade against {worst}",
            table="worst_attack",
            x="step",
            y={"sold": "sold"},
            x_label=wording.step,
            y_label=f"sold, net ({wording.tokens})",
            style="steps",
        ),
        gains=pl.DataFrame({"controller": list(attacks), "gain": [attack.gain for attack in attacks.values()]}),
        attacks=trades,
        worst_attack=trades.filter(controller=worst),
    )


def with_policies(
    result: Result,
    world: Treasury,
    controllers: Mapping[str, Controller],
    responses: Mapping[str, pl.DataFrame],
    chosen: str,
) -> Result:
    """Add the tables that `publish` reads, and show the chosen policy."""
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
