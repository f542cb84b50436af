// Which service calls which, from left to right, with the suspects and the changed calls marked.

import { h, svg } from "../dom.js";
import { counted, duration, number } from "../format.js";

const MAX_EDGES = 150; // Those that changed or fail come first.
const FEW_SERVICES = 8;
const [NODE_HEIGHT, ROW, GAP, BEND, MARGIN] = [22, 30, 44, 30, 12];
const [CHARACTER_WIDTH, MAX_CHARACTERS] = [6.4, 30];

export function serviceMap(all, suspects, onChoose) {
  const edges = all.slice(0, MAX_EDGES);
  const { nodes, columns, width, height, pattern } = layOut(edges);
  const paths = edges.map((edge) =>
    edgePath(edge, route(nodes.get(edge.caller), nodes.get(edge.callee), columns)),
  );

  function light(name) {
    drawing.classList.toggle("lit", name !== null);
    edges.forEach((e, at) =>
      paths[at].classList.toggle("near", [e.caller, e.callee].includes(name)),
    );
  }
  function box({ name, label, x, y, width }) {
    const rank = suspects.indexOf(name);
    return svg(
      `g.service${rank < 0 ? "" : rank ? ".suspected" : ".likeliest"}`,
      {
        role: "button",
        tabindex: 0,
        transform: `translate(${x} ${y})`,
        onclick: () => onChoose(name),
        onkeydown: ({ key }) => key === "Enter" && onChoose(name),
        onpointerenter: () => light(name),
        onpointerleave: () => light(null),
      },
      svg("title", `${name}: list its traces`),
      svg("rect", { y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 6 }),
      svg("text", { x: width / 2 }, label || "(no name)"),
    );
  }
  const size = { maxWidth: `${width}px`, minWidth: `${width * 0.7}px` };
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, style: size, role: "group", "aria-label": "Service map" },
    paths.toReversed(),
    [...nodes.values()].map(box),
  );
  const scroller = h(".drawing", drawing);
  requestAnimationFrame(() => {
    const centre = (nodes.get(suspects[0])?.x ?? 0) / width; // A narrow screen opens on the suspect.
    scroller.scrollLeft = centre * scroller.scrollWidth - scroller.clientWidth / 2;
  });
  const key = (style, label) => h("span", h(`i.dash${style}`), label);
  return h(
    ".card",
    scroller,
    h(
      ".legend",
      h("span", "Callers are on the left"),
      pattern && h("span", `All are named ${pattern}`),
      edges.some((edge) => edge.has_changed) && key(".changed", "changed"),
      edges.some((edge) => edge.traffic?.errors) && key(".failing", "has failures"),
      edges.some((edge) => !edge.traffic) && key(".gone", "only in the baseline"),
      all.length > MAX_EDGES && h("span", `${MAX_EDGES} of ${number(all.length)} links are drawn`),
    ),
  );
}

/** Each service goes one column right of its furthest caller, and near its callers' height. */
function layOut(edges) {
  const names = [...new Set(edges.flatMap((edge) => [edge.caller, edge.callee]))].sort();
  const [prefix, suffix] = [/^[^-_.]+[-_.]/, /[-_.][^-_.]+$/].map((end) => sharedEnd(names, end));
  function labelOf(name) {
    const own = name.slice(prefix.length, name.length - suffix.length) || name;
    return own.length > MAX_CHARACTERS ? `${own.slice(0, MAX_CHARACTERS - 1)}…` : own;
  }
  const nodes = new Map(names.map((name) => [name, { name, label: labelOf(name), callers: [] }]));
  for (const { caller, callee } of edges) nodes.get(callee).callers.push(nodes.get(caller));
  function columnOf(node) {
    if (node.column === undefined) {
      node.column = -1; // A cycle of calls ends here.
      node.column = 1 + Math.max(-1, ...node.callers.map(columnOf));
    }
    return node.column;
  }
  const columns = [];
  for (const node of nodes.values()) (columns[columnOf(node)] ??= []).push(node);
  const height = Math.max(...columns.map((column) => column.length)) * ROW + MARGIN;
  let x = MARGIN;
  for (const column of columns) {
    const pull = ({ callers }) => callers.reduce((sum, { y = 0 }) => sum + y / callers.length, 0);
    const characters = Math.max(9, ...column.map((node) => node.label.length));
    const width = Math.min(characters, MAX_CHARACTERS) * CHARACTER_WIDTH + 16;
    column
      .sort((a, b) => pull(a) - pull(b))
      .forEach((node, at) =>
        Object.assign(node, { x, width, y: (height * (at + 0.5)) / column.length }),
      );
    x += width + GAP;
  }
  const pattern = (prefix || suffix) && `${prefix}…${suffix}`;
  return { nodes, columns, width: x - GAP + MARGIN, height, pattern };
}

/** In a large map, a first or last word that every name has only takes room. */
function sharedEnd(names, end) {
  const ends = new Set(names.map((name) => name.match(end)?.[0] ?? ""));
  return names.length > FEW_SERVICES && ends.size === 1 ? [...ends][0] : "";
}

/** It passes between the services on its way. Behind one, it would look like that one's call. */
function route(from, to, columns) {
  let [x, y] = [from.x + from.width, from.y];
  let d = `M${x} ${y}`;
  const curveTo = (endX, endY) => `C${x + BEND} ${y} ${endX - BEND} ${endY} ${endX} ${endY}`;
  for (const column of columns.slice(from.column + 1, to.column)) {
    const wanted = y + (to.y - y) / (to.column - column[0].column + 1);
    const blocking = column.find((node) => Math.abs(node.y - wanted) < ROW / 2);
    const lane = blocking ? blocking.y + (wanted < blocking.y ? -ROW : ROW) / 2 : wanted;
    const { x: left, width } = column[0];
    d += `${curveTo(left, lane)}H${left + width}`;
    [x, y] = [left + width, lane];
  }
  return d + curveTo(to.x, to.y);
}

function edgePath({ caller, callee, traffic, baseline, has_changed }, d) {
  const styles = [has_changed && ".changed", traffic?.errors && ".failing", !traffic && ".gone"];
  const before = baseline ? `\nBaseline: ${figures(baseline)}` : "";
  return svg(
    `path.edge${styles.filter(Boolean).join("")}`,
    { d },
    svg("title", `${caller} → ${callee}\n${traffic ? figures(traffic) : "No calls"}${before}`),
  );
}

const figures = ({ calls, errors, median_ns }) =>
  `${counted(calls, "call")}, ${number(errors)} failed, median ${duration(median_ns)}`;
