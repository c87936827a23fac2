import { element, map, showClip, spaced } from "./clips.js";

const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const MOVES = { MoveAhead: "ArrowUp", RotateLeft: "ArrowLeft", RotateRight: "ArrowRight", LookUp: "w", LookDown: "s", Done: "d" };
const KEYS = "1234567890qwertyuiopasdfghjklzxcvbnm";
const ARROWS = { ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→" };
const PICKS = { ArrowLeft: "a", ArrowRight: "b", ArrowDown: "cannot tell" };
const MOST_WAITING_STEPS = 4;
let state, mode, token, noticeTimer, start = 0, driveStart = 0, queue = Promise.resolve(), waiting = 0;

async function call(name, fields = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error("tutee serve is not running. Start it again: your answers are kept.");
  });
  const reply = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (reply.error) throw new Error(reply.error);
  return reply;
}

function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), 8000);
}

// One at a time, in the order in which the person acted.
function enqueue(work) {
  waiting += 1;
  $("busy").textContent = "Working…";
  queue = queue.then(work).catch((error) => notify(error.message)).finally(() => {
    if (--waiting === 0) $("busy").textContent = "";
  });
}

const change = (name, fields) => enqueue(async () => {
  showState(await call(name, fields));
  if (mode !== "drive") await VIEWS[mode]();
});

const VIEWS = {
  async watch() {
    showClip($("watched"), await call("watch", { start }), state.order);
  },
  async compare() {
    const question = await call("question");
    if (!(token = question.token)) return notify("There is nothing new to compare.");
    showClip($("clip-a"), question.a, state.order, question.b);
    showClip($("clip-b"), question.b, state.order, question.a);
  },
  async drive() {
    showDrive(await call("start_drive", { start: driveStart++ }));
  },
};

function open(next) {
  mode = location.hash = next;
  for (const tab of all("[data-mode]")) $(tab.dataset.mode).hidden = (tab.ariaSelected = `${tab.dataset.mode === mode}`) === "false";
  enqueue(VIEWS[mode]);
}

// The other weights keep their proportions.
function slid(index, value) {
  const others = state.order.map((name, at) => (at === index ? 0 : state.weights[name] + 1e-9));
  const total = others.reduce((sum, one) => sum + one);
  return others.map((one, at) => (at === index ? value : ((1 - value) * one) / total));
}

function showWeights(weights) {
  all(".objective").forEach((row, index) => {
    row.querySelector("input").value = weights[index];
    row.querySelector("output").textContent = `${Math.round(100 * weights[index])}%`;
  });
}

function build() {
  $("run").textContent = `${state.run} · ${state.task}`;
  $("objectives").append(...state.order.map((name, index) => element("label", { className: "objective" },
    element("b", {}, spaced(name)), element("output"), element("small", {}, state.descriptions[name]),
    element("input", {
      type: "range", min: 0, max: 1, step: 0.01, name, ariaLabel: spaced(name),
      oninput: (event) => showWeights(slid(index, +event.target.value)),
      onchange: (event) => change("slide", { weights: slid(index, +event.target.value) }),
    }),
  )));
  $("controls").append(...state.controls.map((control, index) => {
    const key = Object.hasOwn(MOVES, control) ? MOVES[control] : KEYS[index];
    const onclick = () => waiting < MOST_WAITING_STEPS && enqueue(async () => showDrive(await call("drive", { control })));
    return element("button", { value: key, onclick }, control, element("kbd", {}, ARROWS[key] ?? key));
  }));
}

function showState(next) {
  state = next;
  if (!$("objectives").children.length) build();
  showWeights(state.order.map((name) => state.weights[name]));
  for (const slider of all(".objective input")) {
    state.intervals[slider.name].forEach((end, side) => slider.style.setProperty(side ? "--high" : "--low", `${100 * end}%`));
  }
  const doubts = state.evidence.length ? state.inseparable.slice(0, 2) : [];
  $("doubts").replaceChildren(...doubts.map(([a, b]) => element("li", {}, `Cannot yet separate ${spaced(a)} from ${spaced(b)}.`)));
  $("evidence").replaceChildren(...state.evidence.map((text) => element("li", {}, text)));
  $("saved").replaceChildren(new Option("Open…", ""), ...state.saved.map((name) => new Option(name)));
  $("saved").hidden = !state.saved.length;
  $("undo").disabled = !state.can_undo;
  if (state.notice) notify(state.notice);
}

function showDrive(view) {
  const goal = view.goal?.length ? `Find the ${view.goal[0]}, your way.` : "Do the task your way.";
  $("driven").textContent = view.ended ? `The episode ended after ${view.steps} steps.` : `${goal} Step ${view.steps}.`;
  if (view.picture) $("camera").replaceChildren(element("img", { src: view.picture, alt: "What the agent sees" }));
  if (view.observation) $("camera").replaceChildren(view.observation.join(", "));
  if (view.plan) $("drive-map").replaceChildren(map(view, 0));
  $("use-drive").disabled = !view.steps;
}

function submitted(form, input, name, field) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    change(name, { [field]: $(input).value });
    $(input).value = "";
  };
}

submitted("say", "text", "say", "text");
submitted("save", "name", "save", "name");
for (const tab of all("[data-mode]")) tab.onclick = () => open(tab.dataset.mode);
for (const button of all("[data-pick]")) {
  button.onclick = () => {
    if (token) change("answer", { token, pick: button.dataset.pick });
    token = null;
  };
}
$("saved").onchange = () => change("load", { name: $("saved").value });
$("undo").onclick = () => change("undo");
$("restart").onclick = () => change("restart");
$("elsewhere").onclick = () => { start += 1; enqueue(VIEWS.watch); };
$("new-drive").onclick = () => enqueue(VIEWS.drive);
$("use-drive").onclick = () => { change("use_drive"); enqueue(VIEWS.drive); };
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = mode === "drive" ? all("#controls button").find((one) => one.value === event.key)
    : mode === "compare" && !event.repeat && all("[data-pick]").find((one) => one.dataset.pick === PICKS[event.key]);
  if (button) {
    event.preventDefault();
    button.click();
  }
});
enqueue(async () => {
  showState(await call("state"));
  open(Object.keys(VIEWS).find((name) => `#${name}` === location.hash) ?? "watch");
});
