from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    history: Annotated[
        str, Argument(metavar="FILE", help="A table of time, price and queries, or the state of `tatonne serve`.")
    ],
    cost: Annotated[float, Option(help="Of serving one query.")] = 0.0,
    deployment: Annotated[str | None, Option(help="Which one, if the log covers several.")] = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Estimate demand from your own log and recommend a price."""

    import tomli_w

    from tatonne.cli.output import finish, run_folder
    from tatonne.live.journal import history_of
    from tatonne.pricing.estimation.backtest import backtest

    folder = run_folder(out, "backtest", force)
    result = backtest(history_of(history, deployment), cost=cost, deployment=deployment, dates=dates, decimal=decimal)
    files = {"scenario.toml": tomli_w.dumps(result.scenario)} if result.scenario else {}
    hints = [f"Compare pricers on this market: tatonne run {folder / name}" for name in files]
    finish(result, folder, force, as_json, {"advice": result.description}, files, remarks=[result.description, *hints])
