// Changes the shown page into a fresh one, and leaves alone what the person has done to it:
// the selection, the focus, what is unfolded, and what is on the screen.

// An element with a `data-key` is matched by that. Any other node is matched with the next of its kind.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morphAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

function morphChildren(shown, fresh) {
  const unmatched = new Map();
  for (const node of [...shown.childNodes].reverse()) {
    if (!unmatched.has(identity(node))) unmatched.set(identity(node), []);
    unmatched.get(identity(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unmatched.get(identity(node))?.pop();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...unmatched.values()].flat()) node.remove();
  let place = shown.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else shown.insertBefore(node, place);
  }
}

function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
  } else if (!shown.hasAttribute("data-loaded-later")) {
    morphAttributes(shown, fresh);
    morphChildren(shown, fresh);
  }
}

// A node that is moved loses the focus and the selection. Each `remember` returns the function that restores.

function rememberFocus() {
  const focused = document.activeElement;
  return () => focused !== document.activeElement && focused.focus({ preventScroll: true });
}

function rememberSelection() {
  const selection = getSelection();
  const ends = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const [before, text] = [ends(), String(selection)];
  const [start, startOffset, end, endOffset] = before;
  const holds = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  return () => {
    const isLost = text && String(selection) !== text;
    if (isLost && holds(start, startOffset) && holds(end, endOffset)) selection.setBaseAndExtent(...before);
  };
}

function rememberScroll(root) {
  if (scrollY === 0) return () => {}; // At the top, what is new should come into view.
  const onScreen = (element) => {
    const box = element.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  };
  const focused = root.contains(document.activeElement) ? [document.activeElement] : [];
  const landmarks = [...focused, ...root.querySelectorAll("[data-key]")].filter(onScreen);
  const tops = new Map(landmarks.map((element) => [element, element.getBoundingClientRect().top]));
  return () => {
    const left = landmarks.filter((element) => element.isConnected);
    const shifts = left.map((element) => element.getBoundingClientRect().top - tops.get(element));
    // Hold the focus still. Without one, go with the majority, since a single card may have moved far away.
    const shift = left[0] === focused[0] ? shifts[0] : shifts.sort((a, b) => a - b)[shifts.length >> 1];
    if (shift) scrollBy(0, shift);
  };
}

export function updateInPlace(shown, fresh) {
  const restorers = [rememberFocus(), rememberSelection(), rememberScroll(shown)];
  morph(shown, fresh);
  for (const restore of restorers) restore();
}
