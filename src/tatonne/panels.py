"""The parts from which a report is made, for worlds and notebooks that draw their own.

A panel names a table of the Result and its columns. Add it with `Result.with_panels`, after a run or in a world's
`present`.

Example:
    >>> import polars as pl
    >>> from tatonne import Result
    >>> from tatonne.panels import Lines
    >>> result = Result({"metrics": pl.DataFrame({"price": [21.0]})}).with_panels(
    ...     Lines(title="Price", table="daily", x="day", y={"price": "price"}, x_label="day", y_label="dollars"),
    ...     daily=pl.DataFrame({"day": [1, 2], "price": [20.0, 22.0]}),
    ... )
    >>> list(result.figures())
    ['Price']
"""

import json
from typing import TYPE_CHECKING

from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Metric, Stroke, Table, Text

if TYPE_CHECKING:
    import plotly.graph_objects as go

__all__ = ["Animation", "Bars", "Figure", "HeatMap", "Lines", "Metric", "Stroke", "Table", "Text", "from_plotly"]


def from_plotly(figure: "go.Figure", title: str | None = None, *, note: str = "", wide: bool = False) -> Figure:
    """Any Plotly figure as a panel, which is saved with the run and drawn in its report.

    Args:
        figure: From `plotly.graph_objects` or `plotly.express`. Its theme, size, frames and hover templates are left
            behind, and its strings are shown as text.
        title: By default, the figure's own.
        note: A sentence or two under the title.
        wide: Whether it takes the whole width of the page.

    Returns:
        The panel, for `Result.with_panels`.

    Example:
        >>> import plotly.graph_objects as go
        >>> from tatonne.panels import from_plotly
        >>> from_plotly(go.Figure(go.Histogram(x=[0.9, 0.95, 0.97])), "Take by seed").title
        'Take by seed'
    """
    from plotly.io.json import to_json_plotly

    # Trace by trace, because a whole figure would hold its arrays in base64.
    layout, *traces = json.loads(to_json_plotly([part.to_plotly_json() for part in (figure.layout, *figure.data)]))
    own_title = layout.get("title", {}).get("text", "")
    return Figure(
        title=title or own_title or "Figure",
        note=note,
        wide=wide,
        traces=tuple({key: value for key, value in trace.items() if key != "hovertemplate"} for trace in traces),
        layout={key: value for key, value in layout.items() if key not in ("template", "title", "width", "margin")},
    )
