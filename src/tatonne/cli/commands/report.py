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
    from tatonne.report.page import write_report

    if out is None:
        out, force = (runs[0] / "report.html" if len(runs) == 1 else unused(runs[0].parent / "comparison.html"), True)
    print(f"Report: {write_report(runs, out, overwrite=force)}")
