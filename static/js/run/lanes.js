// What the timeline draws, lane by lane. Solid marks happened, and outlined ones are a what-if.

import { canvas } from "./scale.js";
import { state } from "./state.js";

export const pen = canvas.getContext("2d");
const styles = getComputedStyle(canvas);
export const colour = (name) => styles.getPropertyValue(`--${name}`).trim();

const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 1);
const isReal = ({ origin }) => origin === "recorded";
const turnsOf = (things) => things.map(({ turn }) => turn);
const points = (...kinds) => state.timeline.points.filter(({ kind }) => kinds.includes(kind));
const spans = (kind) => state.timeline.spans.filter((span) => span.kind === kind);

export function write(text, x, y, name, align = "center") {
  Object.assign(pen, { fillStyle: colour(name), textAlign: align, textBaseline: "middle" });
  pen.fillText(text, x, y);
}

function polygon(...offsets) {
  return (x, y) => {
    for (let at = 0; at < offsets.length; at += 2) pen.lineTo(x + offsets[at], y + offsets[at + 1]);
  };
}

const SHAPES = {
  circle: (x, y) => pen.arc(x, y, 4, 0, 2 * Math.PI),
  bar: (x, y) => pen.roundRect(x - 2.5, y - 5, 5, 10, 1.5),
  square: (x, y) => pen.rect(x - 4, y - 4, 8, 8),
  triangle: polygon(0, -4, 4.5, 4, -4.5, 4),
  arrow: polygon(-4, -4.5, 4, 0, -4, 4.5),
  diamond: polygon(0, -6, 6, 0, 0, 6, -6, 0),
};

function mark({ centre, middle }, shape, turns, name, solid = true, shift = 0) {
  Object.assign(pen, { strokeStyle: colour(name), fillStyle: colour(solid ? name : "surface") });
  for (const x of new Set(turns.map((turn) => Math.round(centre(turn))))) {
    pen.beginPath();
    SHAPES[shape](x + shift, middle);
    pen.closePath();
    pen.fill();
    pen.stroke();
  }
}

function markByOrigin(lane, shape, events, name) {
  for (const solid of [false, true]) {
    mark(lane, shape, turnsOf(events.filter((event) => isReal(event) === solid)), name, solid);
  }
}

function drawTurns({ top, height, slot, first, last, edge, centre }) {
  const { tokens, errors } = state.timeline;
  const [most, failed] = [largest(tokens), new Set(errors)];
  const colours = [colour("line-strong"), colour("failure")];
  const wide = Math.min(40, Math.max(slot > 5 ? slot - 2 : slot, 0.6));
  for (let turn = first; turn <= last; turn += 1) {
    const tall = 2 + (height - 6) * Math.sqrt(tokens[turn] / most);
    pen.fillStyle = colours[Number(failed.has(turn))];
    pen.fillRect(edge(turn) + (slot - wide) / 2, top + height - tall, wide, tall);
  }
  for (const turn of errors) write("✕", centre(turn), top + 4, "failure");
}

const realSizes = () => Object.entries(state.realSizes ?? {});

function drawContext({ top, height, centre }) {
  const [real, whatIf] = [realSizes(), [...state.timeline.context.entries()]];
  const most = largest([...real, ...whatIf].map(([, tokens]) => tokens));
  pen.strokeStyle = colour("pages");
  for (const sizes of [whatIf, real]) {
    pen.setLineDash(sizes === real || state.timeline.contextIsReal ? [] : [3, 3]);
    pen.beginPath();
    for (const [turn, tokens] of sizes) {
      pen.lineTo(centre(Number(turn)), top + height - 2 - (height - 5) * (tokens / most));
    }
    pen.stroke();
  }
  pen.setLineDash([]);
}

function drawSpans({ top, height, middle, edge }, drawn) {
  drawn.forEach((span, at) => {
    const solid = isReal(span) && span.known;
    const x = edge(span.first) + 1;
    const width = Math.max(2, edge(span.last + 1) - x - 1);
    pen.strokeStyle = colour("pages");
    pen.fillStyle = colour(solid ? "pages" : "pages-soft");
    pen.beginPath();
    pen.roundRect(x, top + 2, width, height - 4, 3);
    pen.fill();
    pen.stroke();
    const lost = span.known ? "dropped from the context" : "compacted: what it kept is not known";
    const titles = span.number ? [`page ${span.number}`, `${span.number}`] : [lost, "compacted"];
    const title = titles.find((text) => pen.measureText(text).width + 6 < width);
    const isPart = [drawn[at - 1], drawn[at + 1]].some((other) => other?.first === span.first);
    if (title && !isPart) write(title, x + width / 2, middle + 0.5, solid ? "surface" : "pages");
  });
}

function drawPlan(lane) {
  const { top, height, middle, slot, edge, centre } = lane;
  const { turn, deviation, signal } = state.timeline.plan;
  const most = Math.max(1e-6, ...Object.values(signal));
  pen.fillStyle = colour("accent");
  for (const [at, value] of Object.entries(signal)) {
    const tall = (height - 3) * (Math.max(value, 0) / most);
    pen.fillRect(edge(Number(at)) + 1, top + height - tall, Math.max(1, slot - 2), tall);
  }
  if (turn !== null) {
    pen.fillRect(edge(turn), top + height - 1, edge(deviation ?? state.last + 1) - edge(turn), 1);
    mark(lane, "arrow", [turn], "accent");
  }
  if (deviation !== null) {
    mark(lane, "circle", [deviation], "surface"); // Clears the bar behind the cross.
    write("✕", centre(deviation), middle, "failure");
  }
}

function drawMemory(lane) {
  const apart = lane.slot > 16 ? 5 : 0;
  const beside = (shift) => ({ ...lane, centre: (turn) => lane.centre(turn) + shift });
  markByOrigin(beside(-apart), "circle", points("recall"), "recall");
  markByOrigin(beside(apart), "bar", points("intervention"), "reminder");
  for (const { kind, turn } of points("failure", "blocker")) {
    write(kind === "failure" ? "✕" : "⚑", lane.centre(turn), lane.middle, "failure");
  }
}

function drawTrouble(lane) {
  const { findings, reasons } = state.timeline;
  const apart = lane.slot > 30 ? 12 : 0;
  mark(lane, "diamond", state.suggested, "pivot", false);
  mark(lane, "triangle", turnsOf(findings), "warning", true, apart);
  mark(lane, "square", turnsOf(reasons), "failure", true, -apart);
  mark(lane, "diamond", state.marks.otherPivots, "muted");
  mark(lane, "diamond", state.marks.pivots, "pivot");
}

function titled(title, things) {
  return things.some(isReal) ? title : `what-if ${title}`;
}

// Only lanes that have something to show. A label can bring the plan's, or take it away.
export function lanes() {
  const { context, contextIsReal, logsSizes, plan, points: memory } = state.timeline;
  const hasRealSizes = contextIsReal || (state.realSizes ? realSizes().length > 1 : logsSizes);
  const spanLane = (title, drawn) =>
    drawn.length && {
      title: titled(title, drawn),
      height: 17,
      spans: drawn,
      draw: (lane) => drawSpans(lane, drawn),
    };
  return [
    { title: "turn size", height: 26, draw: drawTurns },
    { title: "trouble", height: 17, draw: drawTrouble },
    plan && { title: "plan", height: 18, draw: drawPlan },
    (hasRealSizes || context.length) && {
      title: hasRealSizes ? "context size" : "what-if context",
      height: 22,
      draw: drawContext,
    },
    spanLane("compactions", spans("compaction")),
    spanLane("pages", spans("page")),
    memory.length && { title: titled("memory", memory), height: 15, draw: drawMemory },
  ].filter(Boolean);
}

// The symbol, colour and meaning of each kind of mark that this run has.
export function legend() {
  const { errors, findings, reasons, context, contextIsReal } = state.timeline;
  const peak = largest(realSizes().map(([, tokens]) => tokens)).toLocaleString("en");
  const byOrigin = (events, solid, outlined, name, title) => [
    [events.some(isReal), solid, name, title],
    [!events.every(isReal), outlined, name, `what-if ${title}`],
  ];
  return [
    [errors.length, "✕", "failure", "tool error"],
    [reasons.length, "■", "failure", "the grader objects"],
    [findings.length, "▲", "warning", "finding"],
    [state.suggested.length, "◇", "pivot", "suggested pivot"],
    [state.marks.pivots.length, "◆", "pivot", "your pivot"],
    [state.marks.otherPivots.length, "◆", "muted", "another's pivot"],
    [realSizes().length > 1, "──", "pages", `real context, up to ${peak} tokens`],
    [context.length && !contextIsReal, "╌╌", "pages", "what-if context"],
    ...byOrigin(points("recall"), "●", "○", "recall", "recall"),
    ...byOrigin(points("intervention"), "▮", "▯", "reminder", "reminder"),
    [points("blocker").length, "⚑", "failure", "open blocker"],
  ]
    .filter(([isThere]) => isThere)
    .map((entry) => entry.slice(1));
}
