// What the server said of the run, and the current turn.

export const state = JSON.parse(document.getElementById("run-data").textContent);
export const main = document.getElementById("main");

const bus = new EventTarget();
export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const announce = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

export function goTo(turn, { scroll = true } = {}) {
  state.turn = Math.max(0, Math.min(state.last, turn));
  announce("turn", { scroll });
}
