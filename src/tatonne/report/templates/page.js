const figures = JSON.parse(document.getElementById("figures").textContent);
const title = { font: { size: TITLE }, standoff: 8 };
const axis = { automargin: true, gridcolor: "#edf0f3", zerolinecolor: "#dfe3e8", ticks: "outside", ticklen: 4, tickcolor: "#dfe3e8", title };
const template = {
  data: { heatmap: [{ colorbar: { title: { font: title.font } } }] },
  layout: {
    font: { family: FONT, size: 11, color: "#1d232b" },
    paper_bgcolor: "#fff0",
    plot_bgcolor: "#fff0",
    margin: { l: 50, r: 20, t: 10, b: 40 },
    hoverlabel: { namelength: -1, font: { family: FONT, size: 11 } },
    xaxis: { ...axis, autotickangles: [0, -60] },
    yaxis: axis,
  },
};
// Under a finger, a swipe must scroll the page, and not zoom the chart.
const dragmode = matchMedia("(any-pointer: coarse)").matches ? false : "zoom";
const charts = [...document.querySelectorAll(".chart")];
const players = new Map();

function draw(chart) {
  const isSmall = chart.closest(".beside")?.childElementCount > 2;
  const height = isSmall ? 180 : chart.closest(".player") ? Math.min(480, innerWidth) : 280;
  const { traces, layout } = literal(fitted(figures[chart.dataset.figure], chart.parentElement.clientWidth, height));
  chart.style.height = `${layout.height}px`;
  return Plotly.react(chart, traces, { ...layout, template, dragmode }, { displayModeBar: false, showTips: false });
}

// From the top, a chart at a time, so that a long report can be read while it is drawn.
async function drawAll() {
  const width = innerWidth;
  if (document.body.dataset.drawn === String(width)) return;
  delete document.body.dataset.drawn;
  for (const chart of charts) {
    await draw(chart);
    const player = chart.closest(".player");
    if (player && chart === [...player.querySelectorAll(".chart")].at(-1)) {
      if (!players.has(player)) players.set(player, animate(player));
      players.get(player)();
    }
    await new Promise((resume) => setTimeout(resume));
    if (innerWidth !== width) return;
  }
  document.body.dataset.drawn = width;
}

// Charts beside an animation share its legend.
for (const chart of charts) if (!chart.closest(".beside")) addLegend(chart, figures[chart.dataset.figure]);
let drawing = drawAll();
addEventListener("resize", () => (drawing = drawing.then(drawAll)));
