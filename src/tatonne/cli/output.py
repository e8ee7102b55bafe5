"""Ending a command that made a Result: the run folder, the summary and the exit status."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tatonne.api import save
from tatonne.core import folders
from tatonne.core.files import unused
from tatonne.core.result import Result
from tatonne.report.numbers import show, show_interval

_TONES = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_MOST_CASES_ACROSS = 4


def run_folder(out: Path | None, name: str, force: bool) -> Path:
    """Where the run will go. Call it before the work, so that a refusal costs nothing."""
    folder = out or unused(Path("runs", name))
    folders.require_room(folder, force)
    return folder


def finish(
    result: Result,
    folder: Path,
    force: bool,
    as_json: bool,
    extra: Mapping[str, Any] = {},
    files: Mapping[str, str] = {},
) -> None:
    """Save the run, print it, and exit with 1 unless every check passed. `extra` joins the JSON object."""
    conclude(result, save(result, folder, overwrite=force, files=files), as_json, extra)


def conclude(result: Result, report: Path, as_json: bool, extra: Mapping[str, Any] = {}) -> None:
    """The same for a run that is saved already."""
    if as_json:
        print(json.dumps({**extra, **result.summary()}))
    else:
        print_result(result)
    print(f"Report: {report}", file=sys.stderr if as_json else sys.stdout)
    if not result.passed:
        raise typer.Exit(1)


def print_result(result: Result) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(result.title, style="bold")
    console.print(_one_case(result) if len(result.cases) == 1 else _cases(result))
    for check in result.checks:
        meaning = result.meanings.get(check.metric)
        interval = show_interval(check.low, check.high, meaning)
        found = f"found {show(check.value, meaning)}" + (f" ({interval})" if interval else "")
        found += f" in {check.case}" if check.case else ""
        if check.verdict != "pass" and check.worst_seed is not None:
            found += f"; replay the worst seed with --seed {check.worst_seed} --seeds 1"
        label = Text(check.verdict.upper(), f"bold {_TONES[check.verdict]}")
        console.print(label, f"{check.name}: {check.claim}; {found}", soft_wrap=True)


def _one_case(result: Result) -> Table:
    is_certain = result.exact and "intervals" not in result.tables
    table = Table("metric", "value" if result.exact else "mean", "" if is_certain else "95% interval", box=None)
    for name, found in result.metrics.items():
        meaning = result.meanings.get(name)
        table.add_row(
            name, show(found.value, meaning), "" if is_certain else show_interval(found.low, found.high, meaning)
        )
    return table


def _cases(result: Result) -> Table:
    """Means only: metrics down the side for a few cases, or cases down the side for many."""
    means = {case: result.metrics_of(case) for case in result.cases}

    def cell(case: str, name: str) -> str:
        return show(means[case][name].value, result.meanings.get(name)) if name in means[case] else ""

    if len(means) <= _MOST_CASES_ACROSS:
        table = Table("metric", *means, box=None)
        for name in result.metric_names:
            table.add_row(name, *(cell(case, name) for case in means))
    else:
        names = result.metric_names[:3]
        table = Table("case", *names, box=None)
        for case in means:
            table.add_row(case, *(cell(case, name) for name in names))
    return table
