"use strict";
// Text from the project only ever goes into text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PLOT = { left: 66, right: 694, top: 18, bottom: 198 };
const chosen = { section: null, point: 0, buffer: null };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

function formatBytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

const withoutFolders = (text) => text.replace(/\S*\//, "");

const totalAt = (section, point) =>
  Object.values(section.roles).reduce((sum, sizes) => sum + sizes[point], 0);

function markCurrent(container, node) {
  container.querySelector("[aria-current]")?.removeAttribute("aria-current");
  node.setAttribute("aria-current", "true");
}

function drawChart() {
  const { section, point, buffer } = chosen;
  const count = section.steps.length;
  const highest = Math.max(totalAt(section, section.peak), section.compiled ?? 0, 1);
  const x = (index) => PLOT.left + ((PLOT.right - PLOT.left) * index) / count;
  const y = (bytes) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * bytes) / highest;
  const across = (kind, bytes) =>
    svg("line", { class: kind, x1: PLOT.left, x2: PLOT.right, y1: y(bytes), y2: y(bytes) });
  const outline = (sizes) => sizes.flatMap((size, i) => [`${x(i)},${y(size)}`, `${x(i + 1)},${y(size)}`]);
  const shapes = [];

  const tick = 2 ** Math.max(0, Math.ceil(Math.log2(highest / 5)));
  for (let bytes = 0; bytes <= highest; bytes += tick) {
    const label = { x: PLOT.left - 6, y: y(bytes) + 4, "text-anchor": "end" };
    shapes.push(across("grid", bytes), svg("text", label, formatBytes(bytes)));
  }
  let below = section.steps.map(() => 0);
  let floorOfBuffer = 0;
  for (const [role, sizes] of Object.entries(section.roles)) {
    const above = below.map((size, i) => size + sizes[i]);
    const points = [...outline(above), ...outline(below).reverse()].join(" ");
    shapes.push(svg("polygon", { class: `area ${role}`, points }));
    if (role === buffer?.role) floorOfBuffer = below[point];
    below = above;
  }
  if (section.compiled) {
    const label = { x: PLOT.right, y: y(section.compiled) - 5, "text-anchor": "end" };
    const text = `${formatBytes(section.compiled)} in all`;
    shapes.push(across("compiled", section.compiled), svg("text", label, text));
  }
  if (buffer) {
    const first = section.steps.findIndex((step) => step >= buffer.first);
    const last = section.steps.findLastIndex((step) => step <= buffer.last);
    const top = y(floorOfBuffer + buffer.bytes);
    const size = { width: x(last + 1) - x(first), height: Math.max(1, y(floorOfBuffer) - top) };
    shapes.push(svg("rect", { class: "span", x: x(first), y: top, ...size }));
  }
  const middle = x(point + 0.5);
  shapes.push(
    svg("line", { class: "cursor", x1: middle, x2: middle, y1: PLOT.top, y2: PLOT.bottom + 4 }),
    svg("text", { x: PLOT.left, y: PLOT.bottom + 17 }, "start"),
    svg("text", { x: PLOT.right, y: PLOT.bottom + 17, "text-anchor": "end" }, "end"),
  );
  byId("chart").replaceChildren(...shapes);
  fill(byId("chart"), { "aria-valuemin": 1, "aria-valuemax": count, "aria-valuenow": point + 1 }, []);
}

function sourceLine(place, text, number) {
  const line = html("div", {}, html("span", { class: "number" }, String(number)));
  if (number < place.line || number > place.end_line) return fill(line, {}, [text]);
  const characters = [...text];
  const start = number === place.line ? place.column - 1 : 0;
  const end = number === place.end_line ? place.end_column - 1 : characters.length;
  const piece = (from, to) => characters.slice(from, to).join("");
  return fill(line, {}, [piece(0, start), html("mark", {}, piece(start, end)), piece(end)]);
}

// A buffer has a span on the chart. A line has only a place.
function choose(item) {
  chosen.buffer = item?.role ? item : null;
  const place = data.places[item?.place];
  byId("place").textContent = place?.label ?? "No source";
  const lines = place?.lines.map((text, i) => sourceLine(place, text, place.first + i)) ?? [];
  byId("source").replaceChildren(...lines);
  drawChart();
}

function row(item, ...cells) {
  const all = [formatBytes(item.bytes), ...cells].map((cell) => html("td", {}, cell));
  const node = html("tr", { tabindex: 0 }, ...all);
  node.onclick = node.onfocus = () => {
    markCurrent(byId("main"), node);
    choose(item);
  };
  return node;
}

const key = (role, name = role) => html("span", { class: `key ${role}` }, name);
const label = (item) => withoutFolders(data.places[item.place]?.label ?? "");
const bufferRow = (buffer) => row(buffer, buffer.type, key(buffer.role), label(buffer), buffer.name);
const paragraphs = (texts) => texts.map((text) => html("p", {}, text));

function share(group) {
  const node = html("span", { class: group.role, title: group.name });
  node.style.flexGrow = group.bytes;
  return node;
}

function choosePoint(wanted) {
  const { section } = chosen;
  const point = (chosen.point = Math.max(0, Math.min(section.steps.length - 1, wanted)));
  const step = section.steps[point];
  const where = point === section.peak ? "the peak" : `step ${step + 1}`;
  const total = formatBytes(totalAt(section, point));
  byId("step").textContent = `Largest buffers at ${where} (${section.operations[point]}), of ${total}`;
  const rows = section.buffers.filter((b) => b.first <= step && step <= b.last).map(bufferRow);
  byId("buffers").replaceChildren(...rows);
  if (rows.length) rows[0].click();
  else choose(null);
}

function chooseSection(file, section) {
  byId("verdict").textContent = `${file.path}: ${file.headline}`;
  byId("verdict").parentNode.dataset.fits = file.fits;
  byId("reasons").replaceChildren(...paragraphs(file.notes));
  chosen.section = section;
  byId("main").hidden = false;
  for (const id of ["title", "total", "basis", "traffic"]) byId(id).textContent = section[id];
  const part = ([name, size]) => html("div", {}, html("dt", {}, name), html("dd", {}, size));
  byId("parts").replaceChildren(...section.parts.map(part));
  byId("notes").replaceChildren(...paragraphs(section.notes));
  const total = (group) => part([key(group.role, group.name), formatBytes(group.bytes)]);
  byId("groups").replaceChildren(...section.groups.map(total));
  byId("shares").replaceChildren(...section.groups.map(share));
  byId("lines").replaceChildren(...section.lines.map((line) => row(line, label(line), line.code)));
  byId("moved").hidden = !section.collectives.length;
  byId("collectives").replaceChildren(...section.collectives.map((one) => row(one, ...one.cells, label(one))));
  byId("legend").replaceChildren(...Object.keys(section.roles).map((role) => key(role)));
  choosePoint(section.peak);
}

byId("chart").onclick = (event) => {
  const chart = byId("chart");
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
  choosePoint(Math.floor(((x - PLOT.left) / (PLOT.right - PLOT.left)) * chosen.section.steps.length));
};
byId("chart").onkeydown = (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move) choosePoint(chosen.point + move);
};

const navigation = byId("sections");
for (const file of data.files) {
  navigation.append(html("h3", {}, file.path), ...paragraphs([file.headline]));
  if (!file.sections.length) navigation.append(...paragraphs(file.notes));
  for (const section of file.sections) {
    const button = html("button", {}, html("strong", {}, section.total), withoutFolders(section.title));
    button.onclick = () => {
      markCurrent(navigation, button);
      chooseSection(file, section);
    };
    navigation.append(button);
  }
}
navigation.querySelector("button")?.click();
