// The panes. They share one zoom and one pan, and the mask is drawn once, at the screen's own resolution.

import { $, emit, state } from "./state.js";

export const panes = [...document.querySelectorAll(".pane")].map((root) => {
  const [picture, mask, guide] = [...root.querySelectorAll("canvas")].map((canvas) => canvas.getContext("2d"));
  return { root, picture, mask, guide, choice: root.querySelector("select"), bitmap: null };
});
export const shownPanes = () => panes.filter((pane) => !pane.root.hidden);

/** A frame's pixel (x, y) lies at (x · scale + left, y · scale + top), in the screen's own pixels. */
export const view = { scale: 1, left: 0, top: 0, fitted: true };
let overlay = new ImageData(1, 1), columns, rows, isStale = false;

export function toFrame(event, pane) {
  const box = pane.root.getBoundingClientRect();
  const x = (event.clientX - box.left) * devicePixelRatio, y = (event.clientY - box.top) * devicePixelRatio;
  return [(x - view.left) / view.scale, (y - view.top) / view.scale];
}

export const toScreen = ([x, y]) => [x * view.scale + view.left, y * view.scale + view.top];

export function fit() {
  if (!state.clip) return;
  const { width, height } = state.clip, scale = Math.min(overlay.width / width, overlay.height / height);
  const left = Math.round((overlay.width - width * scale) / 2), top = Math.round((overlay.height - height * scale) / 2);
  Object.assign(view, { scale, left, top, fitted: true });
  redraw();
}

export function zoom([x, y], factor) {
  const scale = Math.min(128, Math.max(0.05, view.scale * factor));
  pan(x * (view.scale - scale), y * (view.scale - scale));
  view.scale = scale;
}

export function pan(across, down) {
  Object.assign(view, { left: view.left + across, top: view.top + down, fitted: false });
  redraw();
}

/** At the next refresh of the screen, however often it is asked for. */
export function redraw() {
  if (!isStale) requestAnimationFrame(() => isStale && draw());
  isStale = true;
}

export function draw() {
  isStale = false;
  const { width, height } = state.clip ?? {};
  for (const { picture, bitmap } of shownPanes()) {
    picture.clearRect(0, 0, overlay.width, overlay.height);
    picture.imageSmoothingEnabled = view.scale < 3;
    if (bitmap && width) picture.drawImage(bitmap, view.left, view.top, width * view.scale, height * view.scale);
  }
  // For each column and row of the screen, and one more on either side: the frame's, or -1.
  const places = (count, offset, limit) =>
    Int32Array.from({ length: count + 2 }, (_, at) => {
      const place = Math.floor((at - 0.5 - offset) / view.scale);
      return place >= 0 && place < limit ? place : -1;
    });
  [columns, rows] = [places(overlay.width, view.left, width), places(overlay.height, view.top, height)];
  drawMask();
  emit("view");
}

/** All of it, or the part that shows some bounds of the frame. */
export function drawMask(bounds) {
  if (isStale || !columns) return;
  const [x0, y0, x1, y1] = bounds ? [...toScreen(bounds), ...toScreen(bounds.slice(2))] : [0, 0, Infinity, Infinity];
  const left = Math.max(0, Math.floor(x0) - 2), right = Math.min(overlay.width, Math.ceil(x1) + 2);
  const top = Math.max(0, Math.floor(y0) - 2), bottom = Math.min(overlay.height, Math.ceil(y1) + 2);
  if (left >= right || top >= bottom) return;
  const pixels = new Uint32Array(overlay.data.buffer), labels = state.showMask && state.page?.labels;
  const tints = (alpha) => Uint32Array.from(state.project.colours, ([r, g, b]) => r | (g << 8) | (b << 16) | (alpha << 24));
  const fills = labels && tints(Math.round(255 * $("#opacity").value)), edges = labels && state.outline ? tints(255) : fills;
  for (let y = top; y < bottom; y++) {
    const start = y * overlay.width;
    pixels.fill(0, start + left, start + right);
    if (!labels || rows[y + 1] < 0) continue;
    const line = rows[y + 1] * state.clip.width;
    const above = rows[y] < 0 ? line : rows[y] * state.clip.width, below = rows[y + 2] < 0 ? line : rows[y + 2] * state.clip.width;
    for (let x = left; x < right; x++) {
      const column = columns[x + 1], id = column < 0 ? 0 : labels[line + column];
      if (!id) continue;
      const inner = labels[above + column] === id && labels[below + column] === id
        && (columns[x] < 0 || labels[line + columns[x]] === id) && (columns[x + 2] < 0 || labels[line + columns[x + 2]] === id);
      pixels[start + x] = inner ? fills[id] : edges[id];
    }
  }
  for (const { mask } of shownPanes()) mask.putImageData(overlay, 0, 0, left, top, right - left, bottom - top);
}

/** The sliders grade the dark footage, and a lone view of any kind. A bright view beside it would burn out. */
export function grade() {
  const [stops, contrast, saturation] = ["#brightness", "#contrast", "#saturation"].map((name) => +$(name).value);
  const filter = `brightness(${2 ** stops}) contrast(${contrast}) saturate(${saturation})`;
  const hasDark = shownPanes().some((pane) => pane.choice.value === "dark");
  for (const { picture, choice } of panes) {
    const isGraded = (stops || contrast !== 1 || saturation !== 1) && (choice.value === "dark" || !hasDark);
    picture.canvas.style.filter = isGraded ? filter : "";
  }
}

export function resize() {
  const box = panes[0].root.getBoundingClientRect();
  const [width, height] = [box.width, box.height].map((side) => Math.max(1, Math.ceil(side * devicePixelRatio)));
  const [across, down] = [(width - overlay.width) / 2, (height - overlay.height) / 2];
  overlay = new ImageData(width, height);
  for (const canvas of document.querySelectorAll(".pane canvas")) {
    Object.assign(canvas, { width, height });
    Object.assign(canvas.style, { width: `${width / devicePixelRatio}px`, height: `${height / devicePixelRatio}px` });
  }
  view.fitted ? fit() : pan(across, down);
}

new ResizeObserver(resize).observe(panes[0].root);
