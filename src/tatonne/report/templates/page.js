const figures = JSON.parse(document.getElementById("figures").textContent);
const axis = { automargin: true, gridcolor: "#edf0f3", zerolinecolor: "#dfe3e8", exponentformat: "e", title: { standoff: 6 } };
const template = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 11, color: "#1d232b" },
    margin: { l: 50, r: 12, t: 10, b: 36 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0 },
    xaxis: axis,
    yaxis: axis,
  },
};

function draw(element) {
  const { traces, layout } = figures[element.dataset.figure];
  if (layout.height) element.style.height = `${layout.height}px`;
  // Charts beside an animation share its legend.
  const legend = element.closest(".beside") ? { showlegend: false } : {};
  return Plotly.newPlot(element, traces, { ...layout, ...legend, template }, { responsive: true, displayModeBar: false });
}

function animate(player) {
  const stage = player.querySelector(".stage .chart");
  const { times, moving, frames } = figures[stage.dataset.figure];
  const [button, slider, clock] = ["button", "input", "output"].map((tag) => player.querySelector(tag));
  const cursors = [...player.querySelectorAll(".beside .chart")].map((chart) => {
    const cursor = chart.appendChild(document.createElement("div"));
    cursor.className = "cursor";
    chart.on("plotly_relayout", placeCursors);
    return [chart, cursor];
  });
  let timer = null;

  function placeCursors() {
    for (const [chart, cursor] of cursors) {
      const plot = chart.querySelector(".nsewdrag").getBBox();
      const [first, last] = chart.layout.xaxis.range;
      const along = Math.min(1, Math.max(0, (times[slider.value] - first) / (last - first)));
      Object.assign(cursor.style, { left: `${plot.x + along * plot.width}px`, top: `${plot.y}px`, height: `${plot.height}px` });
    }
  }

  function show() {
    const curves = frames[slider.value];
    clock.value = times[slider.value];
    Plotly.restyle(stage, { x: curves.map((curve) => curve.x), y: curves.map((curve) => curve.y) }, moving);
    placeCursors();
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }

  function play() {
    if (slider.value === slider.max) slider.value = 0;
    button.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.value === slider.max) pause();
    }, 90);
  }

  slider.max = times.length - 1;
  slider.value = slider.max;
  slider.addEventListener("input", () => (pause(), show()));
  button.addEventListener("click", () => (timer ? pause() : play()));
  show();
}

Promise.all([...document.querySelectorAll(".chart")].map(draw)).then(() => {
  document.querySelectorAll(".player").forEach(animate);
  document.body.dataset.drawn = "true";
});
