from pathlib import Path
from typing import Annotated

from typer import Option

from tatonne.cli import options


def main(
    scenario: options.Scenario,
    vary: options.Vary = None,
    paired: Annotated[bool, Option("--paired", help="Take the values in step, not every combination.")] = False,
    random: Annotated[int | None, Option(metavar="N", help="Draw this many settings, not a grid.")] = None,
    plot: Annotated[list[str] | None, Option(metavar="METRIC", help="Chart this metric too. Repeat for more.")] = None,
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
    """Run a scenario under many settings, and map where its checks hold.

    If it is interrupted, the same command carries on from where it stopped.
    """
    from tatonne.cli.output import conclude, keep_study, partial_folder, run_folder
    from tatonne.scenario.overrides import parse
    from tatonne.study.ranges import parse_vary
    from tatonne.study.sweeping import sweep
    from tatonne.tables.writing import as_csv

    name = f"{Path(scenario).stem}-sweep"
    folder, partial = run_folder(out, name, force), partial_folder(out, name)
    result = sweep(
        scenario,
        dict(map(parse_vary, vary or ())),
        paired=paired,
        random=random,
        plot=plot or (),
        steps=steps,
        seeds=seeds,
        seed=seed,
        set=dict(map(parse, changes or ())),
        workers=workers,
        cluster=cluster,
        resume_in=partial,
    )
    report = keep_study(result, folder, force, {"sweep.csv": as_csv(result.tables["sweep"])}, partial)
    conclude(result, report, as_json, remarks=[f"Table: {report.with_name('sweep.csv')}"])
