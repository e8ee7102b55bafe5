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
    """The panel's heading."""
    note: str = ""
    """A sentence or two under the heading."""
    wide: bool = False
    """Whether it takes the whole width of the page."""
    case: str = ""
    """Filled in when cases are combined."""


class _Chart(_Titled):
    table: str
    """The name of the result's table that it draws."""
    x: str
    """The column that runs across."""
    x_label: str
    """The title of that axis, with its unit."""
    y_label: str
    """The title of the other axis, with its unit."""
    log_x: bool = False
    """Whether the x axis is logarithmic."""
    log_y: bool = False
    """Whether the y axis is."""
    percent: bool = False
    """Whether the values are fractions, to be shown as percentages."""


class Lines(_Chart):
    """A line for each `y` column and each value of `by`. Rows that share an x give a mean and a band."""

    shape: Literal["lines"] = "lines"
    """What a run folder stores to tell the kinds of panel apart."""
    y: dict[str, str]
    """Columns, with their legend labels."""
    by: str | None = None
    """A column whose every value gets a line of its own."""
    band: tuple[str, str] | None = None
    """Columns that hold a ready-made band."""
    cumulative: bool = False
    """Treat y as a rate and add it up along x."""
    style: Literal["line", "steps", "points", "path"] = "line"
    """Points and paths show each row as it stands."""
    percent_x: bool = False
    """Whether x is a fraction, to be shown as a percentage."""


class Bars(_Chart):
    """A bar for each value of `x` and `by`, with an interval where rows repeat."""

    shape: Literal["bars"] = "bars"
    """What a run folder stores to tell the kinds of panel apart."""
    y: str
    """The column that gives each bar its length."""
    by: str | None = None
    """A column whose values stand side by side, each in its own colour."""


class HeatMap(_Chart):
    """The mean of `z` for each pair of `x` and `y`."""

    shape: Literal["heat-map"] = "heat-map"
    """What a run folder stores to tell the kinds of panel apart."""
    y: str
    """The column that runs down."""
    z: str
    """The column that colours the cells."""
    z_label: str
    """The title of the colour bar."""
    verdicts: bool = False
    """Then `z` is 1 for a pass, 0.5 for inconclusive and 0 for a fail; or with `percent`, the share that pass."""
    flaw: bool = False
    """Whether those verdicts are of a check whose claim is bad news, so that a pass is not green."""


class Stroke(Spec):
    """The look of one curve of an animation."""

    colour: int | str = 0
    """A place in the palette, or CSS. Curves that share a place are hidden together."""
    dash: Literal["solid", "dash", "dot"] = "solid"
    """How the line is broken."""
    fill: bool = False
    """Whether to shade the area under it."""
    marker: str | None = None
    """A plotly symbol; the curve is then drawn as points."""
    size: float = 10
    """Of those points, in pixels."""
    legend: bool = True
    """Whether the legend names it."""


class Animation(_Chart):
    """Curves that change with `frame`, beside lines that share its clock. Rows with a null frame stand still."""

    shape: Literal["animation"] = "animation"
    """What a run folder stores to tell the kinds of panel apart."""
    y: str
    """The column that runs up."""
    frame: str = "step"
    """The column that says when a row is shown."""
    by: str = "curve"
    """The column that names each row's curve."""
    strokes: dict[str, Stroke]
    """By curve, in drawing order."""
    beside: tuple[Lines, ...] = ()
    """Small charts over time, on which a cursor marks the current frame."""
    square: bool = False
    """Whether both axes have the same scale, as on a map."""


class Table(_Titled):
    """A small table, shown as it stands."""

    shape: Literal["table"] = "table"
    """What a run folder stores to tell the kinds of panel apart."""
    table: str
    """The name of the result's table."""
    units: dict[str, str] = Field(default_factory=dict)
    """By column. One that is named after a metric has that metric's unit already."""


class Text(_Titled):
    """A finding or a warning in words, given as `note`; `code` is shown verbatim."""

    shape: Literal["text"] = "text"
    """What a run folder stores to tell the kinds of panel apart."""
    code: str = ""
    """Text in a fixed-width font, under the note."""


class Figure(_Titled):
    """Plotly traces and layout, for a picture that no other panel draws. Its strings are shown as text."""

    shape: Literal["figure"] = "figure"
    """What a run folder stores to tell the kinds of panel apart."""
    traces: tuple[dict[str, Any], ...]
    """As Plotly's dicts."""
    layout: dict[str, Any] = Field(default_factory=dict)
    """The same."""


Panel = Annotated[Lines | Bars | HeatMap | Animation | Table | Text | Figure, Field(discriminator="shape")]
