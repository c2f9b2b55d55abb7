// The list of runs shows new ones as they arrive, but never changes under somebody who is using it.

const main = document.getElementById("main");
const marker = () => document.getElementById("arrivals").dataset;
const [WHILE_EMPTY, WHILE_BUSY, AT_REST] = [200, 1_200, 4_000];
let isPressing = false;

function isInUse() {
  const fields = [...main.querySelectorAll("input, textarea")];
  return (
    isPressing ||
    (main.contains(document.activeElement) && !document.activeElement.matches("a")) ||
    fields.some((field) => field.value !== field.defaultValue) ||
    main.querySelector("details[open], .drop-zone progress[value]") ||
    !getSelection().isCollapsed
  );
}

async function refresh() {
  const answer = await fetch(location.href);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const news = page.getElementById("arrivals");
  if (!answer.ok || !news || isInUse()) return;
  // The empty page has a drop zone, whose script would not run again.
  if (!page.querySelector("#main .filters")) return Object.assign(marker(), news.dataset);
  const focused = document.activeElement.getAttribute("href");
  main.replaceChildren(...page.getElementById("main").children);
  htmx.process(main);
  const links = [...main.querySelectorAll("a")];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function check() {
  const { stamp, busy } = await (await fetch(marker().url)).json();
  if (stamp !== marker().stamp && !isInUse()) await refresh();
  return busy;
}

function wait(isBusy) {
  const pause = main.querySelector(".filters") ? WHILE_BUSY : WHILE_EMPTY;
  // A request that fails is only made again later: nobody asked for it.
  const again = async () => wait(!document.hidden && (await check().catch(() => false)));
  setTimeout(again, isBusy ? pause : AT_REST);
}

for (const name of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(name, () => {
    isPressing = name === "pointerdown";
  });
}
wait(marker().busy === "true");
