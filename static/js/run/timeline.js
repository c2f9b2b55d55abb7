// The timeline. It is a canvas, so 5,000 turns cost the page no more elements than 50.

import { inOrder } from "./keyboard.js";
import { goTo, on, state } from "./state.js";

const LEFT = 84;
const RIGHT = 16;
const canvas = document.getElementById("timeline");
const tip = document.getElementById("timeline-tip");
const pen = canvas.getContext("2d");
const data = state.timeline;
const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 1);
const points = (...kinds) => data.points.filter((point) => kinds.includes(point.kind));
const slot = () => Math.min(48, (canvas.clientWidth - LEFT - RIGHT) / (state.last + 1));
const edge = (turn) => LEFT + Math.min(turn, state.last + 1) * slot();
const centre = (turn) => edge(Math.min(turn, state.last)) + slot() / 2;
const turnAt = (x) => Math.max(0, Math.min(state.last, Math.floor((x - LEFT) / slot())));
let visible = [];

function write(text, x, y, name, align = "center") {
  Object.assign(pen, { fillStyle: colour(name), textAlign: align, textBaseline: "middle" });
  pen.fillText(text, x, y);
}

const SHAPES = {
  circle: (x, y) => pen.arc(x, y, 4, 0, 2 * Math.PI),
  bar: (x, y) => pen.roundRect(x - 2.5, y - 5, 5, 10, 1.5),
  triangle: (x, y) => [[0, -4], [4.5, 4], [-4.5, 4]].forEach(([a, b]) => pen.lineTo(x + a, y + b)),
  arrow: (x, y) => [[-4, -4.5], [4, 0], [-4, 4.5]].forEach(([a, b]) => pen.lineTo(x + a, y + b)),
  diamond: (x, y) => [[0, -6], [6, 0], [0, 6], [-6, 0]].forEach(([a, b]) => pen.lineTo(x + a, y + b)),
};

function mark(shape, turns, y, name, solid) {
  Object.assign(pen, { strokeStyle: colour(name), fillStyle: colour(solid ? name : "surface") });
  for (const turn of turns) {
    pen.beginPath();
    SHAPES[shape](centre(turn), y);
    pen.closePath();
    pen.fill();
    pen.stroke();
  }
}

function markByOrigin(shape, events, y, name) {
  for (const solid of [false, true]) {
    const turns = events.filter((e) => (e.origin === "recorded") === solid).map((e) => e.turn);
    mark(shape, turns, y, name, solid);
  }
}

function drawTurns(top, height) {
  const [most, errors] = [largest(data.tokens), new Set(data.errors)];
  const [plain, failed, gap] = [colour("line-strong"), colour("failure"), slot() > 5 ? 2 : 0];
  data.tokens.forEach((tokens, turn) => {
    const tall = 2 + (height - 6) * Math.sqrt(tokens / most);
    pen.fillStyle = errors.has(turn) ? failed : plain;
    pen.fillRect(edge(turn) + gap / 2, top + height - tall, Math.max(slot() - gap, 0.6), tall);
  });
  errors.forEach((turn) => write("✕", centre(turn), top + 3, "failure"));
}

function drawContext(top, height) {
  const most = Math.max(largest(data.context), data.trigger);
  const y = (tokens) => top + height - 2 - (height - 6) * (tokens / most);
  pen.strokeStyle = colour("pages");
  pen.beginPath();
  data.context.forEach((tokens, turn) => pen.lineTo(centre(turn), y(tokens)));
  pen.stroke();
  pen.strokeStyle = colour("line-strong");
  pen.setLineDash([2, 4]);
  pen.strokeRect(LEFT, y(data.trigger), edge(state.last + 1) - LEFT, 0);
  pen.setLineDash([]);
}

const drawSpans = (kind) => (top, height) => {
  for (const span of data.spans.filter((each) => each.kind === kind)) {
    const solid = span.origin === "recorded";
    const [x, width] = [edge(span.first) + 1, Math.max(1, edge(span.last + 1) - edge(span.first) - 2)];
    pen.beginPath();
    pen.roundRect(x, top + 2, width, height - 4, 3);
    Object.assign(pen, { strokeStyle: colour("pages"), fillStyle: colour(solid ? "pages" : "pages-soft") });
    pen.fill();
    pen.stroke();
    const titles = span.number ? [`page ${span.number}`, `${span.number}`] : ["dropped"];
    const title = titles.find((text) => pen.measureText(text).width + 6 < width);
    const isPart = span.first === span.last && data.spans.some((o) => o !== span && o.first === span.first);
    if (title && !isPart) write(title, x + width / 2, top + height / 2 + 0.5, solid ? "surface" : "pages");
  }
};

function drawPlan(top, height) {
  const { turn, deviation, signal } = data.plan;
  const most = Math.max(1e-6, ...Object.values(signal));
  pen.fillStyle = colour("accent");
  for (const [at, value] of Object.entries(signal)) {
    const tall = (height - 3) * (Math.max(value, 0) / most);
    pen.fillRect(edge(Number(at)) + 1, top + height - tall, Math.max(1, slot() - 2), tall);
  }
  if (turn !== null) {
    pen.fillRect(edge(turn), top + height - 1, edge(deviation ?? state.last + 1) - edge(turn), 1);
    mark("arrow", [turn], top + height / 2, "accent", true);
  }
  if (deviation !== null) {
    mark("circle", [deviation], top + height / 2, "surface", true); // Clears the bar behind the cross.
    write("✕", centre(deviation), top + height / 2, "failure");
  }
}

function describePlan(at) {
  const { turn, marked_by, deviation, deviation_by, signal, model } = data.plan;
  return [
    turn === at && (marked_by ? `the plan, marked by ${marked_by}` : "the plan"),
    deviation === at && `leaves the plan, marked by ${deviation_by}`,
    at > turn && at in signal && `plan signal ${signal[at].toPrecision(2)} in ${model}`,
  ];
}

function drawReminders(top, height) {
  markByOrigin("bar", points("intervention"), top + height / 2, "reminder");
  points("failure").forEach(({ turn }) => write("✕", centre(turn), top + height / 2, "failure"));
  points("blocker").forEach(({ turn }) => write("⚑", centre(turn), top + height / 2, "failure"));
}

function drawPivots(top, height) {
  const y = top + height / 2;
  mark("triangle", data.findings.map(({ turn }) => turn), y, "failure", true);
  mark("diamond", state.suggested, y, "pivot", false);
  mark("diamond", state.marks.otherPivots, y, "muted", true);
  mark("diamond", state.marks.pivots, y, "pivot", true);
}

const hasSpans = (kind) => data.spans.some((span) => span.kind === kind);
// A label can bring the plan lane, or take it away.
const lanes = () => [
  ["turns", 26, drawTurns],
  data.trigger && ["context", 20, drawContext],
  (data.trigger || hasSpans("page")) && ["pages", 17, drawSpans("page")],
  hasSpans("compaction") && ["compacted", 17, drawSpans("compaction")],
  ["recalls", 14, (top, height) => markByOrigin("circle", points("recall"), top + height / 2, "recall")],
  ["reminders", 14, drawReminders],
  data.plan && ["plan", 18, drawPlan],
  ["pivots", 17, drawPivots],
].filter(Boolean);
const fullHeight = () => lanes().reduce((sum, [, height]) => sum + height, 8);

function draw() {
  const whole = fullHeight();
  canvas.style.height = `${whole}px`;
  Object.assign(canvas, {
    width: canvas.clientWidth * devicePixelRatio,
    height: whole * devicePixelRatio,
  });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `10.5px ${colour("sans")}`, lineWidth: 1.25, fillStyle: colour("sunken") });
  if (visible.length) pen.fillRect(edge(visible[0]), 0, edge(visible[1] + 1) - edge(visible[0]), whole);
  Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: slot() < 4 ? 0.8 : 0.2 });
  pen.fillRect(edge(state.turn), 0, Math.max(2, slot()), whole);
  pen.globalAlpha = 1;
  let top = 4;
  for (const [title, height, drawLane] of lanes()) {
    write(title, 16, top + height / 2, "muted", "left");
    drawLane(top, height);
    top += height;
  }
  canvas.setAttribute("aria-valuenow", state.turn);
  canvas.setAttribute("aria-valuetext", describe(state.turn));
}

function describe(turn) {
  const names = { intervention: "reminder", failure: "failed memory call", blocker: "open blocker" };
  return [
    `Turn ${turn}: ~${data.tokens[turn].toLocaleString("en")} tokens`,
    data.context[turn] && `context ~${data.context[turn].toLocaleString("en")}`,
    data.errors.includes(turn) && "tool error",
    ...data.points.filter((p) => p.turn === turn).map((p) => `${p.origin} ${names[p.kind] ?? p.kind}`),
    ...data.findings.filter((finding) => finding.turn === turn).map(({ title }) => title.toLowerCase()),
    ...(data.plan ? describePlan(turn) : []),
    state.suggested.includes(turn) && "suggested pivot",
    state.marks.otherPivots.includes(turn) && "somebody else's pivot",
    state.marks.pivots.includes(turn) && "your pivot",
  ].filter(Boolean).join(" · ");
}

export function markedTurns() {
  const turns = [...data.points, ...data.findings].map(({ turn }) => Math.min(turn, state.last));
  const { pivots, otherPivots } = state.marks;
  return [...turns, ...data.errors, ...state.suggested, ...pivots, ...otherPivots].sort((a, b) => a - b);
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  inOrder(() => goTo(turnAt(event.offsetX)));
});
canvas.addEventListener("pointermove", (event) => {
  const turn = turnAt(event.offsetX);
  if (event.buttons && turn !== state.turn) inOrder(() => goTo(turn));
  Object.assign(tip, { hidden: false, textContent: describe(turn) });
  tip.style.left = `${Math.max(8, Math.min(event.offsetX, canvas.clientWidth - tip.offsetWidth - 8))}px`;
});
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
canvas.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (step) inOrder(() => goTo(state.turn + step));
});

let frame;
function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

canvas.style.height = `${fullHeight()}px`;
on("turn", redraw);
on("marks", redraw);
on("visible", (turns) => {
  visible = turns;
  redraw();
});
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
