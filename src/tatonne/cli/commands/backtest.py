"""`tatonne backtest`: from a table of past sales to a recommended price."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError, brief

_MOST_PRINTED = 10


def main(
    history: Annotated[
        str, Argument(metavar="FILE", help="A table of past sales, by order or by period; or the state of `serve`.")
    ],
    cost: Annotated[
        float | None, Option(help="The cost of one unit. By default the table's column of costs, or 0.")
    ] = None,
    product: Annotated[
        str | None, Option("--product", "--deployment", metavar="NAME", help="Report on this one alone.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="Which column is the price, quantity, time, product, store, and so on."),
    ] = None,
    control: Annotated[list[str] | None, Option(metavar="HEADER", help="Another column that moves sales.")] = None,
    instrument: Annotated[
        list[str] | None, Option(metavar="HEADER", help="A column that moves sales only through the price.")
    ] = None,
    join: Annotated[Path | None, Option(metavar="FILE", help="A table of controls or instruments by date.")] = None,
    calendar: Annotated[bool, Option(help="Control for trend, weekday, hour and season where they matter.")] = True,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    time_zone: options.TimeZone = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Estimate demand from your past sales and recommend prices. Exits with 1 if the table cannot tell."""

    import polars as pl
    import tomli_w

    from tatonne.cli.output import finish, run_folder
    from tatonne.live.journal import history_of
    from tatonne.pricing.estimation.backtest import backtest
    from tatonne.tables.writing import as_csv

    folder = run_folder(out, "backtest", force)
    table = history_of(history, product)
    if isinstance(table, pl.DataFrame) and len(names := table["deployment"].unique().sort()) > 1:
        raise InputError(f"the state covers several deployments. Name one with --deployment: {', '.join(names[:40])}.")
    result = backtest(
        table,
        cost=cost,
        product=product,
        columns=_by_role(column or []),
        controls=control or (),
        instruments=instrument or (),
        join=join,
        calendar=calendar,
        dates=dates,
        decimal=decimal,
        encoding=encoding,
        time_zone=time_zone,
    )
    columns, products = result.tables["columns"].rows(), result.tables["products"]
    remarks = ["Columns: " + ", ".join(f"{role} = {brief(header)}" for role, header in columns)]
    files = {"products.csv": as_csv(products)}
    if len(products) > 1:
        for name, now, ask, interval, *_, remark in result.tables["ranking"].head(_MOST_PRINTED).rows():
            advice = f"ask {ask} ({interval}) in place of {now}" if ask else f"cannot tell: {remark}"
            remarks.append(f"  {brief(name)}: {advice}")
        remarks.append(f"Every product, by what is at stake: {folder / 'products.csv'}")
    if result.scenario:
        files["scenario.toml"] = tomli_w.dumps(result.scenario)
        remarks.append(f"Compare pricers on this market: tatonne run {folder / 'scenario.toml'}")
    notes = result.tables["notes"]["note"].to_list()
    extra = {
        "advice": result.answer,
        "columns": [{"role": role, "column": header} for role, header in columns],
        "notes": notes,
        "products": products.to_dicts(),
    }
    finish(result, folder, force, as_json, extra, files, remarks=remarks, notes=notes)


def _by_role(settings: list[str]) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for setting in settings:
        role, equals, header = setting.partition("=")
        if not equals:
            raise InputError(f"--column {brief(setting)}: write it as ROLE=HEADER, as in price=UnitPrice.")
        headers.setdefault(role.strip(), []).append(header)
    return headers
