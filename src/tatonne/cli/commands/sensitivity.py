from pathlib import Path
from typing import Annotated

from typer import Option

from tatonne.cli import options


def main(
    scenario: options.Scenario,
    metric: Annotated[str, Option(metavar="NAME", help="The one to explain.")],
    vary: options.Ranges = None,
    samples: Annotated[int | None, Option(metavar="N", help="By default, until the indices settle.")] = None,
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
    """Find which fields a metric depends on: first-order and total Sobol indices.

    If it is interrupted, the same command carries on from where it stopped.
    """
    from tatonne.cli.output import conclude, keep_study, partial_folder, run_folder
    from tatonne.scenario.overrides import parse
    from tatonne.study.ranges import parse_vary
    from tatonne.study.sensitivity import sensitivity

    name = f"{Path(scenario).stem}-sensitivity"
    folder, partial = run_folder(out, name, force), partial_folder(out, name)
    result = sensitivity(
        scenario,
        metric,
        dict(map(parse_vary, vary or ())),
        samples=samples,
        steps=steps,
        seeds=seeds,
        seed=seed,
        set=dict(map(parse, changes or ())),
        workers=workers,
        cluster=cluster,
        resume_in=partial,
    )
    conclude(result, keep_study(result, folder, force, {}, partial), as_json, {"finding": result.answer})
