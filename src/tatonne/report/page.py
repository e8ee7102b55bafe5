"""The report's frame: verdicts first, then each run's panels, then metrics and settings."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import tomli_w
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from tatonne.core import answers, folders
from tatonne.core.files import write_text
from tatonne.core.numbers import capitalised, show, show_interval
from tatonne.core.result import Result
from tatonne.report.cards import Arm, Drawn, draw
from tatonne.report.differences import differences, settings_of
from tatonne.report.findings import finding, tally

_MOST_ARMS_ACROSS = 6


def write_report(runs: Sequence[Result | str | Path], path: str | Path, *, overwrite: bool = False) -> Path:
    """Write the report of one run, or one that compares several. It is a single HTML file that needs no network.

    Args:
        runs: Results, or run folders.
        path: The file to write.
        overwrite: Whether to replace a file that is there already.

    Returns:
        The file's path.

    Example:
        >>> import polars as pl
        >>> import tatonne
        >>> result = tatonne.Result({"metrics": pl.DataFrame({"price": [20.0]})}, title="Prices")
        >>> "Price came to 20." in tatonne.write_report([result], "prices.html").read_text("utf-8")
        True
    """
    results = [run if isinstance(run, Result) else folders.load(run) for run in runs]
    write_text(Path(path), render(results), overwrite=overwrite)
    return Path(path)


def render(results: Sequence[Result]) -> str:
    """The whole page, needing no network."""
    drawn = draw(results)
    runs, arms, sections, figures = drawn
    # With many cases in one run, their names say what differs.
    compared = arms if len(runs) > 1 or len(arms) <= _MOST_ARMS_ACROSS else []
    return (
        templates()
        .get_template("page.html")
        .render(
            title=" vs ".join(run.label for run in runs),
            answer=answer_of(drawn),
            runs=runs,
            sections=sections,
            metrics=metrics_table(arms),
            compared=[arm.label for arm in compared],
            differences=differences([settings_of(arm.result, arm.case) for arm in compared]),
            # Every "<" is inside a JSON string, so escaping it keeps the data from closing its script element.
            figures=to_json(figures, inf_nan_mode="null").decode().replace("<", r"\u003c"),
            plotly=get_plotlyjs(),
            as_toml=lambda settings: tomli_w.dumps({key: _without_nulls(value) for key, value in settings.items()}),
        )
    )


def answer_of(drawn: Drawn) -> str:
    """What a report opens with: its run's answer, or which of several runs is better."""
    results = [run.result for run in drawn.runs]
    if len(results) == 1:
        return results[0].answer or answers.of_result(results[0])
    meanings = {name: meaning for result in results for name, meaning in result.meanings.items()}
    is_exact = all(result.exact for result in results)
    comparisons = []
    for name in dict.fromkeys(name for result in results for name in answers.headline_of(result)):
        measured = [arm for arm in drawn.arms if name in arm.result.metric_names]
        samples = {arm.label: arm.result.samples(name, arm.case) for arm in measured}
        comparisons.append(answers.comparison(name, meanings.get(name), samples, is_exact))
    return answers.in_sentences(list(filter(None, comparisons))[: answers.MOST_METRICS])


def _without_nulls(value: object) -> object:
    """TOML has none, but a list in a user's settings may."""
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nulls, value))
    return "none" if value is None else value


@cache
def templates() -> Environment:
    """The HTML templates, which escape all text that they are given."""
    environment = Environment(loader=PackageLoader("tatonne.report"), autoescape=True, undefined=StrictUndefined)
    helpers = (capitalised, finding, show, show_interval, tally)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    return environment


def metrics_table(arms: Sequence[Arm]) -> dict[str, object]:
    """What the template needs to set the cases' metrics side by side."""
    estimates = {arm.label: arm.result.metrics_of(arm.case) for arm in arms}
    names = dict.fromkeys(name for found in estimates.values() for name in found)
    checked = {check.metric for arm in arms for check in arm.result.checks}
    arms_across = len(arms) <= _MOST_ARMS_ACROSS
    return {
        "names": list(names) if arms_across else sorted(names, key=lambda name: name not in checked),
        "meanings": {name: meaning for arm in arms for name, meaning in arm.result.meanings.items()},
        "estimates": estimates,
        "arms_across": arms_across,
    }
