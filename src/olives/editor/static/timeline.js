// A row for each object, and a column for each frame.

import { goTo } from "./frames.js";
import { $, colour, element, emit, on, state } from "./state.js";

const ROW = 16, TOP = 12, LABEL = 26;
const INKS = { tracked: "#56616b", doubtful: "#f2a33c", prompted: "#5fb0f5", edited: "#f4f4f0", kept: "#b5c95a", unknown: "#8a78b8" };
const LINES = { absent: INKS.tracked, erased: INKS.edited };
const canvas = $("#timeline"), context = canvas.getContext("2d");

export const objectIds = () => [...new Set([...Object.keys(state.clip.timeline).map(Number), ...state.added])].sort((a, b) => a - b);
const cell = () => (canvas.clientWidth - LABEL) / (state.clip.stop - state.clip.start);

function draw() {
  const ids = state.clip ? objectIds() : [], height = TOP + ROW * Math.max(1, ids.length);
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
  if (!state.clip) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  const width = cell(), gap = width > 5 ? 1 : 0, left = (frame) => LABEL + (frame - state.clip.start) * width;
  const fill = (ink, ...box) => Object.assign(context, { fillStyle: ink }).fillRect(...box);
  fill("#212326", LABEL, TOP, canvas.clientWidth, height);
  ids.forEach((id, row) => {
    const y = TOP + row * ROW;
    fill(colour(id), 0, y + 2, id === state.object ? 7 : 3, ROW - 4);
    Object.assign(context, { fillStyle: "#e3e4e0", font: "11px system-ui" }).fillText(id, 9, y + 12);
    const cells = (state.clip.timeline[id] ?? []).map((name, at) => [name, left(state.clip.start + at)]);
    // In a long clip many frames share a pixel, and those that matter go on top.
    for (const [name, x] of cells.sort((a, b) => (a[0] !== "tracked") - (b[0] !== "tracked"))) {
      if (INKS[name]) fill(INKS[name], x, y + 2, Math.max(1, width - gap), ROW - 4);
      if (LINES[name]) fill(LINES[name], x, y + ROW / 2, Math.max(1, width - gap), 1);
    }
  });
  for (const note of state.clip.notes) if (!note.done) fill("#ee6a5f", left(note.frame), 3, Math.max(2, width - gap), 6);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 }).strokeRect(left(state.frame), 1, Math.max(1, width - gap), height - 2);
}

function point(event) {
  if (!state.clip || !event.buttons) return;
  if (event.type === "pointerdown") {
    canvas.setPointerCapture(event.pointerId);
    state.object = objectIds()[Math.floor((event.offsetY - TOP) / ROW)] ?? state.object;
    emit("clip");
  }
  goTo(state.clip.start + Math.floor((event.offsetX - LABEL) / cell()));
}

canvas.addEventListener("pointerdown", point);
canvas.addEventListener("pointermove", point);
new ResizeObserver(draw).observe($("#rows"));
for (const name of ["part", "clip", "frame"]) on(name, draw);
for (const [name, ink] of Object.entries(INKS)) {
  const swatch = element("i");
  swatch.style.background = ink;
  $("#legend").append(swatch, name);
}
