// A figure laid out for the room that it has: names wrap or slant, and the chart grows to hold them.
const TITLE = 12;
const COLOUR_BAR = 90;

// The names along an axis, or null if it has numbers.
function namesOn(letter, { traces, layout }) {
  const axis = layout[`${letter}axis`];
  if (axis.visible === false) return null;
  if (axis.ticktext) return axis.ticktext;
  if (axis.type !== "category") return null;
  axis.tickvals = [...new Set(traces.flatMap((trace) => trace[letter] ?? []))];
  return axis.tickvals.map(String);
}

function fitted(original, width, height) {
  const figure = structuredClone({ traces: original.traces, layout: { xaxis: {}, yaxis: {}, ...original.layout } });
  const { traces, layout } = figure;
  const { xaxis, yaxis } = layout;
  const [across, down] = [namesOn("x", figure), namesOn("y", figure)];
  const map = traces.find((trace) => trace.colorbar);
  let [side, below] = [70 + (layout.margin?.r ?? 0), 50];
  height = layout.height ?? height;

  if (down) {
    yaxis.ticktext = down.map((name) => wrap(name, Math.min(0.3 * width, 260), 3));
    side += Math.max(...yaxis.ticktext.map((name) => widthOf(name))) - 30;
    height = Math.max(height, below + 10 + down.length * (8 + LINE * linesIn(yaxis.ticktext)));
  }
  const marks = traces.filter((trace) => trace.mode?.includes("text") && Array.isArray(trace.text));
  const places = new Set(marks.flatMap((trace) => trace.x)).size;
  const cell = map?.texttemplate && map.text ? 6 + Math.max(...map.text.flat().map((text) => widthOf(String(text)))) : 0;
  const columns = across?.length ?? (cell && new Set(map.x).size);
  // Where each cell shows its value, the colour bar is the first thing to go.
  const hasBar = map && (!cell || side + COLOUR_BAR + columns * cell <= width);
  if (hasBar) side += COLOUR_BAR;
  // What cannot be squeezed further scrolls within its card.
  width = Math.max(width, Math.ceil(side + Math.max(columns * Math.max(20, cell), 70 * places)));
  for (const trace of marks) trace.text = trace.text.map((text) => wrap(String(text), (0.8 * (width - side)) / places, 2));

  if (across) {
    const room = (width - side) / across.length - 6;
    const upright = across.map((name) => wrap(name, room, 4));
    const isWhole = room > 80 || across.flatMap(piecesOf).every((piece) => widthOf(piece.trim()) <= room);
    xaxis.tickangle = isWhole && (room > 80 || linesIn(upright) < 4) ? 0 : -60;
    xaxis.ticktext = xaxis.tickangle ? across.map((name) => wrap(name, 170, 1)) : upright;
    const depth = xaxis.tickangle ? Math.max(...xaxis.ticktext.map((name) => widthOf(name))) : LINE * linesIn(upright);
    [height, below] = [height + depth - LINE, below + depth - LINE];
  } else xaxis.nticks ??= Math.min(10, Math.max(3, Math.round((width - side) / 60)));

  const titles = [[xaxis.title, width - side - 10], [yaxis.title, height - below - 10], [map?.colorbar.title, height - below - 30]];
  for (const [title, room] of titles) if (title?.text) title.text = wrap(title.text, room, 2, TITLE);
  if (map && !hasBar && xaxis.title && map.colorbar.title) {
    map.showscale = false;
    xaxis.title.text += `\n${wrap(`in each cell: ${map.colorbar.title.text}`, width - side - 10, 2, TITLE)}`;
    height += 2 * LINE;
  }
  for (const trace of traces) {
    if (trace.name) trace.name = wrap(trace.name, 0.35 * width, 4);
    if (Array.isArray(trace.hovertext)) trace.hovertext = trace.hovertext.map((text) => wrap(String(text), 0.4 * width, 8));
  }
  return { traces, layout: { ...layout, width, height, showlegend: false } };
}
