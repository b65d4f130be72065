// The lists and buttons round the picture.

import { goTo, openClip } from "./frames.js";
import { ask, inTurn } from "./server.js";
import { panes } from "./stage.js";
import { $, colour, element, emit, on, state } from "./state.js";
import { objectIds } from "./timeline.js";

export const NEXT_STATUS = { open: "drawn", drawn: "reviewed", reviewed: "approved" };
const MOST_LISTED = 1000;

export function change(name, body) {
  const part = state.part;
  return inTurn(() => ask(name, {}, body, part));
}

export function listedClips() {
  const wanted = $("#filter").value, text = $("#search").value.toLowerCase();
  const fits = (part) => !wanted || (wanted === "queued" ? part.queued && part.status !== "approved" : part.status === wanted);
  return state.project.clips.filter((part) => fits(part) && part.sequence.toLowerCase().includes(text));
}

export function showClips() {
  const parts = listedClips(), rest = parts.length - MOST_LISTED;
  const buttons = parts.slice(0, MOST_LISTED).map((part) => {
    const facts = [part.stop && `${part.start}–${part.stop - 1}`, part.split, part.status, part.queued && "refine"];
    const properties = { ariaPressed: part === state.part, onclick: () => openClip(part) };
    return element("button", properties, part.sequence, element("small", {}, facts.filter(Boolean).join(" · ")));
  });
  $("#clips").replaceChildren(...buttons, rest > 0 ? `and ${rest} more; search for them` : parts.length ? "" : "No clip fits");
}

export const categoryOptions = (own) =>
  [...new Set([...state.project.categories, own ?? state.project.categories[0]])].map((name) => element("option", { value: name }, name));

/** Rebuilding a list would close a menu that is open in it. */
function renew(selector, basis, children) {
  const text = JSON.stringify(basis), root = $(selector);
  if (root.dataset.basis === text) return;
  root.dataset.basis = text;
  root.replaceChildren(...children());
}

function objectRow(id) {
  const choose = () => emit("clip", (state.object = id));
  const button = element("button", { ariaPressed: id === state.object, ariaLabel: `Object ${id}`, onclick: choose }, id);
  button.style.borderLeftColor = colour(id);
  const category = state.clip.categories[id] ?? "";
  const menu = element("select", { ariaLabel: `Category of object ${id}` }, ...categoryOptions(category));
  Object.assign(menu, { value: category, onchange: () => change("object", { object: id, category: menu.value }) });
  return element("div", { className: "row" }, button, menu);
}

function noteRow({ id, frame, author, text, done }) {
  const tick = element("input", { type: "checkbox", checked: done, ariaLabel: "Dealt with" });
  tick.onchange = () => change("settle", { note: id, done: tick.checked });
  const there = element("button", { onclick: () => goTo(frame) }, frame);
  return element("div", { className: done ? "done" : "" }, tick, there, element("span", {}, `${author}: ${text}`));
}

let listedStatus;
function showClip() {
  const { clip } = state, { status, authors, reviewer, approver } = clip.review, ids = objectIds();
  if (!ids.includes(state.object)) state.object = ids[0] ?? null;
  renew("#objects", [ids, state.object, clip.categories], () =>
    ids.length ? ids.map(objectRow) : ["Choose a category below, and drag a box round the object."]);
  renew("#notes", clip.notes, () => clip.notes.map(noteRow));
  const people = [authors.length && `Drawn by ${authors.join(", ")}.`, reviewer && `Reviewed by ${reviewer}.`, approver && `Approved by ${approver}.`];
  $("#review").textContent = [`This clip is ${status}.`, ...people].filter(Boolean).join(" ");
  Object.assign($("[data-do=advance]"), { hidden: !NEXT_STATUS[status], textContent: `Mark as ${NEXT_STATUS[status]}` });
  $("[data-do=reopen]").hidden = status === "open";
  for (const way of ["undo", "redo"]) $(`[data-do=${way}]`).disabled = !clip[way];
  const running = Boolean(clip.job?.running);
  [$("#job").hidden, $("#legend").hidden] = [!running, running];
  if (running) {
    Object.assign($("#job progress"), { max: clip.job.total || 1, value: clip.job.done });
    $("#job span").textContent = clip.job.total ? `${clip.job.done} of at most ${clip.job.total}` : "Starting";
  }
  if (listedStatus !== (listedStatus = status)) showClips();
  showFrame();
}

function showFrame() {
  if (!state.clip) return;
  Object.assign($("#frame"), { min: state.clip.start, max: state.clip.stop - 1 });
  if (document.activeElement !== $("#frame")) $("#frame").value = state.frame;
  const mark = state.page?.marks[state.object], how = state.clip.timeline[state.object]?.[state.frame - state.clip.start];
  const facts = [`of ${state.clip.start}–${state.clip.stop - 1}`, how && [how, mark?.author].filter(Boolean).join(" by ")];
  $("#where").textContent = [...facts, mark?.confidence != null && `${Math.round(100 * mark.confidence)}% sure`].filter(Boolean).join(" · ");
  $("[data-do=keep]").ariaPressed = Boolean(mark?.kept);
}

export function showModes() {
  const chosen = state.tool === "brush" && state.erasing ? "eraser" : state.tool;
  for (const button of $("#tools").children) button.ariaPressed = button.dataset.do === chosen || (state.erasing && button.dataset.do === "eraser");
  $("[data-do=outline]").ariaPressed = state.outline;
  $("[data-do=beside]").ariaPressed = !panes[1].root.hidden;
}

on("part", showClips);
on("clip", showClip);
on("frame", showFrame);
on("page", showFrame);
