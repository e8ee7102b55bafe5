// What a reader would hold against a drawn report, found from its DOM.
() => {
  const faults = [];
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const shown = (selector, root) => all(selector, root).filter((each) => each.textContent.trim() && each.getBoundingClientRect().width);
  const quote = (element) => JSON.stringify(element.textContent.trim().slice(0, 40));

  // Corners on the page, drawn in a little: a box is taller than its letters. Slanted labels keep their slant.
  function corners(element) {
    const isSvg = element instanceof SVGElement;
    const { x, y, width, height } = isSvg ? element.getBBox() : element.getBoundingClientRect();
    const points = [[x + 0.5, y + 1.5], [x + width - 0.5, y + 1.5], [x + width - 0.5, y + height - 1.5], [x + 0.5, y + height - 1.5]];
    return points.map((point) => new DOMPoint(...point).matrixTransform(isSvg ? element.getScreenCTM() : undefined));
  }

  function overlap(a, b) {
    return [a, b].every((box) => [0, 1].every((side) => {
      const along = ({ x, y }) => x * (box[side + 1].x - box[side].x) + y * (box[side + 1].y - box[side].y);
      const [first, second] = [a.map(along), b.map(along)];
      return Math.min(...first) < Math.max(...second) && Math.min(...second) < Math.max(...first);
    }));
  }

  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (all("img, iframe, svg a, a[href*=':'], body > script ~ :not(script, svg, div)").length) faults.push("text became markup");
  if (all(".chart tspan[style*='font-weight']").length) faults.push("text became markup in a chart");
  const top = Math.min(...all(".card").map((card) => card.getBoundingClientRect().top));
  for (const verdict of all(".verdict")) {
    if (verdict.getBoundingClientRect().bottom > top) faults.push(`verdict ${quote(verdict)} does not come first`);
  }

  for (const card of all(".card")) {
    const fault = (words) => faults.push(`${quote(card.querySelector("h3") ?? card)}: ${words}`);
    const labels = shown("h3, .note, .legend, .controls > *, pre, .chart text", card).map((label) => [label, corners(label)]);
    labels.forEach(([label, box], index) => {
      const { left, right, top, bottom } = (label.closest("svg") ?? card).getBoundingClientRect();
      const isInside = box.every(({ x, y }) => left <= x && x <= right && top <= y && y <= bottom);
      if (!isInside) fault(`${quote(label)} is cut off`);
      for (const [other, its] of labels.slice(0, index)) if (overlap(box, its)) fault(`${quote(label)} overlaps ${quote(other)}`);
    });

    for (const chart of all(".chart", card)) {
      if (!chart.querySelector(".js-line, .point, .hm image")) fault("nothing is drawn");
      const plot = chart.querySelector(".nsewdrag")?.getBoundingClientRect();
      if (plot && Math.min(plot.width, plot.height) < 80) fault("its labels leave no room for the plot");
      for (const [name, ticks, title] of [["x axis", ".xtick", ".xtitle"], ["y axis", ".ytick", ".ytitle"], ["colour bar", ".cbaxis text", ".cbtitle text"]]) {
        if (shown(ticks, chart).length && !shown(title, chart).length) fault(`the ${name} has no title`);
      }
      for (const letter of ["x", "y"].filter((letter) => chart.layout[`${letter}axis`].type === "log")) {
        // Plotly's own way to label 2e−6 on a log axis is "2".
        for (const tick of shown(`.${letter}tick text`, chart)) {
          const [, digits, suffix] = tick.textContent.replaceAll("−", "-").replaceAll(",", "").match(/^([-+\d.e]*)(.?)/);
          const value = digits * ({ "%": 0.01, k: 1e3, M: 1e6, B: 1e9, T: 1e12 }[suffix] ?? 1);
          if (!(Math.abs(Math.log10(value) - tick.__data__.x) < 0.01)) fault(`the tick ${quote(tick)} is not its value`);
        }
      }
    }
  }
  return [...new Set(faults)];
}
