// What the server said of the run, the current turn, and the line in which actions wait.

import { toast } from "../toast.js";

export const state = JSON.parse(document.getElementById("run-data").textContent);
export const main = document.getElementById("main");

const bus = new EventTarget();
export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const announce = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

export function goTo(turn, { scroll = true } = {}) {
  state.turn = Math.max(0, Math.min(state.last, turn));
  announce("turn", { scroll });
}

let line = Promise.resolve();

// Keys can come faster than answers. Each action waits for those before it, so none is lost.
export function inOrder(action) {
  line = line.then(action).catch((error) => toast(error.message, "error"));
  return line;
}
