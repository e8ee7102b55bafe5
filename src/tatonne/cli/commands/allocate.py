from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tatonne.cli import options


def main(
    manifest: Annotated[Path, Argument(metavar="MANIFEST", help="Today's id, site, country; region, age, gender.")],
    budgets: Annotated[Path, Option(metavar="FILE", help="Each site and its budget of tests.")],
    results: Annotated[Path | None, Option(metavar="FILE", help="Past date, country, and result or counts.")] = None,
    lists: Annotated[Path | None, Option(metavar="FILE", help="Countries on the grey or black list.")] = None,
    public: Annotated[Path | None, Option(metavar="FILE", help="Date, country, cases, deaths, positivity.")] = None,
    today: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="By default, the day after the results.")] = None,
    policy: Annotated[str, Option(metavar="NAME", help="forecast, eva, eva-textbook, greedy, random...")] = "forecast",
    prior: Annotated[Literal["list", "country"] | None, Option(help="Which types share Eva's prior.")] = None,
    pending_days: Annotated[int, Option(help="How long results take.")] = 2,
    watch_above: Annotated[float, Option(metavar="SHARE", help="The prevalence to advise watching.")] = 0.008,
    confidence: Annotated[float, Option(metavar="SHARE", help="How sure that advice must be.")] = 0.7,
    find_types: Annotated[bool, Option(help="Split countries by region, age and gender.")] = True,
    black_list_first: Annotated[bool, Option(help="Test black-listed arrivals before any other.")] = True,
    seed: Annotated[int | None, Option(help="To repeat a draw, from its seed.txt. By default, a new one.")] = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Choose who to test today, within each site's budget, and say which types to watch."""
    from tatonne.cli.output import finish, run_folder
    from tatonne.screening.daily import allocate
    from tatonne.screening.policies import Policy

    folder = run_folder(out, "allocation", force)
    settings: dict[str, object] = {
        "policy": Policy.shorthand(policy) | ({"prior": prior} if prior else {}),
        "watch": {"above": watch_above, "confidence": confidence},
        "pending_days": pending_days,
        "find_types": find_types,
        "black_list_first": black_list_first,
        "seed": seed,
    }
    done = allocate(
        manifest, budgets, results, lists=lists, public=public, today=today, dates=dates, decimal=decimal, **settings
    )
    watched = done.types.filter(advice="watch")["type"]
    remarks = [f"Watch: {'; '.join(watched) or 'nothing'}", f"Who to test: {folder / 'tests.csv'}"]
    extra = {"types": done.types.to_dicts(), "notes": list(done.notes)}
    finish(done.result, folder, force, as_json, extra, done.files(), remarks=remarks, notes=done.notes)
