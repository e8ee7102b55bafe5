from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    file: Annotated[Path, Argument(metavar="FILE", help="Dates and closes: CSV, Parquet, or an exchange's JSON.")],
    martingale: Annotated[bool, Option("--martingale", help="Save samplers whose expected price is level.")] = False,
    held_out: Annotated[float, Option(metavar="SHARE", help="The newest returns to compare the models on.")] = 0.2,
    column: Annotated[str | None, Option(metavar="NAME", help="The header of the closes.")] = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fit samplers of log returns to a price history, and compare them on held-out data."""
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.progress import progress
    from tatonne.treasury.comparison import fit_prices

    folder = run_folder(out, "prices", force)
    with progress("Fitting"):
        fitted = fit_prices(file, martingale=martingale, held_out=held_out, column=column, dates=dates, decimal=decimal)
    files = fitted.files()
    remarks = [f"Samplers: {', '.join(files)}, in {folder}"]
    finish(fitted.result, folder, force, as_json, fitted.summary(), files, remarks=remarks, notes=fitted.prices.notes)
