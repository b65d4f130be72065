// Everything that a key or a button does. The list of shortcuts is made from this table.

import { goTo, openClip, pageTaker, refresh } from "./frames.js";
import { change, listedClips, NEXT_STATUS, showModes } from "./panels.js";
import { answer, ask, inTurn, isBusy, request } from "./server.js";
import { drawMask, fit, grade, panes } from "./stage.js";
import { $, element, emit, state, toast } from "./state.js";
import { objectIds } from "./timeline.js";
import { addObject, cancel, closePolygon, drawGuide, isDragging } from "./tools.js";

function set(changes) {
  Object.assign(state, changes);
  showModes();
  drawMask();
  drawGuide();
}

function tool(name, erasing = false) {
  cancel();
  set({ tool: name, erasing });
  goTo(state.frame); // the tracker may have to look at the frame now
}

async function travel(back) {
  const { clip, part } = state, isKnown = !isBusy() && !clip.job?.running && !state.hasNews;
  const step = isKnown ? clip[back ? "undo" : "redo"]?.[0] : undefined;
  const { frames, label } = await change("travel", { back, step });
  toast(label ? `${back ? "Undid" : "Redid"} the ${label}` : `There is nothing to ${back ? "undo" : "redo"}`);
  await refresh();
  if (frames.length === 1 && part === state.part) await goTo(frames[0]);
}

async function doubtful(back) {
  const found = await inTurn(() => ask("doubtful", { frame: state.frame, back }));
  if (found.frame === undefined) return toast("No mask here is the tracker's own guess");
  if (!found.doubtful) toast("Nothing is doubtful. This is the mask that is most worth a look");
  state.object = found.object;
  emit("clip");
  await goTo(found.frame);
}

function onStretch(name, first = state.frame, last = state.frame) {
  return state.object === null ? toast("There is no object yet") : change(name, { object: state.object, first, last });
}

async function keep() {
  const { page, object, part } = state, take = pageTaker(page.index);
  if (object === null) return;
  take(await inTurn(() => ask("keep", {}, { frame: page.index, object, base: page.revision, stamp: page.stamp }, part)));
}

async function propagate(objects) {
  await change("propagate", { objects });
  state.clip.job = { running: true, done: 0, total: 0 };
  emit("clip");
}

async function download() {
  const format = $("#format").value;
  toast("Exporting…");
  const href = URL.createObjectURL(await (await inTurn(() => request("export", { format }))).blob());
  element("a", { href, download: `${state.project.name}-${format}.zip` }).click();
  setTimeout(URL.revokeObjectURL, 60000, href);
}

function nextView() {
  const { choice } = panes[0];
  choice.selectedIndex = (choice.selectedIndex + 1) % choice.length;
  choice.dispatchEvent(new Event("change"));
}

function resizeBrush(factor) {
  const size = +$("#size").value, scaled = Math.round(size * factor);
  $("#size").value = Math.max(1, Math.min(500, scaled === size ? size + Math.sign(factor - 1) : scaled));
  drawGuide();
}

function stepClip(way) {
  const parts = listedClips(), part = parts[parts.indexOf(state.part) + way];
  return part && openClip(part);
}

/** Name: what it does, its keys, and its line in the list. */
export const COMMANDS = {
  previous: [() => goTo(state.frame - 1), ["ArrowLeft"], "Previous frame"],
  next: [() => goTo(state.frame + 1), ["ArrowRight"], "Next frame"],
  back: [() => goTo(state.frame - 10), ["Shift+ArrowLeft"], "Ten frames back"],
  on: [() => goTo(state.frame + 10), ["Shift+ArrowRight"], "Ten frames on"],
  first: [() => goTo(0), ["Home"], "First frame"],
  last: [() => goTo(Infinity), ["End"], "Last frame"],
  previousClip: [() => stepClip(-1), ["PageUp"], "Previous clip"],
  nextClip: [() => stepClip(1), ["PageDown"], "Next clip"],
  box: [() => tool("box"), ["X"], "Box: drag round an object"],
  click: [() => tool("click"), ["C"], "Click on an object; with Shift, off it"],
  brush: [() => tool("brush"), ["B"], "Brush"],
  eraser: [() => tool("brush", true), ["E"], "Eraser"],
  polygon: [() => tool("polygon"), ["G"], "Polygon"],
  close: [closePolygon, ["Enter"], "Close the polygon"],
  uncorner: [() => cancel(true), ["Backspace"], "Take back its last corner"],
  flip: [() => set({ erasing: !state.erasing, tool: state.tool === "box" ? "brush" : state.tool }), ["Space"], "Draw or erase"],
  smaller: [() => resizeBrush(0.8), ["["], "Smaller brush"],
  larger: [() => resizeBrush(1.25), ["]"], "Larger brush"],
  undo: [() => cancel(true) || travel(true), ["Ctrl+Z"], "Undo"],
  redo: [() => travel(false), ["Ctrl+Y", "Ctrl+Shift+Z"], "Redo"],
  add: [addObject, ["A"], "Add an object"],
  clear: [() => onStretch("clear"), ["Delete"], "Erase the object on this frame"],
  propagate: [() => propagate(null), ["P"], "Propagate every object"],
  propagateOne: [() => state.object && propagate([state.object]), ["Shift+P"], "Propagate this object"],
  stop: [() => cancel() || (state.clip.job?.running && change("stop", {})), ["Escape"], "Cancel, or stop propagating"],
  doubtful: [() => doubtful(false), ["N"], "Next doubtful frame"],
  doubtfulBack: [() => doubtful(true), ["Shift+N"], "Previous doubtful frame"],
  keep: [keep, ["K"], "This mask looks right: keep it"],
  note: [() => $("#note").focus(), ["T"], "Write a note on this frame"],
  mask: [() => set({ showMask: !state.showMask }), ["M"], "Show or hide the mask"],
  outline: [() => set({ outline: !state.outline }), ["O"], "Show or hide its outline"],
  view: [nextView, ["V"], "Bright, dark or enhanced"],
  beside: [() => (set({}, (panes[1].root.hidden = !panes[1].root.hidden)), goTo(state.frame)), ["S"], "Two views side by side"],
  fit: [fit, ["F"], "Fit the frame to the window"],
  help: [() => ($("#help").open ? $("#help").close() : $("#help").showModal()), ["?"], "This list"],
  clearAfter: [() => onStretch("clear", state.frame, state.clip.stop - 1)],
  clearBefore: [() => onStretch("clear", state.clip.start)],
  release: [() => onStretch("release")],
  releaseAfter: [() => onStretch("release", state.frame + 1, state.clip.stop - 1)],
  remove: [() => (state.added.delete(state.object), onStretch("remove"))?.then(() => emit("clip"))],
  reset: [() => grade(document.querySelectorAll("[type=range]").forEach((slider) => (slider.value = slider.defaultValue)), drawMask())],
  advance: [() => change("status", { status: NEXT_STATUS[state.clip.review.status] })],
  reopen: [() => change("status", { status: "open" })],
  export: [download],
  retry: [() => answer(true)],
  discard: [() => answer(false)],
};
const WITHOUT_A_CLIP = ["help", "export", "retry", "discard", "previousClip", "nextClip"];

function run(name) {
  if (!isDragging() && (state.page || WITHOUT_A_CLIP.includes(name))) return COMMANDS[name][0]();
}

function keyOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (key.length === 1 && !/[a-z ]/i.test(key) && (altKey || !(ctrlKey || metaKey))) return key; // however it is typed
  const name = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  return [altKey && "Alt", (ctrlKey || metaKey) && "Ctrl", shiftKey && "Shift", name].filter(Boolean).join("+");
}

addEventListener("keydown", (event) => {
  const key = keyOf(event);
  if (event.target.matches("input:not([type=range], [type=checkbox])")) {
    if (key === "Escape" || key === "Enter") event.target.blur();
    return;
  }
  if ($("#help").open && key !== "?") return;
  if (event.target.matches("button:focus-visible") && ["Space", "Enter"].includes(key)) return;
  if (/^[1-9]$/.test(key) && state.clip && !isDragging()) emit("clip", (state.object = objectIds().includes(+key) ? +key : state.object));
  const name = Object.keys(COMMANDS).find((name) => COMMANDS[name][1]?.includes(key));
  if (!name) return;
  event.preventDefault();
  run(name);
});

// A control that kept the focus after a click would take Space and the arrows for itself.
addEventListener("click", (event) => {
  if (event.detail) event.target.closest("button, [type=range], [type=checkbox], summary")?.blur();
  const name = event.target.dataset?.do;
  if (name && !(name === "advance" && event.detail > 1)) run(name); // a double click must not also approve
});
addEventListener("change", (event) => event.target.matches("select") && event.target.blur());

const spelt = (keys) => keys.join(" or ").replace("ArrowLeft", "←").replace("ArrowRight", "→");
const lines = Object.values(COMMANDS).filter(([, keys]) => keys).map(([, keys, text]) => [spelt(keys), text]);
lines.push(["1 to 9", "Choose that object"], ["Wheel", "Zoom"], ["Middle or right drag", "Pan"]);
$("#help table").append(...lines.map(([keys, text]) => element("tr", {}, element("th", {}, keys), element("td", {}, text))));
$("#help").onclick = () => $("#help").close();
for (const button of document.querySelectorAll("[data-do]")) {
  const [, keys, text] = COMMANDS[button.dataset.do];
  if (keys) button.title = `${text} (${spelt(keys)})`;
}
