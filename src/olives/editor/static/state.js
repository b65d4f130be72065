// What the page knows, and small helpers for showing it. Text is only ever set as text.

export const state = {
  project: null,
  part: null, // the open clip, as the list has it
  clip: null, // and as the server last described it
  frame: 0,
  page: null, // the frame that is shown: its labels, marks, revision and stamp
  object: null,
  added: new Set(), // objects that have no mask yet
  tool: "box",
  erasing: false,
  showMask: true,
  outline: true,
};

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const colour = (id) => `rgb(${state.project.colours[id]})`;

let hiding;
export function toast(text, className = "") {
  Object.assign($("#toast"), { textContent: text, hidden: !text, className });
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("#toast").hidden = true), 2500 + 30 * text.length);
}

const events = new EventTarget();
export const emit = (name) => events.dispatchEvent(new Event(name));
export const on = (name, listener) => events.addEventListener(name, () => listener());
