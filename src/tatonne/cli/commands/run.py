from pathlib import Path

from tatonne.cli import options


def main(
    scenario: options.Scenario,
    seeds: options.Seeds = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    changes: options.Set = None,
    out: options.Out = None,
    force: options.Force = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Run a scenario, judge its checks and write a report."""
    from tatonne.api import run
    from tatonne.cli.output import finish, run_folder
    from tatonne.scenario.overrides import parse

    folder = run_folder(out, Path(scenario).stem, force)
    result = run(scenario, steps=steps, seeds=seeds, seed=seed, set=dict(map(parse, changes or ())), workers=workers)
    finish(result, folder, force, as_json)
