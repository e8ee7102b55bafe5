"""A Result on the terminal. The verdicts and the answer come last, where the eye rests when a command ends."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tatonne.core import answers
from tatonne.core.numbers import show, show_interval
from tatonne.core.result import Result
from tatonne.report.findings import finding

_TONES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "flaw": "magenta"}
_MOST_CASES_ACROSS = 4
_MOST_METRICS_ACROSS = 3
_MOST_METRICS_DOWN = 30


def print_result(result: Result) -> None:
    """Print the metrics that fit, each check's verdict, and the answer."""
    # Wider than any screen, because names that were cut to fit could look alike.
    console = Console(highlight=False, markup=False, emoji=False, width=1000)
    console.print(result.title, style="bold")
    is_many = len(result.cases) > _MOST_CASES_ACROSS
    names = _shown(result, _MOST_METRICS_ACROSS if is_many else _MOST_METRICS_DOWN)
    if len(result.cases) == 1:
        console.print(_one_case(result, names))
    else:
        console.print(_cases_down(result, names) if is_many else _cases_across(result, names))
    if left_out := len(result.metric_names) - len(names):
        console.print(f" and {left_out} more metrics in the report")
    for check in result.checks:
        word, tone, claim, found = finding(check, result.meanings)
        if check.verdict != "pass" and check.worst_seed is not None:
            found += f"; replay the worst seed with --seed {check.worst_seed} --seeds 1"
        label = Text(word.upper(), f"bold {_TONES[tone]}")
        console.print(label, f"{check.name}: {claim}; found {found}", soft_wrap=True)
    if answer := result.answer or answers.of_result(result):
        console.print(f"\n{answer}", style="bold", soft_wrap=True)


def _shown(result: Result, room: int) -> list[str]:
    """The metrics that fit, in their own order. Those that are checked get a place first."""
    checked = {check.metric for check in result.checks}
    chosen = set(sorted(result.metric_names, key=lambda name: name not in checked)[:room])
    return [name for name in result.metric_names if name in chosen]


def _named(result: Result, name: str) -> str:
    """A metric's label, and then the name that a check or a program uses."""
    meaning = result.meanings.get(name)
    return f"{meaning.label} ({name})" if meaning and meaning.label not in ("", name) else name


def _unit(result: Result, name: str) -> str:
    unit = result.meanings[name].unit if name in result.meanings else ""
    return "" if unit == "fraction" else unit


def _one_case(result: Result, names: list[str]) -> Table:
    is_certain, estimates = result.exact and "intervals" not in result.tables, result.metrics
    table = Table("metric", "value" if result.exact else "mean", "" if is_certain else "95% interval", "", box=None)
    for name in filter(estimates.__contains__, names):
        found, meaning = estimates[name], result.meanings.get(name)
        interval = "" if is_certain else show_interval(found.low, found.high, meaning)
        table.add_row(_named(result, name), show(found.value, meaning), interval, _unit(result, name))
    return table


def _means(result: Result, case: str, names: list[str]) -> list[str]:
    found = result.metrics_of(case)
    return [show(found[name].value, result.meanings.get(name)) if name in found else "" for name in names]


def _cases_across(result: Result, names: list[str]) -> Table:
    table = Table("metric", *result.cases, "", box=None)
    for name, *means in zip(names, *(_means(result, case, names) for case in result.cases), strict=True):
        table.add_row(_named(result, name), *means, _unit(result, name))
    return table


def _cases_down(result: Result, names: list[str]) -> Table:
    table = Table("case", *(_named(result, name) for name in names), box=None)
    for case in result.cases:
        table.add_row(case, *_means(result, case, names))
    return table
