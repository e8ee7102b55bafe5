// Wires up an animation's controls. Returns what shows its current frame.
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
    Plotly.restyle(stage, literal({ x: curves.map((curve) => curve.x), y: curves.map((curve) => curve.y) }), moving);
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
  return show;
}
