// Label maps. A pixel belongs to a shape if its centre does, whatever the zoom.

export function fromRuns({ values, ends }) {
  const labels = new Uint8Array(ends.at(-1));
  values.forEach((value, at) => value && labels.fill(value, at ? ends[at - 1] : 0, ends[at]));
  return labels;
}

/** The lengths of the runs off and on a label, by turns. */
export function toRuns(labels, id) {
  const runs = [];
  for (let at = 0; at < labels.length; ) {
    const start = labels.indexOf(id, at);
    if (start < 0) return [...runs, labels.length - at];
    let end = start;
    while (labels[end] === id) end += 1;
    runs.push(start - at, end - start);
    at = end;
  }
  return runs;
}

export class Canvas {
  /** Erasing takes away only the object itself. */
  constructor(labels, width, id, erasing) {
    Object.assign(this, { labels, width, height: labels.length / width, id, erasing, changed: false, covered: new Uint8Array(labels.length) });
  }

  set(x, y) {
    const at = y * this.width + x;
    this.covered[at] = 1;
    if ((this.labels[at] === this.id) !== this.erasing) return;
    this.labels[at] = this.erasing ? 0 : this.id;
    this.changed = true;
  }

  /** A round-ended line between the pixels under two points. Gives its bounds. */
  line(from, to, size) {
    const [ax, ay, bx, by] = [...from, ...to].map(Math.floor), radius = size / 2, reach = Math.floor(radius);
    const dx = bx - ax, dy = by - ay, length = dx * dx + dy * dy || 1;
    const left = Math.max(0, Math.min(ax, bx) - reach), right = Math.min(this.width, Math.max(ax, bx) + reach + 1);
    const top = Math.max(0, Math.min(ay, by) - reach), bottom = Math.min(this.height, Math.max(ay, by) + reach + 1);
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++) {
        const along = Math.max(0, Math.min(1, ((x - ax) * dx + (y - ay) * dy) / length));
        if ((x - ax - along * dx) ** 2 + (y - ay - along * dy) ** 2 <= radius * radius) this.set(x, y);
      }
    }
    return [left, top, right, bottom];
  }

  polygon(points) {
    for (let y = 0; y < this.height; y++) {
      const crossings = points.flatMap(([ax, ay], at) => {
        const [bx, by] = points[(at + 1) % points.length];
        return ay <= y + 0.5 === by <= y + 0.5 ? [] : [Math.ceil(ax + ((y + 0.5 - ay) / (by - ay)) * (bx - ax) - 0.5)];
      });
      crossings.sort((a, b) => a - b);
      for (let at = 0; at < crossings.length; at += 2) {
        for (let x = Math.max(0, crossings[at]); x < Math.min(this.width, crossings[at + 1]); x++) this.set(x, y);
      }
    }
  }
}
