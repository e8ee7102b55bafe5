from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    scenario: options.Scenario,
    data: Annotated[Path, Argument(help="A table with `step`, counted from 1, and a column for each signal.")],
    vary: options.Ranges = None,
    signal: Annotated[list[str] | None, Option(metavar="NAME[=HEADER]", help="One to match. By default all.")] = None,
    holdout: Annotated[float, Option(metavar="SHARE", help="Of the rows, from the end, to judge the fit on.")] = 0.2,
    starts: Annotated[int, Option(help="How many searches to make, if the first is not exact.")] = 4,
    gradients: Annotated[bool, Option(help="Use them where the world gives true ones.")] = True,
    seeds: Annotated[int | None, Option(help="For each setting of a random world. By default 32.")] = None,
    seed: options.Seed = None,
    changes: options.Set = None,
    decimal: options.Decimal = None,
    workers: options.Workers = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fit a scenario's fields to observed series, and write the fitted scenario.

    It exits with 1 if the data leave a field open.
    """
    from tatonne.cli.output import finish, run_folder, scenario_file
    from tatonne.scenario.overrides import parse
    from tatonne.study.calibration.calibrating import calibrate
    from tatonne.study.ranges import parse_vary

    folder = run_folder(out, f"{Path(scenario).stem}-calibration", force)
    result = calibrate(
        scenario,
        data,
        dict(map(parse_vary, vary or ())),
        signals={name.strip(): header.strip() or None for name, _, header in (s.partition("=") for s in signal or ())},
        holdout=holdout,
        starts=starts,
        gradients=gradients,
        seeds=seeds,
        seed=seed,
        set=dict(map(parse, changes or ())),
        decimal=decimal,
        workers=workers,
    )
    files = {"scenario.toml": scenario_file(result.scenario, scenario, folder)}
    remarks = [
        f"Scenario: {folder / 'scenario.toml'}",
        f"To run each seed under its own draw from the fit, add --set draws={folder}",
    ]
    finish(result, folder, force, as_json, {"finding": result.answer}, files, remarks=remarks)
