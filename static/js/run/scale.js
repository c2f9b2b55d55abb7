// Which turns the timeline shows, and where each of them is.

import { state } from "./state.js";

export const LEFT = 112;
const RIGHT = 16;
const FEWEST = 20;

export const canvas = document.getElementById("timeline");
let [zoomedFirst, zoomedCount] = [0, Infinity];

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
export const width = () => canvas.clientWidth - LEFT - RIGHT;
export const count = () => Math.min(zoomedCount, state.last + 1);
export const first = () => clamp(zoomedFirst, 0, state.last + 1 - count());
export const isZoomed = () => count() <= state.last;
export const canZoom = () => state.last >= 2 * FEWEST;

// Measuring the canvas for every mark would lay the page out thousands of times.
export function measure() {
  const [start, slot] = [first(), width() / count()];
  const edge = (turn) => LEFT + (Math.min(turn, state.last + 1) - start) * slot;
  return {
    slot,
    first: Math.floor(start),
    last: Math.min(state.last, Math.ceil(start + count())),
    edge,
    centre: (turn) => edge(Math.min(turn, state.last)) + slot / 2,
    turnAt: (x) => clamp(Math.floor(start + (x - LEFT) / slot), 0, state.last),
  };
}

// The turn `around` keeps its place.
export function zoom(factor, around) {
  if (!canZoom()) return;
  const share = clamp((around + 0.5 - first()) / count(), 0, 1);
  const wanted = Math.max(FEWEST, count() * factor);
  zoomedCount = wanted > state.last ? Infinity : wanted;
  zoomedFirst = around + 0.5 - share * count();
}

export function pan(turns) {
  zoomedFirst = first() + turns;
}

export function bringIntoView(turn) {
  if (turn + 1 <= first() || turn >= first() + count()) zoomedFirst = turn - count() / 2;
}
