// Opening clips and moving between frames. Neighbours are fetched, and encoded for the tracker, ahead of time.

import { fromRuns } from "./raster.js";
import { ask, isBusy, request, TAB } from "./server.js";
import { draw, drawMask, fit, grade, panes, shownPanes } from "./stage.js";
import { $, element, emit, state, toast } from "./state.js";

const AHEAD = 4, BEHIND = 2, KEPT = 6;
let pictures = new Map(), pages = new Map(), way = 1, visit = 0, asked = 0;

/** A page that holds strokes that are not saved yet is `held`, and is never replaced by the server's. */
export function takePage(index, given, own = pages) {
  const page = own.get(index) ?? { index, held: 0 };
  if (!page.held) Object.assign(page, { labels: fromRuns(given), marks: given.marks, revision: given.revision, stamp: given.stamp });
  own.set(index, page);
  if (page === state.page) {
    drawMask();
    emit("page");
  }
  return page;
}

async function pageAt(index) {
  const own = pages, page = own.get(index);
  if (page && (page.held || page.stamp === state.clip.stamps[index - state.clip.start])) return page;
  const before = page?.stamp, given = await ask("mask", { frame: index });
  if (own.get(index)?.stamp !== before) return own.get(index); // a save was answered in the meantime
  if (page && page === state.page && given.revision !== page.revision && given.tab !== TAB) toast("This frame was changed elsewhere");
  return takePage(index, given, own);
}

function pictureAt(view, index) {
  const key = `${view} ${index}`, own = pictures;
  if (!own.has(key)) {
    const bitmap = request("picture", { view, frame: index }).then((reply) => reply.blob()).then(createImageBitmap);
    bitmap.catch(() => own.delete(key));
    own.set(key, { index, bitmap });
  }
  return own.get(key).bitmap;
}

const everythingAt = (index) => Promise.all([pageAt(index), ...shownPanes().map((pane) => pictureAt(pane.choice.value, index))]);
const inClip = (index) => index >= state.clip.start && index < state.clip.stop;

let loading = null;
/** A key that is held down asks for more frames than can be loaded, so only the latest wish counts. */
export function goTo(index) {
  if (!state.clip) return;
  index = Math.max(state.clip.start, Math.min(state.clip.stop - 1, index));
  way = Math.sign(index - state.frame) || way;
  state.frame = index;
  visit += 1;
  emit("frame");
  return (loading ??= show().finally(() => (loading = null)));
}

async function show() {
  for (let mine; mine !== visit && state.clip; ) {
    mine = visit;
    const own = pages, shown = shownPanes(), [page, ...bitmaps] = await everythingAt(state.frame);
    if (own !== pages) continue;
    shown.forEach((pane, at) => (pane.bitmap = bitmaps[at]));
    state.page = page;
    grade();
    draw();
    emit("page");
    $("#stage").dataset.frame = page.index;
  }
  lookAhead(visit).catch(() => {}); // whoever goes there is told
}

async function lookAhead(mine) {
  const { sequence, start } = state.part, here = state.frame;
  history.replaceState(null, "", `#${new URLSearchParams({ sequence, start, frame: here })}`);
  for (const [key, { index, bitmap }] of pictures) {
    if (Math.abs(index - here) > KEPT && pictures.delete(key)) bitmap.then((done) => done.close(), () => {});
  }
  for (const [index, page] of pages) if (Math.abs(index - here) > KEPT && !page.held) pages.delete(index);
  const steps = (count, sign) => Array.from({ length: count }, (_, at) => here + sign * (at + 1)).filter(inClip);
  for (const index of [...steps(AHEAD, way), ...steps(BEHIND, -way)]) if (mine === visit) await everythingAt(index);
  await new Promise((resolve) => setTimeout(resolve, 200)); // someone who is passing through needs no encoding
  for (const frame of [here, here + way, here - way].filter(inClip)) {
    const isWanted = ["box", "click"].includes(state.tool) && !state.clip.job?.running;
    if (mine === visit && isWanted) await request("prepare", { frame }, {});
  }
  if (mine === visit) $("#stage").dataset.ready = here;
}

export async function openClip(part, frame = part.start) {
  for (const { bitmap } of pictures.values()) bitmap.then((done) => done.close(), () => {});
  for (const pane of panes) pane.bitmap = null;
  [pictures, pages, visit] = [new Map(), new Map(), visit + 1];
  Object.assign(state, { part, clip: null, page: null, object: null, added: new Set() });
  draw();
  emit("part");
  await refresh();
  if (state.part !== part || !state.clip) return;
  const { views, clearest } = state.clip, usual = [clearest, clearest === "dark" ? "enhanced" : "dark"];
  panes.forEach(({ choice }, at) => {
    const chosen = choice.dataset.chosen;
    choice.replaceChildren(...views.map((name) => element("option", { value: name }, name)));
    choice.value = views.includes(chosen) ? chosen : usual[at];
  });
  fit();
  await goTo(frame);
}

/** Learn what this tab, another one or the tracker has changed. */
export async function refresh() {
  const mine = ++asked, part = state.part;
  if (!part) return;
  const clip = await ask("clip");
  if (part !== state.part || (state.clip && (mine !== asked || isBusy()))) return;
  if (state.clip?.job?.running && clip.job && !clip.job.running) {
    toast(clip.job.error ?? (clip.job.done ? "Propagated. N goes to the next doubtful frame" : "There was nothing to propagate"));
  }
  const hasChanged = JSON.stringify(clip) !== JSON.stringify(state.clip);
  state.clip = clip;
  part.status = clip.review.status;
  if (hasChanged) emit("clip");
  if (state.page) await pageAt(state.page.index);
}

/** For the reply to a change that may outlive its clip. */
export function pageTaker(index) {
  const own = pages;
  return (given) => {
    if (own === pages && state.clip) state.clip.stamps[index - state.clip.start] = given.stamp;
    return takePage(index, given, own);
  };
}
