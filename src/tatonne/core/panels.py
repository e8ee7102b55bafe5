"""How a domain declares its report: data that names tables and columns. `tatonne.report` draws it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tatonne.core.spec import Spec


class Metric(Spec):
    """What a metric means, so that a report can speak of it in words.

    Example:
        >>> from tatonne.panels import Metric
        >>> take = Metric(meaning="Revenue over budget", label="sellers' share", unit="fraction", better="higher")
    """

    meaning: str
    """Its definition, in a sentence."""
    unit: str = ""
    """Such as "dollars". A "fraction" is shown as a percentage."""
    yes_or_no: bool = False
    """Whether each seed gives 0 or 1, so that seeds which all agree still leave room for a rare event."""
    label: str = ""
    """What to call it in a sentence or on an axis: a few words in lower case, with no article."""
    better: Literal["higher", "lower"] | None = None
    """Which way is better, if either is. A comparison then says which case is the best."""
    for_whom: str = ""
    """Who gains when it is better, such as "sellers"."""


def name_in_words(name: str, metric: Metric | None = None) -> str:
    """A metric's label, or else its name as words: `best_payoff.1` is "best payoff: 1".

    The path of a setting stays as it is typed.
    """
    if metric is not None and metric.label:
        return metric.label
    stem, _, part = name.partition(".")
    if stem in ("world", "agents", "record", "training") or " " in name:
        return name
    return stem.replace("_", " ") + (f": {part}" if part else "")


class _Titled(Spec):
    title: str
    note: str = ""
    wide: bool = False
    case: str = ""
    """Filled in when cases are combined."""


class _Chart(_Titled):
    table: str
    x: str
    x_label: str
    y_label: str
    """With the unit."""
    log_x: bool = False
    log_y: bool = False
    percent: bool = False


class Lines(_Chart):
    """A line for each `y` column and each value of `by`. Rows that share an x give a mean and a band."""

    shape: Literal["lines"] = "lines"
    y: dict[str, str]
    """Columns, with their legend labels."""
    by: str | None = None
    band: tuple[str, str] | None = None
    """Columns that hold a ready-made band."""
    cumulative: bool = False
    """Treat y as a rate and add it up along x."""
    style: Literal["line", "steps", "points", "path"] = "line"
    """Points and paths show each row as it stands."""
    percent_x: bool = False


class Bars(_Chart):
    """A bar for each value of `x` and `by`, with an interval where rows repeat."""

    shape: Literal["bars"] = "bars"
    y: str
    by: str | None = None


class HeatMap(_Chart):
    """The mean of `z` for each pair of `x` and `y`."""

    shape: Literal["heat-map"] = "heat-map"
    y: str
    z: str
    z_label: str
    verdicts: bool = False
    """Then `z` is 1 for a pass, 0.5 for inconclusive and 0 for a fail."""


class Stroke(Spec):
    """The look of one curve of an animation. A colour is a place in the palette, or CSS."""

    colour: int | str = 0
    dash: Literal["solid", "dash", "dot"] = "solid"
    fill: bool = False
    marker: str | None = None
    """A plotly symbol; the curve is then drawn as points."""
    size: float = 10
    legend: bool = True


class Animation(_Chart):
    """Curves that change with `frame`, beside lines that share its clock. Rows with a null frame stand still."""

    shape: Literal["animation"] = "animation"
    y: str
    frame: str = "step"
    by: str = "curve"
    strokes: dict[str, Stroke]
    """By curve, in drawing order."""
    beside: tuple[Lines, ...] = ()
    square: bool = False


class Table(_Titled):
    """A small table, shown as it stands."""

    shape: Literal["table"] = "table"
    table: str
    units: dict[str, str] = Field(default_factory=dict)
    """By column. One that is named after a metric has that metric's unit already."""


class Text(_Titled):
    """A finding or a warning in words, given as `note`; `code` is shown verbatim."""

    shape: Literal["text"] = "text"
    code: str = ""


class Figure(_Titled):
    """Plotly traces and layout, for a picture that no other panel draws. Its strings are shown as text."""

    shape: Literal["figure"] = "figure"
    traces: tuple[dict[str, Any], ...]
    layout: dict[str, Any] = Field(default_factory=dict)


Panel = Annotated[Lines | Bars | HeatMap | Animation | Table | Text | Figure, Field(discriminator="shape")]
