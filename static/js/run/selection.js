// Text selected in the transcript, as the pieces from which the server makes a quote.

import { all } from "../site.js";

const QUOTABLE = ".turn [data-part] :is(.text, .signature)";

function pieceOf(element, selection) {
  const covered = new Range();
  covered.selectNodeContents(element);
  const before = covered.cloneRange();
  if (element.contains(selection.startContainer))
    covered.setStart(selection.startContainer, selection.startOffset);
  if (element.contains(selection.endContainer))
    covered.setEnd(selection.endContainer, selection.endOffset);
  before.setEnd(covered.startContainer, covered.startOffset);
  const part = element.closest("[data-part]");
  const earlier = all(
    `[data-part="${part.dataset.part}"] :is(.text, .signature)`,
    part.parentElement,
  );
  const lead = earlier.slice(0, earlier.indexOf(element)).map((each) => each.textContent);
  return {
    turn: Number(element.closest(".turn").dataset.turn),
    message: Number(element.closest(".message").dataset.message),
    part: part.dataset.part,
    text: covered.toString(),
    // Spreading counts code points, as the server does. `length` would count an emoji twice.
    near: [...(lead.join("") + before.toString())].length,
  };
}

export function piecesOf(selection) {
  const touched = selection ? all(QUOTABLE).filter((each) => selection.intersectsNode(each)) : [];
  return touched.map((element) => pieceOf(element, selection)).filter(({ text }) => text.trim());
}
