from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tatonne.cli import options


def main(
    scenario: options.Scenario,
    vary: options.Vary = None,
    maximise: Annotated[str | None, Option("--maximise", "--maximize", metavar="METRIC", help="The objective.")] = None,
    minimise: Annotated[str | None, Option("--minimise", "--minimize", metavar="METRIC", help="Or this one.")] = None,
    stress: Annotated[bool, Option("--stress", help="Search the conditions for a case that breaks a check.")] = False,
    candidates: Annotated[int | None, Option(min=2, help="How many settings to try.")] = None,
    seeds: options.Seeds = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    changes: options.Set = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Search for the best mechanism that passes the checks, and write it out as a scenario."""
    from tatonne.cli.output import finish, run_folder, scenario_file
    from tatonne.scenario.overrides import parse
    from tatonne.study import designing, stressing
    from tatonne.study.ranges import parse_vary

    folder = run_folder(out, f"{Path(scenario).stem}-{'stress' if stress else 'design'}", force)
    shared: dict[str, Any] = {"candidates": candidates, "steps": steps, "seeds": seeds, "seed": seed}
    shared |= {
        "vary": dict(map(parse_vary, vary or ())) or None,
        "set": dict(map(parse, changes or ())),
        "workers": workers,
        "cluster": cluster,
    }
    if stress:
        result = stressing.stress(scenario, **shared)
    else:
        result = designing.design(scenario, maximise=maximise, minimise=minimise, **shared)
    files = {"scenario.toml": scenario_file(result.scenario, scenario, folder)}
    remarks = [f"Scenario: {folder / 'scenario.toml'}"]
    finish(result, folder, force, as_json, {"finding": result.answer}, files, remarks=remarks)
