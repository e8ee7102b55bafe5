"""The parts from which a report is made, for worlds and notebooks that draw their own.

A panel names a table of the Result and its columns. Add it with `Result.with_panels`, after a run or in a world's
`present`.

Example:
    >>> result = result.with_panels(
    ...     Lines(title="Price", table="series", x="step", y={"price": "price"}, x_label="day", y_label="dollars")
    ... )
"""

import json
from typing import Any

from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Metric, Stroke, Table, Text

__all__ = ["Animation", "Bars", "Figure", "HeatMap", "Lines", "Metric", "Stroke", "Table", "Text", "from_plotly"]


def from_plotly(figure: Any, title: str | None = None, *, note: str = "", wide: bool = False) -> Figure:
    """Any Plotly figure as a panel, which is saved with the run and drawn in its report.

    Args:
        figure: From `plotly.graph_objects` or `plotly.express`. Its theme, size, frames and hover templates are left
            behind, and its strings are shown as text.
        title: By default, the figure's own.

    Example:
        >>> result.with_panels(from_plotly(go.Figure(go.Histogram(x=result.samples("take"))), "Take by seed"))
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
