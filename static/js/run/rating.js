// Rating a recall by typing its three scores. Ten is `t`, or `1` `0` where only that makes three.

import { all } from "../site.js";
import { toast } from "../toast.js";
import { dialog } from "./dialog.js";
import { markUnsaved, saveForm } from "./saving.js";
import { on } from "./state.js";

const SCORES = 3;
const PAUSE = 800;
let [typed, timer] = ["", null];

// Every list of scores that the keys can spell, those that read `1` `0` as ten first.
function readings(keys) {
  if (!keys) return [[]];
  const then = (score, length) => readings(keys.slice(length)).map((rest) => [score, ...rest]);
  const single = then(keys[0] === "t" ? 10 : Number(keys[0]), 1);
  return keys.startsWith("10") ? [...then(10, 2), ...single] : single;
}

const whole = (keys) => readings(keys).filter(({ length }) => length === SCORES);
export const isTyped = () => whole(typed).length === 1;

function show(scores) {
  all(".scale", dialog).forEach((scale, at) => {
    scale.classList.toggle("next", at === scores.length);
    for (const radio of all("input", scale)) radio.checked = Number(radio.value) === scores[at];
  });
}

function enter(keys) {
  const form = document.getElementById("rating");
  if (!form) return;
  if (readings(keys).every(({ length }) => length > SCORES)) {
    throw new Error(
      "All three scores are in. Backspace changes them, and Esc goes back to the run.",
    );
  }
  typed = keys;
  clearTimeout(timer);
  const isAmbiguous = whole(keys).length > 1;
  toast(isAmbiguous ? "Those digits can be read in two ways. Type t for ten." : "", "error");
  show(isAmbiguous ? [] : (whole(keys)[0] ?? readings(keys)[0]));
  markUnsaved(form);
  if (!isTyped()) return;
  // 1 0 8 may be the start of 10, 8 and 9.
  if (whole(`${keys}0`).length) timer = setTimeout(() => saveForm(form), PAUSE);
  else saveForm(form);
}

export const type = (key) => enter(typed + key);
export const erase = () => typed && enter(typed.slice(0, -1));

on("dialog", (content) => content.querySelector(".scale")?.classList.add("next"));
on("closing", () => {
  typed = "";
  clearTimeout(timer);
});
