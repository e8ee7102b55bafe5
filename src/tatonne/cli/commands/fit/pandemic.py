from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    folder: Annotated[Path, Argument(metavar="DIR", help="Holds observed_daily.csv and the other tables.")],
    until: Annotated[str | None, Option(metavar="DATE", help="The last day to fit to, as 2020-12-31.")] = None,
    horizon: Annotated[int | None, Option(metavar="DAYS", help="Judge it so many days after the cut-off.")] = None,
    hindcast: Annotated[bool, Option("--hindcast", help="Refit at every month's end; give the mean error.")] = False,
    start: Annotated[str | None, Option(metavar="DATE", help="Day 0. By default, at 1.5 deaths a million.")] = None,
    members: Annotated[int | None, Option(help="How many fits. By default 12.")] = None,
    mortality: Annotated[float | None, Option(metavar="SHARE", help="Of the infected. By default 0.007.")] = None,
    drift: Annotated[float | None, Option(help="How far log transmission wanders. By default 0.3.")] = None,
    season: Annotated[float | None, Option(help="January's effect on it. By default 0.2; -0.2 in the south.")] = None,
    credit: Annotated[str, Option(metavar="TEXT", help="The data's sources, for every report on this fit.")] = "",
    seed: Annotated[int, Option(help="For the ensemble's draws.")] = 0,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Calibrate the pandemic model up to a date, and judge it on the days after. For research only."""
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.errors import InputError
    from tatonne.pandemic import fitting, hindcasts
    from tatonne.pandemic.model import WARNING

    out = run_folder(out, "pandemic-hindcast" if hindcast else "pandemic-fit", force)
    given = {"start": start, "members": members, "mortality": mortality, "drift": drift, "credit": credit, "seed": seed}
    given |= {"season": season}
    settings = {name: value for name, value in given.items() if value is not None}
    if hindcast:
        days_ahead = hindcasts.HORIZON if horizon is None else horizon
        result = hindcasts.hindcast(folder, until, horizon=days_ahead, dates=dates, decimal=decimal, **settings)
        finish(result, out, force, as_json, remarks=[WARNING])
        return
    if until is None:
        raise InputError("give --until DATE, the last day to fit to; or --hindcast, to judge many cut-offs.")
    fitted = fitting.fit_pandemic(folder, until, dates=dates, decimal=decimal, horizon=horizon, **settings)
    finish(fitted.result, out, force, as_json, fitted.summary(), fitted.files(), remarks=[WARNING], notes=fitted.notes)
