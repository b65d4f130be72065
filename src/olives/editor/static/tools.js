// The pointer: brush, eraser, polygon, box and clicks; and zooming and panning.

import { pageTaker } from "./frames.js";
import { Canvas, toRuns } from "./raster.js";
import { ask, inTurn, isStuck, persist } from "./server.js";
import { drawMask, pan, panes, shownPanes, toFrame, toScreen, view, zoom } from "./stage.js";
import { $, colour, emit, on, state, toast } from "./state.js";

const NEAR = 6; // pixels of the screen
let pointer = null, drag = null, corners = [], adding = null;

export const isDragging = () => Boolean(drag && drag.kind !== "pan");
const size = () => Math.max(1, Math.min(500, Math.round($("#size").value) || 1));
const apart = (a, b) => (Math.hypot(a[0] - b[0], a[1] - b[1]) * view.scale) / devicePixelRatio;
const within = ([x, y]) => [Math.max(0, Math.min(state.clip.width, x)), Math.max(0, Math.min(state.clip.height, y))];

export async function addObject() {
  const part = state.part, { object } = await inTurn(() => ask("object", {}, { category: $("#category").value }, part));
  if (part !== state.part) return;
  state.added.add(object);
  state.clip.categories[object] = $("#category").value;
  state.object = object;
  emit("clip");
}

/** Nobody should have to add an object before their first stroke. */
async function withObject() {
  if (state.object === null) await (adding ??= addObject().finally(() => (adding = null)));
  return state.object;
}

function save(page, { id: object, erasing, covered }, part) {
  const runs = toRuns(covered, 1), take = pageTaker(page.index), frame = page.index;
  return inTurn(async () => {
    const reply = await persist(async (insist) => {
      const base = insist ? (await ask("mask", { frame }, undefined, part)).revision : page.revision;
      return ask("draw", {}, { frame, object, runs, erasing, base }, part);
    });
    page.held -= 1;
    page.stamp = null;
    take(reply ?? (await ask("mask", { frame }, undefined, part)));
  });
}

function paint(page, object, erasing) {
  page.held += 1;
  state.showMask = true;
  const canvas = new Canvas(page.labels, state.clip.width, object, erasing), part = state.part;
  return { canvas, finish: () => (canvas.changed ? save(page, canvas, part) : (page.held -= 1)) };
}

function strokeTo(stroke, point) {
  stroke.points.push(point);
  for (; stroke.canvas && stroke.drawn < stroke.points.length; stroke.drawn++) {
    drawMask(stroke.canvas.line(stroke.points[Math.max(0, stroke.drawn - 1)], stroke.points[stroke.drawn], size()));
  }
}

async function prompt(clicks) {
  const { page, part } = state, take = pageTaker(page.index), object = await withObject(), frame = page.index;
  const slow = setTimeout(toast, 700, "The tracker is looking at this frame…");
  state.showMask = true;
  await inTurn(async () => {
    const first = take(await ask("prompt", {}, { frame, object, clicks, base: page.revision }, part).finally(() => clearTimeout(slow)));
    toast("");
    if (first.marks[object]?.clicks) take(await ask("refine", {}, { frame, object, base: first.revision }, part));
  });
}

export async function closePolygon() {
  const points = corners, { page, erasing } = state;
  corners = [];
  drawGuide();
  if (points.length < 3) return;
  const { canvas, finish } = paint(page, await withObject(), erasing);
  canvas.polygon(points);
  drawMask();
  finish();
}

/** Whether there was anything to cancel. `one` takes back only a polygon's last corner. */
export function cancel(one = false) {
  const had = corners.length > 0 || drag?.kind === "box";
  corners = one ? corners.slice(0, -1) : [];
  if (drag?.kind === "box") drag = null;
  drawGuide();
  return had;
}

function press(event, pane) {
  const point = toFrame(event, pane);
  document.activeElement.blur();
  if (drag) return;
  event.target.setPointerCapture(event.pointerId);
  if (event.button) return void (drag = { kind: "pan", x: event.clientX, y: event.clientY });
  if (!state.page) return;
  if (isStuck()) return toast("The last change has to be saved or discarded first");
  if (state.tool === "polygon") {
    if (corners.length > 2 && apart(point, corners[0]) < NEAR) return closePolygon();
    return void corners.push(point);
  }
  if (state.tool !== "brush") return void (drag = { kind: "box", from: point });
  const { page, erasing } = state, stroke = (drag = { kind: "stroke", points: [], drawn: 0 });
  const begin = (object) => strokeTo(Object.assign(stroke, paint(page, object, erasing)), stroke.points.at(-1) ?? point);
  stroke.points.push(point);
  stroke.begun = state.object === null ? withObject().then(begin) : begin(state.object);
}

function move(event, pane) {
  pointer = toFrame(event, pane);
  if (drag?.kind === "pan") {
    pan((event.clientX - drag.x) * devicePixelRatio, (event.clientY - drag.y) * devicePixelRatio);
    Object.assign(drag, { x: event.clientX, y: event.clientY });
  } else if (drag?.kind === "stroke") {
    for (const each of [...(event.getCoalescedEvents?.() ?? []), event]) strokeTo(drag, toFrame(each, pane));
  }
  drawGuide();
}

async function release(event, pane) {
  const done = drag, point = toFrame(event, pane);
  drag = null;
  drawGuide();
  if (done?.kind === "stroke") {
    if (done.begun) await done.begun;
    done.finish();
  } else if (done?.kind === "box" && event.type === "pointerup") {
    const [[ax, ay], [bx, by]] = [done.from, point].map(within);
    if (apart(done.from, point) < NEAR) {
      if (state.tool === "box") return toast("Drag a box round the object, or press C to click on it");
      await prompt({ [state.erasing || event.shiftKey ? "negative" : "points"]: [point] });
    } else if (ax !== bx && ay !== by) {
      await prompt({ box: [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)] });
    }
  }
}

let drawn = null; // the bounds of the last guide, so that only those need clearing
export function drawGuide() {
  const path = new Path2D(), dots = [], all = [];
  const place = (point) => (all.push(toScreen(point)), all.at(-1));
  if (pointer && state.tool === "brush") {
    const centre = pointer.map((value) => Math.floor(value) + 0.5), radius = size() / 2;
    [-radius, radius].forEach((reach) => place(centre.map((value) => value + reach)));
    path.arc(...toScreen(centre), radius * view.scale, 0, 2 * Math.PI);
  }
  if (pointer && drag?.kind === "box") {
    const [[ax, ay], [bx, by]] = [drag.from, pointer].map(place);
    path.rect(ax, ay, bx - ax, by - ay);
  }
  for (const point of corners.length && pointer ? [...corners, pointer] : corners) path.lineTo(...place(point));
  if (corners.length) dots.push([place(corners[0]), "#fff"]);
  const clicks = state.tool === "click" && state.page?.marks[state.object]?.clicks;
  if (clicks) dots.push(...clicks.points.map((p) => [place(p), "#fff"]), ...clicks.negative.map((p) => [place(p), "#000"]));
  const ink = state.erasing || state.object === null ? "#fff" : colour(state.object), unit = devicePixelRatio;
  for (const { guide } of shownPanes()) {
    if (drawn) guide.clearRect(...drawn);
    for (const [style, width] of [["#000", 3], [ink, 1.2]]) {
      guide.setLineDash(state.erasing && style === ink ? [4 * unit, 3 * unit] : []);
      Object.assign(guide, { strokeStyle: style, lineWidth: width * unit, lineJoin: "round" }).stroke(path);
    }
    for (const [[x, y], fill] of dots) {
      const dot = new Path2D();
      dot.arc(x, y, 4 * unit, 0, 2 * Math.PI);
      Object.assign(guide, { fillStyle: fill }).fill(dot);
      guide.stroke(dot);
    }
  }
  const [xs, ys] = [0, 1].map((axis) => all.map((point) => point[axis])), [x, y] = [xs, ys].map((v) => Math.min(...v) - 8 * unit);
  drawn = all.length ? [x, y, Math.max(...xs) + 8 * unit - x, Math.max(...ys) + 8 * unit - y] : null;
}

for (const pane of panes) {
  const listen = (type, listener) => pane.guide.canvas.addEventListener(type, (event) => listener(event, pane), { passive: false });
  listen("pointerdown", press);
  listen("pointermove", move);
  listen("pointerup", release);
  listen("pointercancel", release);
  listen("pointerleave", () => drawGuide((pointer = null)));
  listen("dblclick", () => state.tool === "polygon" && closePolygon());
  listen("contextmenu", (event) => event.preventDefault());
  listen("mousedown", (event) => event.button === 1 && event.preventDefault());
  listen("wheel", (event) => {
    event.preventDefault();
    zoom(toFrame(event, pane), 2 ** (-Math.max(-1, Math.min(1, event.deltaY / (event.deltaMode ? 3 : 100))) / 3));
  });
}
on("view", drawGuide);
on("page", drawGuide);
on("frame", () => corners.length && state.frame !== state.page?.index && cancel());
on("part", cancel);
