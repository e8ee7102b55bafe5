// Fitting words to a chart, and keeping them words.
const FONT = "system-ui, sans-serif";
const LINE = 15;
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, size = 11) {
  ruler.font = `${size}px ${FONT}`;
  return Math.max(...text.split("\n").map((line) => ruler.measureText(line).width));
}

// Words, and the parts of names such as "shared-goal/nash". A number such as 2e-06 is one piece.
const piecesOf = (text) => text.split(/(?<=[\s/_])|(?<=-)(?!\d)/);

// The text in at most `most` lines. What does not fit is cut from the middle, since names often differ at the end.
function wrap(text, width, most, size = 11) {
  const fits = (line) => widthOf(line.trimEnd(), size) <= width;
  const lines = [""];
  for (const piece of piecesOf(text.slice(0, 2000).replace(/\s+/g, " "))) {
    for (const part of fits(piece) ? [piece] : piece) {
      if (lines.at(-1) && !fits(lines.at(-1) + part)) lines.push("");
      lines[lines.length - 1] += part;
    }
  }
  if (lines.length > most) {
    const rest = [...lines.splice(most - 1).join("")];
    const cut = (kept) => `${rest.slice(0, kept).join("")}…${rest.slice(rest.length - kept).join("")}`;
    let kept = 0;
    while (2 * kept < rest.length && fits(cut(kept + 1))) kept++;
    lines.push(cut(kept));
  }
  return lines.map((line) => line.trimEnd()).join("\n");
}

const linesIn = (texts) => Math.max(1, ...texts.map((text) => text.split("\n").length));

// Plotly reads tags and entities in every string, so all that it is given passes through here.
function literal(value) {
  if (typeof value === "string") {
    return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");
  }
  if (Array.isArray(value)) return value.map(literal);
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, literal(item)]));
  }
  return value;
}
