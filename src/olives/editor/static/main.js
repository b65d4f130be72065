// Starts the page, and keeps it up to date.

import "./commands.js";
import { goTo, openClip, refresh } from "./frames.js";
import { categoryOptions, change, showClips, showModes } from "./panels.js";
import { ask, isBusy } from "./server.js";
import { drawMask, grade, panes } from "./stage.js";
import { $, on, state, toast } from "./state.js";

const QUICK_MS = 300, SLOW_MS = 1500;

addEventListener("unhandledrejection", (event) => toast(event.reason.message, "fault"));

let changes = 0;
on("settled", async () => {
  const mine = ++changes;
  state.hasNews = true; // this tab has changed the history, and does not know its newest step yet
  await refresh();
  state.hasNews = mine !== changes;
});

async function poll() {
  if (state.clip && !isBusy() && !document.hidden) await refresh().catch(() => {}); // a change that fails says why
  setTimeout(poll, state.clip?.job?.running ? QUICK_MS : SLOW_MS);
}

for (const name of ["#brightness", "#contrast", "#saturation"]) $(name).oninput = grade;
$("#opacity").oninput = () => drawMask();
$("#frame").onchange = () => goTo(Math.round($("#frame").value));
$("#search").oninput = $("#filter").onchange = showClips;
$("#note").onkeydown = async ({ key, target }) => {
  if (key !== "Enter" || !target.value.trim() || !state.clip) return;
  await change("note", { frame: state.frame, text: target.value });
  target.value = "";
};
for (const { choice } of panes) choice.onchange = () => goTo(state.frame, (choice.dataset.chosen = choice.value));

const project = (state.project = await ask("project"));
document.title = `${project.name} · olives`;
$("#project").textContent = project.name;
$("#category").append(...categoryOptions());
$("#user").value = localStorage.getItem(`name of ${project.user}`) ?? project.user;
$("#user").onchange = () => localStorage.setItem(`name of ${project.user}`, $("#user").value);
showModes();
poll();

const wanted = new URLSearchParams(location.hash.slice(1));
const part = project.clips.find(({ sequence, start }) => sequence === wanted.get("sequence") && start === +wanted.get("start"));
openClip(part ?? project.clips[0], part ? +wanted.get("frame") || 0 : undefined);
