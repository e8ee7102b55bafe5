from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    runs: Annotated[list[Path], Argument(metavar="DIR", help="Run folders.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default the run's own report.html, or comparison.html beside the runs."),
    ] = None,
    force: options.Force = False,
) -> None:
    """Redraw one run, or compare several."""
    from tatonne.core.files import unused
    from tatonne.core.folders import load
    from tatonne.report.differences import differences, settings_of
    from tatonne.report.page import write_report

    if out is None:
        out, force = (runs[0] / "report.html" if len(runs) == 1 else unused(runs[0].parent / "comparison.html"), True)
    results = list(map(load, runs))
    report = write_report(results, out, overwrite=force)
    if len(results) > 1:
        columns = [settings_of(result, case) for result in results for case in result.cases]
        for path, values in differences(columns).items():
            print(f"{path} differs: {' | '.join(dict.fromkeys(values))}")
    print(f"Report: {report}")
