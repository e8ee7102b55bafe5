// Legends are HTML, so they wrap like any text and take no room from the chart.
const GLYPHS = { square: "■", diamond: "◆", star: "★", hexagon: "⬢", triangle: "▲" };
const DASHES = { dash: "dashed", dot: "dotted" };

function swatch({ type, mode = "lines", line = {}, marker = {}, fillcolor }) {
  const mark = document.createElement("i");
  if (type === "bar" || !mode.includes("lines")) {
    mark.textContent = GLYPHS[type === "bar" ? "square" : String(marker.symbol).split("-")[0]] ?? "●";
    mark.style.color = marker.color;
  } else if (line.width === 0) Object.assign(mark.style, { height: "10px", background: fillcolor });
  else mark.style.borderTop = `3px ${DASHES[line.dash] ?? "solid"} ${line.color}`;
  return mark;
}

// Hides a curve or brings it back, with the others of its group: in its own chart, and in those linked to it.
function setVisible(chart, trace, visible) {
  for (const linked of chart.closest(".player")?.querySelectorAll(".chart") ?? [chart]) {
    const { traces } = figures[linked.dataset.figure];
    const group = traces.filter((other) => other === trace || other.legendgroup === (trace.legendgroup ?? NaN));
    for (const other of group) other.visible = visible;
    const isDrawn = Boolean(linked.data);
    if (isDrawn && group.length) Plotly.restyle(linked, { visible }, group.map((other) => traces.indexOf(other)));
  }
}

function addLegend(chart, { traces, layout }) {
  const named = traces.filter((trace) => trace.name && trace.showlegend !== false);
  if (!(layout.showlegend ?? named.length > 1)) return;
  const legend = Object.assign(document.createElement("div"), { className: "legend" });
  for (const trace of named) {
    const button = legend.appendChild(Object.assign(document.createElement("button"), { ariaPressed: "true" }));
    button.append(swatch(trace), Object.assign(document.createElement("span"), { textContent: trace.name }));
    button.addEventListener("click", () => {
      const visible = trace.visible === false;
      setVisible(chart, trace, visible);
      for (const [index, other] of named.entries()) legend.children[index].ariaPressed = other.visible !== false;
    });
  }
  chart.parentElement.before(legend);
}
