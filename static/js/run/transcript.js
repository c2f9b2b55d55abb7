// Keeps a few stretches of turns in the page, and loads others as the reader moves.

import { all } from "../site.js";
import { toast } from "../toast.js";
import { elementOf, getHtml } from "./server.js";
import { announce, on, state } from "./state.js";

const KEPT = 3;
const MARGIN = 1200;
const box = document.getElementById("transcript");
const stretchOf = (turn) => Math.floor(turn / state.stretch);
const indexOf = (stretch) => Number(stretch.dataset.stretch);
const currentTurn = () => document.getElementById(`turn-${state.turn}`);
const offset = (element) => element.getBoundingClientRect().top - box.getBoundingClientRect().top;

let loading = Promise.resolve();
const whenLoaded = (step) => (loading = loading.then(step).catch((e) => toast(e.message, "error")));

// Adding or dropping turns above the reader must not move what they are reading.
function holdingStill(change) {
  const anchor = all(".turn", box).find((turn) => offset(turn) + turn.offsetHeight > 0);
  const before = anchor && offset(anchor);
  change();
  if (anchor?.isConnected) box.scrollTop += offset(anchor) - before;
}

async function load(index) {
  const stretch = elementOf(await getHtml("stretch/", { turn: index * state.stretch }));
  holdingStill(() => {
    if (index === indexOf(box.lastElementChild) + 1) {
      box.append(stretch);
      if (box.childElementCount > KEPT) box.firstElementChild.remove();
    } else if (index === indexOf(box.firstElementChild) - 1) {
      box.prepend(stretch);
      if (box.childElementCount > KEPT) box.lastElementChild.remove();
    } else {
      box.replaceChildren(stretch);
    }
  });
  highlight();
  announce("turns");
}

async function fill() {
  if (box.querySelector("[data-partial]")) await reload([...box.children]);
  const [first, last] = [indexOf(box.firstElementChild), indexOf(box.lastElementChild)];
  if (box.scrollTop < MARGIN && first > 0) await load(first - 1);
  const below = box.scrollHeight - box.scrollTop - box.clientHeight;
  if (below < MARGIN && last < stretchOf(state.last)) await load(last + 1);
}

function highlight() {
  box.querySelector(".turn.current")?.classList.remove("current");
  currentTurn()?.classList.add("current");
}

function reveal() {
  const turn = currentTurn();
  if (!turn) return;
  const target = (state.hits.includes(state.turn) && turn.querySelector("mark")) || turn;
  const room = box.clientHeight - target.offsetHeight;
  if (offset(target) < 0 || offset(target) > room) {
    box.scrollTop += offset(target) - Math.max(0, room * 0.6);
  }
}

export async function redraw(turn, opened = turn.hasAttribute("data-opened")) {
  const html = await getHtml(`turns/${turn.dataset.turn}/`, opened ? { opened } : {});
  turn.replaceWith(elementOf(html));
  highlight();
  announce("turns");
}

// Fetches the stretches in the page again. What the reader opened stays open, and in its place.
async function reload(stretches) {
  const fetchStretch = (stretch) => getHtml("stretch/", { turn: indexOf(stretch) * state.stretch });
  const fetchOpened = ({ dataset }) => getHtml(`turns/${dataset.turn}/`, { opened: true });
  const opened = stretches.flatMap((stretch) => all(".turn[data-opened]", stretch));
  const fresh = await Promise.all([...stretches.map(fetchStretch), ...opened.map(fetchOpened)]);
  const isInView = (turn) => turn && offset(turn) < box.clientHeight && offset(turn) + turn.offsetHeight > 0;
  const anchor = [currentTurn(), ...all(".turn", box)].find(isInView);
  const before = anchor && offset(anchor);
  fresh.map(elementOf).forEach((element, at) => {
    (stretches[at] ?? document.getElementById(element.id)).replaceWith(element);
  });
  if (anchor) box.scrollTop += offset(document.getElementById(anchor.id)) - before;
  highlight();
  announce("turns");
}

export async function toggleRaw(button) {
  const url = new URL(location);
  button.ariaPressed = !url.searchParams.has("raw");
  if (url.searchParams.has("raw")) url.searchParams.delete("raw");
  else url.searchParams.set("raw", "1");
  history.replaceState(null, "", url);
  await whenLoaded(() => reload([...box.children]));
}

export const isAtEnd = () =>
  state.turn === state.last && currentTurn() && offset(currentTurn()) < box.clientHeight;

// The turn at which the run `ended` may have gained results, and its stretch further turns.
export function showGrowth(ended) {
  return whenLoaded(async () => {
    const ending = box.lastElementChild;
    if (indexOf(ending) !== stretchOf(ended)) return;
    await reload([ending]);
    await fill();
  });
}

export async function shownTurn() {
  await loading;
  return currentTurn();
}

on("turn", ({ scroll }) => {
  highlight();
  if (!scroll) return;
  whenLoaded(async () => {
    if (!currentTurn()) await load(stretchOf(state.turn));
    reveal();
    const isCrampedAbove = box.scrollTop === 0;
    await fill();
    if (isCrampedAbove) reveal();
  });
});

box.addEventListener("scroll", () => {
  const visible = all(".turn", box).filter(
    (turn) => offset(turn) < box.clientHeight && offset(turn) + turn.offsetHeight > 0,
  );
  announce("visible", [visible[0], visible.at(-1)].map((turn) => Number(turn?.dataset.turn)));
  whenLoaded(fill);
});
