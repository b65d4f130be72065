// Requests. Changes go one at a time and in order, and a stroke that fails waits here until it is saved or given up.

import { $, emit, state } from "./state.js";

export const TAB = crypto.randomUUID();
const RETRY_MS = 1500, KEEPALIVE_BYTES = 60000;

export async function request(name, query = {}, body = undefined, part = state.part) {
  const place = part ? { sequence: part.sequence, start: part.start } : {};
  if (state.project) place.project = state.project.id;
  const text = body && JSON.stringify({ user: $("#user").value.trim() || state.project.user, tab: TAB, ...body });
  const options = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: text,
    keepalive: name === "draw" && text.length < KEEPALIVE_BYTES, // it arrives even if the tab is closed now
  };
  const reply = await fetch(`api/${name}?${new URLSearchParams({ ...place, ...query })}`, options).catch(() => {
    throw new Error("The editor's server does not answer. Start it again; this tab can stay open");
  });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The server refused this (${reply.status})`), { status: reply.status });
}

export const ask = async (...given) => (await request(...given)).json();

let last = Promise.resolve(), waiting = 0, decide = null, isLost = false;
export const isBusy = () => waiting > 0;
export const isStuck = () => !$("#failure").hidden;

/** Run `work` after every earlier change. */
export function inTurn(work) {
  waiting += 1;
  showState();
  const done = last.then(work);
  done.then(() => (isLost = false), ({ status }) => (isLost = !status || status >= 500));
  const result = done.finally(() => {
    waiting -= 1;
    showState();
    if (!waiting) emit("settled");
  });
  last = result.catch(() => {});
  return result.then(); // a promise of its own, so that a failure that nobody handles is shown
}

/** Try `send` until it succeeds, or is given up: then the result is null. After a conflict, it is told to insist. */
export async function persist(send) {
  let insist = false;
  try {
    for (;;) {
      try {
        return await send(insist);
      } catch (error) {
        const conflict = error.status === 409;
        $("#failure span").textContent = `Not saved. ${error.message}.`;
        $("[data-do=retry]").textContent = conflict ? "Add my stroke to it" : "Try again";
        $("[data-do=discard]").hidden = error.status === 507; // it is recorded, and only its file is missing
        $("#failure").hidden = false;
        showState();
        const again = await new Promise((resolve) => {
          decide = resolve;
          if (!conflict) setTimeout(resolve, RETRY_MS, true);
        });
        if (!again) return null;
        insist = conflict;
      }
    }
  } finally {
    $("#failure").hidden = true;
  }
}

export const answer = (again) => decide?.(again);

function showState() {
  $("#saved").textContent = isStuck() ? "Not saved" : waiting ? "Saving…" : isLost ? "Not saved" : "Saved";
}

addEventListener("beforeunload", (event) => isBusy() && event.preventDefault());
