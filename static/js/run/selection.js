// Text selected in the transcript, as the pieces from which the server makes a quote.

import { all } from "../site.js";

// Rendering leaves out parts of the source, so each unbroken stretch says where it starts there.
const QUOTABLE = ".turn [data-part] :is([data-at], .signature)";

// Spreading counts code points, as the server does. `length` would count an emoji twice.
const lengthOf = (text) => [...text].length;

function pieceOf(element, selection) {
  const covered = new Range();
  covered.selectNodeContents(element);
  const before = covered.cloneRange();
  if (element.contains(selection.startContainer))
    covered.setStart(selection.startContainer, selection.startOffset);
  if (element.contains(selection.endContainer))
    covered.setEnd(selection.endContainer, selection.endOffset);
  before.setEnd(covered.startContainer, covered.startOffset);
  const text = covered.toString().replaceAll("␛", "\x1b");
  const blank = text.length - text.trimStart().length;
  return {
    turn: Number(element.closest(".turn").dataset.turn),
    message: Number(element.closest(".message").dataset.message),
    part: element.closest("[data-part]").dataset.part,
    text: text.trim(),
    near: Number(element.dataset.at ?? 0) + lengthOf(before.toString()) + blank,
  };
}

const partOf = ({ turn, message, part }) => `${turn} ${message} ${part}`;

// A quote runs from its first word to its last, so only each part's outermost pieces matter.
export function piecesOf(selection) {
  const touched = selection ? all(QUOTABLE).filter((each) => selection.intersectsNode(each)) : [];
  const pieces = touched.map((element) => pieceOf(element, selection)).filter(({ text }) => text);
  return [...Map.groupBy(pieces, partOf).values()].flatMap((part) => {
    part.sort((a, b) => a.near - b.near);
    return [...new Set([part[0], part.at(-1)])];
  });
}
