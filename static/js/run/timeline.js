// The timeline. It is a canvas, so 5,000 turns cost the page no more elements than 50.

import { inspect } from "./judging.js";
import { inOrder } from "./keyboard.js";
import { colour, lanes, legend, pen, write } from "./lanes.js";
import * as scale from "./scale.js";
import { getHtml } from "./server.js";
import { announce, goTo, on, state } from "./state.js";

const { canvas, LEFT } = scale;
const AXIS = 16;
const NUMBER_SPACING = 44;
const tip = document.getElementById("timeline-tip");
const fullHeight = () => lanes().reduce((sum, { height }) => sum + height, AXIS + 2);
const tokens = (count) => `${count.toLocaleString("en")} tokens`;
let visible = [];

function drawAxis({ slot, first, last, centre }, height) {
  const least = Math.max(1, NUMBER_SPACING / slot);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= least);
  for (let turn = Math.ceil(first / step) * step; turn <= last; turn += step) {
    write(turn, centre(turn), AXIS / 2 + 1, "muted");
    pen.fillStyle = colour("line");
    if (step > 1) pen.fillRect(Math.round(centre(turn)), AXIS, 1, height);
  }
}

function draw() {
  const [whole, view] = [fullHeight(), scale.measure()];
  canvas.style.height = `${whole}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = whole * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `10.5px ${colour("sans")}`, lineWidth: 1.25 });
  pen.fillStyle = colour("sunken");
  const [from, to] = [view.edge(visible[0]), view.edge(visible[1] + 1)];
  pen.fillRect(from, 0, to - from, whole);
  Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: view.slot < 4 ? 0.8 : 0.16 });
  pen.fillRect(view.edge(state.turn), 0, Math.max(2, view.slot), whole);
  pen.globalAlpha = 1;
  drawAxis(view, whole);
  for (const lane of placedLanes()) lane.draw({ ...view, ...lane });
  pen.clearRect(0, 0, LEFT - 7, whole);
  write(scale.isZoomed() ? "turn (zoomed in)" : "turn", 16, AXIS / 2 + 1, "muted", "left");
  for (const { title, middle } of placedLanes()) write(title, 16, middle, "muted", "left");
  canvas.ariaValueMax = state.last;
  canvas.ariaValueNow = state.turn;
  canvas.ariaValueText = describe(state.turn);
}

function placedLanes() {
  let bottom = AXIS;
  return lanes().map((lane) => {
    bottom += lane.height;
    return { ...lane, top: bottom - lane.height, middle: bottom - lane.height / 2 };
  });
}

function drawLegend() {
  const entries = legend().map(([symbol, name, meaning]) => {
    const [entry, sign] = [document.createElement("li"), document.createElement("span")];
    Object.assign(sign, { textContent: symbol, ariaHidden: true }).style.color = `var(--${name})`;
    entry.append(sign, meaning);
    return entry;
  });
  document.getElementById("legend").replaceChildren(...entries);
  document.getElementById("zoom").hidden = !scale.canZoom();
}

function describePlan(at) {
  const { turn, marked_by, deviation, deviation_by, signal, model } = state.timeline.plan;
  return [
    turn === at && (marked_by ? `the plan, marked by ${marked_by}` : "the plan"),
    deviation === at && `leaves the plan, marked by ${deviation_by}`,
    at > turn && at in signal && `plan signal ${signal[at].toPrecision(2)} in ${model}`,
  ];
}

const NAMES = { intervention: "reminder", failure: "failed memory call", blocker: "open blocker" };
const nameOf = ({ kind, origin }) =>
  `${origin === "recorded" ? "" : "what-if "}${NAMES[kind] ?? kind}`;
const compactions = () => state.timeline.spans.filter(({ kind }) => kind === "compaction");

function describe(turn) {
  const data = state.timeline;
  const here = (things) => things.filter((thing) => thing.turn === turn);
  const replayed = data.contextIsReal ? "context" : "what-if context";
  return [
    `Turn ${turn}: ~${tokens(data.tokens[turn])}`,
    state.realSizes?.[turn] && `real context ${tokens(state.realSizes[turn])}`,
    data.context[turn] && `${replayed} ~${tokens(data.context[turn])}`,
    data.errors.includes(turn) && "tool error",
    ...here([...compactions(), ...data.points]).map(nameOf),
    ...[...here(data.reasons), ...here(data.findings)].map(({ title }) => title.toLowerCase()),
    ...(data.plan ? describePlan(turn) : []),
    state.suggested.includes(turn) && "suggested pivot",
    state.marks.otherPivots.includes(turn) && "somebody else's pivot",
    state.marks.pivots.includes(turn) && "your pivot",
  ]
    .filter(Boolean)
    .join(" · ");
}

export function markedTurns() {
  const { points, findings, reasons, errors } = state.timeline;
  const marked = [...points, ...findings, ...reasons, ...compactions()];
  const turns = marked.map(({ turn }) => Math.min(turn, state.last));
  const { pivots, otherPivots } = state.marks;
  return [...turns, ...errors, ...state.suggested, ...pivots, ...otherPivots].sort((a, b) => a - b);
}

function spanAt({ offsetX, offsetY }) {
  const lane = placedLanes().find(({ top, height }) => top <= offsetY && offsetY < top + height);
  const turn = scale.measure().turnAt(offsetX);
  return lane?.spans?.findLast(({ first, last }) => first <= turn && turn <= last);
}

let frame;
function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

export function zoom(factor, around = state.turn) {
  scale.zoom(factor, around);
  redraw();
}

let isDragging = false;

canvas.addEventListener("pointerdown", (event) => {
  if (event.button || event.offsetX < LEFT - 7 || spanAt(event)) return;
  isDragging = true;
  canvas.setPointerCapture(event.pointerId);
  const turn = scale.measure().turnAt(event.offsetX);
  inOrder(() => goTo(turn));
});
canvas.addEventListener("click", (event) => {
  const span = !isDragging && event.offsetX >= LEFT && event.detail < 2 && spanAt(event);
  isDragging = false;
  if (!span) return;
  inOrder(() => {
    goTo(span.turn);
    return inspect(span.id);
  });
});
canvas.addEventListener("pointermove", (event) => {
  const turn = scale.measure().turnAt(event.offsetX);
  isDragging &&= event.buttons > 0;
  if (isDragging && turn !== state.turn) inOrder(() => goTo(turn));
  const span = !isDragging && spanAt(event);
  const text = span && `Turns ${span.first}–${span.last}: ${nameOf(span)}. Click to open it.`;
  Object.assign(tip, { hidden: false, textContent: text || describe(turn) });
  const left = Math.min(event.offsetX, canvas.clientWidth - tip.offsetWidth - 8);
  tip.style.left = `${Math.max(8, left)}px`;
});
canvas.addEventListener("pointerleave", () => {
  tip.hidden = true;
});
canvas.addEventListener("wheel", (event) => {
  if (!scale.canZoom()) return;
  event.preventDefault();
  const view = scale.measure();
  const sideways = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
  if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
    scale.pan(sideways / view.slot);
  else scale.zoom(2 ** (event.deltaY / 200), view.turnAt(event.offsetX));
  redraw();
});
canvas.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (step) inOrder(() => goTo(state.turn + step));
});

async function fetchSizes() {
  // Without them, the timeline only lacks a line.
  state.realSizes = JSON.parse(await getHtml("sizes/").catch(() => "{}"));
  announce("marks");
}

canvas.style.height = `${fullHeight()}px`;
if (state.timeline.logsSizes) fetchSizes();
on("grown", fetchSizes);
on("turn", () => {
  scale.bringIntoView(state.turn);
  redraw();
});
on("marks", () => {
  drawLegend();
  redraw();
});
on("visible", (turns) => {
  visible = turns;
  redraw();
});
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
