// Heat maps: a canvas with one pixel a cell, which the style enlarges.
//
// A grid is {name, rows, columns, value(row, column), describe(row, column)}. Values run from -1 to 1, and
// null is an empty cell.

// The colours of -1, -0.5, 0, 0.5 and 1, each [red, green, blue], as the style has them in this scheme.
function heatStops() {
  const style = getComputedStyle(document.documentElement);
  const channels = (name) =>
    style
      .getPropertyValue(`--heat-${name}`)
      .match(/\w\w/g)
      .map((h) => parseInt(h, 16));
  return ["lowest", "low", "zero", "high", "highest"].map(channels);
}

function paint(grid, stops) {
  const canvas = html("canvas", {
    width: grid.columns,
    height: grid.rows,
    role: "img",
    "aria-label": grid.name,
  });
  const image = new ImageData(grid.columns, grid.rows);
  for (let cell = 0; cell < grid.rows * grid.columns; cell++) {
    const value = grid.value(Math.floor(cell / grid.columns), cell % grid.columns);
    if (value == null) continue;
    const place = 2 * (Math.min(Math.max(value, -1), 1) + 1);
    const stop = Math.min(Math.floor(place), 3);
    for (let c = 0; c < 3; c++)
      image.data[4 * cell + c] = stops[stop][c] + (place - stop) * (stops[stop + 1][c] - stops[stop][c]);
    image.data[4 * cell + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// `mark(row, column)` is told which cell the pointer is on, or -1 and -1.
function heatCanvas(grid, stops, mark = () => {}) {
  const canvas = paint(grid, stops);
  const describe = (x, y) => {
    const [row, column] = [Math.floor(y * grid.rows), Math.floor(x * grid.columns)];
    const empty = grid.value(row, column) == null;
    mark(...(empty ? [-1, -1] : [row, column]));
    return empty ? null : grid.describe(row, column);
  };
  onHover(canvas, describe, () => mark(-1, -1));
  return canvas;
}

// A grid with axes. Each of `down` and `across` is {title, labels, cell}: an element or null for each row or
// column, and their size in pixels. The labels stay in view while a large map scrolls.
function heatMap(grid, down, across) {
  const slots = (axis) => axis.labels.map((label) => html("div", {}, label));
  const [rowSlots, columnSlots] = [slots(down), slots(across)];
  const cursor = html("div", { class: "cell-cursor", hidden: "" });
  const mark = (row, column) => {
    rowSlots.forEach((slot, i) => slot.classList.toggle("marked", i === row));
    columnSlots.forEach((slot, i) => slot.classList.toggle("marked", i === column));
    cursor.hidden = row < 0;
    cursor.style.translate = `${column * across.cell}px ${row * down.cell}px`;
  };
  const canvas = heatCanvas(grid, heatStops(), mark);
  Object.assign(canvas.style, {
    width: `${grid.columns * across.cell}px`,
    height: `${grid.rows * down.cell}px`,
  });
  const map = html(
    "div",
    { class: "map scroll tall", style: `--row: ${down.cell}px; --cell: ${across.cell}px` },
    html("div", { class: "down" }, rowSlots),
    html("div", { class: "cells" }, canvas, cursor),
    html("div", { class: "corner" }),
    html("div", { class: "across" }, columnSlots),
  );
  const title = (kind, axis) => html("div", { class: `title ${kind}` }, axis.title);
  return html("div", { class: "heat" }, title("upright", down), map, title("level", across));
}

// An axis of `count` cells in at most `room` pixels, where cell i stands for i * stride.
function numberAxis(title, count, stride, room) {
  const cell = Math.max(2, Math.min(24, Math.floor(room / count)));
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(32 / cell)));
  const label = (_, i) => (i % every ? null : html("span", { class: "number" }, String(i * stride)));
  return { title, cell, labels: Array.from({ length: count }, label) };
}

const colorScale = (kind, low, high) =>
  html("span", { class: "scale" }, low, html("span", { class: `ramp ${kind}` }), high);
