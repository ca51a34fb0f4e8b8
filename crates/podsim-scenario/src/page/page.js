// @ts-check
"use strict";

/** @typedef {{label: string, tone: string}} State */
/** @typedef {{at: number, isFault: boolean, state: State | null, title: string, detail: string}} Mark */
/** @typedef {{kind: string, name: string, marks: Mark[]}} Lane */
/** @typedef {{at: number, text: string}} Note */
/** @typedef {{path: string, description: string, seed: number, end: number, failure: Note | null, writesLeftOut: number, lanes: Lane[]}} Run */
/** @typedef {{at: Map<number, number>, width: number}} Scale */

const MARK_WIDTH = 11;
const TICK_WIDTH = 70;
const NAME_WIDTH = 240;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} className
 * @param {string} text
 */
function add(parent, tag, className, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  return child;
}

/** @param {number} seconds */
function clock(seconds) {
  const parts = [[Math.floor(seconds / 3600), "h"], [Math.floor(seconds / 60) % 60, "m"], [+(seconds % 60).toFixed(3), "s"]];
  return parts.filter(([amount]) => amount).flat().join("") || "0s";
}

/**
 * Bursts of a millisecond and pauses of an hour share the page, so a pause's width is its logarithm,
 * and an instant is as wide as the most marks that one lane has in it.
 * @param {Run} run
 * @returns {Scale}
 */
function scaleOf(run) {
  const crowd = new Map([[0, 1], [run.end, 1], [run.failure?.at ?? 0, 1]]);
  for (const lane of run.lanes) {
    for (const [at, marks] of Map.groupBy(lane.marks, (mark) => mark.at)) {
      crowd.set(at, Math.max(crowd.get(at) ?? 0, marks.length));
    }
  }
  const at = new Map();
  let [x, last] = [MARK_WIDTH, 0];
  for (const [instant, marks] of [...crowd].sort(([a], [b]) => a - b)) {
    x += 22 * Math.log2(1 + instant - last);
    at.set(instant, x);
    [x, last] = [x + marks * MARK_WIDTH, instant];
  }
  const stretch = Math.max(1, (byId("chart").clientWidth - NAME_WIDTH - TICK_WIDTH - MARK_WIDTH * 2) / x);
  return { at: new Map([...at].map(([instant, x]) => [instant, x * stretch])), width: x * stretch };
}

/**
 * @param {string} title
 * @param {string} detail
 */
function explain(title, detail) {
  byId("title").textContent = title;
  byId("detail").replaceChildren();
  for (const line of detail.split("\n")) {
    add(byId("detail"), "div", line.startsWith("+ ") ? "added" : line.startsWith("- ") ? "removed" : "", line);
  }
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {Scale} scale
 */
function addTrack(kind, name, scale) {
  const lane = add(byId("chart"), "div", `lane ${kind}`);
  const label = add(lane, "div", "name", name);
  label.title = name;
  label.style.width = `${NAME_WIDTH}px`;
  const track = add(lane, "div", "track");
  track.style.width = `${scale.width + TICK_WIDTH}px`;
  return track;
}

/**
 * @param {HTMLElement} element
 * @param {number | undefined} x
 */
function place(element, x) {
  element.style.left = `${x}px`;
  return element;
}

/**
 * @param {Lane} lane
 * @param {Scale} scale
 */
function drawLane(lane, scale) {
  const track = addTrack(lane.kind, lane.name, scale);
  /** @type {{element: HTMLElement, state: State, x: number} | undefined} */
  let span;
  let x = 0;
  for (const mark of lane.marks) {
    x = Math.max(x + MARK_WIDTH, scale.at.get(mark.at) ?? 0);
    const { state } = mark;
    if (state && (state.label !== span?.state.label || state.tone !== span.state.tone)) {
      if (span) span.element.style.width = `${x - span.x}px`;
      span = { element: place(add(track, "div", `span ${state.tone}`, state.label), x), state, x };
      span.element.title = state.label;
      span.element.style.width = `${scale.width - x}px`;
    }
    const button = place(add(track, "button", mark.isFault ? "mark fault" : "mark"), x);
    button.title = `${clock(mark.at)}: ${mark.title}`;
    button.onclick = () => {
      document.querySelector(".chosen")?.classList.remove("chosen");
      button.classList.add("chosen");
      explain(button.title, mark.detail);
    };
  }
  return track;
}

/** @param {Run} run */
function draw(run) {
  const scale = scaleOf(run);
  const cut = run.writesLeftOut ? ` The first ${run.writesLeftOut} writes are left out.` : "";
  byId("description").textContent = `${run.description} Seed ${run.seed}. Time is not to scale.${cut}`;
  byId("chart").replaceChildren();
  const axis = addTrack("axis", "", scale);
  let free = 0;
  for (const [at, x] of scale.at) {
    if (x < free) continue;
    place(add(axis, "div", "tick", clock(at)), x);
    free = x + TICK_WIDTH;
  }
  const tracks = run.lanes.map((lane) => drawLane(lane, scale));
  explain("Passed", "Click a dot to see what that write changed. Diamonds are faults.");

  const { failure } = run;
  if (!failure) return;
  // The violation follows the last write of its instant.
  const x = [...scale.at].find(([at]) => at > failure.at)?.[1] ?? scale.width;
  tracks.forEach((track) => place(add(track, "div", "violation"), x - MARK_WIDTH / 2));
  const flag = place(add(axis, "button", "violation", "failed"), x - MARK_WIDTH / 2);
  flag.onclick = () => explain(`Failed at ${clock(failure.at)}`, failure.text);
  flag.click();
  flag.scrollIntoView({ inline: "end" });
}

/** @type {Run[]} */
const runs = JSON.parse(byId("data").textContent ?? "[]");
const chooser = /** @type {HTMLSelectElement} */ (byId("runs"));
runs.forEach((run) => add(chooser, "option", "", `${run.failure ? "FAIL" : "ok"} ${run.path}`));
chooser.onchange = () => draw(runs[chooser.selectedIndex]);
if (runs.length > 0) draw(runs[0]);
