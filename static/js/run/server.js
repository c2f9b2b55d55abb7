// Requests about this run. A failure becomes an error whose message can be shown as it is.

import { main, state } from "./state.js";

const headers = { ...JSON.parse(document.body.getAttribute("hx-headers")), "HX-Request": "true" };
const base = new URL(main.dataset.address, location);

async function send(url, options) {
  const response = await fetch(url, { headers, ...options }).catch(() => {
    throw new Error("Cuebook cannot be reached. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  const isMessage = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isMessage ? await response.text() : `The server failed (${response.status}).`);
}

export async function getHtml(path, parameters = {}) {
  const url = new URL(path, base);
  const q = new URLSearchParams(location.search).get("q");
  for (const [name, value] of Object.entries({ replay: state.replay, q, ...parameters })) {
    if (value !== null) url.searchParams.set(name, value);
  }
  return (await send(url)).text();
}

export async function post(path, fields = {}) {
  const options = { method: "POST", body: new URLSearchParams(fields) };
  return (await send(new URL(path, base), options)).json();
}

export function elementOf(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}
