from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    logs: Annotated[list[str], Argument(metavar="LOG", help="Log files, plain or gzip, or a database URL.")],
    machine_cost: Annotated[float, Option(metavar="GRT", help="What the serving machine costs an hour.")] = 0,
    concurrency: Annotated[float, Option(metavar="N", help="How many queries it runs at once.")] = 1,
    manual: Annotated[
        Path | None, Option(help="Statements to put first: a model, or a folder of DEPLOYMENT.agora files.")
    ] = None,
    min_count: Annotated[int, Option(metavar="N", help="Give no statement to rarer shapes.")] = 1,
    max_bytes: Annotated[int | None, Option(metavar="N", help="Keep the costliest shapes that fit.")] = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Measure each deployment's serving cost from query logs, and write its relative cost model."""
    from tatonne.agora.building import build
    from tatonne.agora.costs import FILE
    from tatonne.agora.statements import MOST_MODEL_BYTES
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.progress import progress

    folder = run_folder(out, "agora", force)
    with progress("Reading logs"):
        built = build(
            logs,
            machine_cost=machine_cost,
            concurrency=concurrency,
            manual=manual,
            min_count=min_count,
            max_bytes=MOST_MODEL_BYTES if max_bytes is None else max_bytes,
        )
    result = built.result()
    rows = {row.pop("deployment"): row for row in result.tables["deployments"].to_dicts()}
    remarks = [f"Costs: {folder / FILE}"]
    for name, row in rows.items():
        figures = f"{row['cost_per_query']:.3g} GRT a query, {row['several_roots']:.1%} with several root fields"
        remarks.append(f"Model: {folder / name}.agora ({figures})")
    extra = {"deployments": rows, "notes": built.notes}
    finish(result, folder, force, as_json, extra, built.files(), remarks=remarks, notes=built.notes)
