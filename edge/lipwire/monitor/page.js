// Whatever the daemon says is set as text, never as markup. A node is written only when it changes:
// rewriting it would undo a selection, and a screen reader would say it again.

const METER_RANGE_DB = 70;
const PATIENCE_MS = 2200; // with the wait between requests, a stalled connection shows within 3 s
const MOST_EVENTS = 200;
const ADVICE = {
  low_confidence: ({ word }) => word
    ? `The word “${word}” was unclear. Say it again, closer. If that keeps happening, record takes of it and train again.`
    : "It was not clearly a command. Say it again, closer to the microphone.",
  ambiguous: ({ word }) =>
    `${word ? `The word “${word}”` : "It"} fits another command about as well. Say it more slowly, or reword one of the two.`,
  inside_speech: () => "It was part of other speech. Pause for half a second before and after a command.",
  not_a_command: () => "What followed the wake phrase is no command. Use the exact words: `lipwire inspect` lists them.",
  interrupted: () => "Part of it was lost, muted or under the board's own sound. Say it again.",
  no_wake: () => "Say the wake phrase first, and the command straight after it.",
  speaker: () => "This speaker is not allowed to give it. Add them to the intent's `speakers`, or `lipwire enrol` more of their voice.",
  no_lips: () => "No visible mouth moved with it. Face the camera while you speak.",
  late: () => "It was decided too late to act on. Say it again, and stop other programs if that recurs.",
};
const NO_CONNECTION = {
  status: "no connection",
  title: "This page has lost its connection, so it cannot tell whether lipwire is listening.",
  fix: "Check the SSH tunnel. If the monitor has stopped, run `lipwire monitor` and open its new address.",
};

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const along = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
const lastShown = new Map();
let cameraIsOn = false;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function hasChanged(id, ...values) {
  const before = lastShown.get(id);
  return before !== lastShown.set(id, JSON.stringify(values)).get(id);
}

function setText(id, textContent, className = "") {
  if (hasChanged(id, textContent, className)) Object.assign(byId(id), { textContent, className });
}

// For lipwire's own sentences, which put commands between backticks.
function prose(text) {
  return text.split("`").map((piece, place) => place % 2 ? element("code", "", piece) : piece);
}

function setProse(id, text) {
  if (hasChanged(id, text)) byId(id).replaceChildren(...prose(text));
}

function showState(state) {
  if (!state) return showOutage(NO_CONNECTION);
  const { message, health, events, troubles } = state;
  if (!health) return showOutage({ status: "no daemon", title: "The daemon does not answer.", fix: message });
  const [status, tone] = health.muted ? ["muted", "warn"] : health.ok ? ["listening", "good"] : ["needs attention", "bad"];
  setText("status", status, `tag ${tone}`);
  setText("source", health.source);
  showProblems(troubles.map(({ check, detail, fix }) => ({ title: `The ${check} needs attention.`, detail, fix })));
  cameraIsOn = !health.muted && health.camera.state !== "off";
  if (health.muted) {
    hidePicture("Muted: nothing is recognised, and no picture is shown. To listen again, run `lipwire ctl unmute`.");
  } else if (!cameraIsOn) {
    hidePicture("No camera is in use. Name one in board.toml, or with `--camera`.");
  }
  byId("readings").hidden = false;
  showGauges(health);
  showHealth(health);
  const latest = events.at(-1);
  const isFresh = latest?.type === "partial" && health.stream_s - latest.decided_s < 1.5;
  setText("partial", isFresh ? latest.text : "");
  showEvents(events.filter((event) => event.type !== "partial"));
}

function showOutage(outage) {
  forgetState(outage.status, "bad");
  showProblems([outage]);
}

// Nothing that may no longer be true stays on show.
function forgetState(status, tone) {
  cameraIsOn = false;
  setText("status", status, `tag ${tone}`);
  setText("partial", "");
  byId("readings").hidden = true;
  hidePicture("No picture until the daemon answers.");
}

function showProblems(problems) {
  if (!hasChanged("problems", problems)) return;
  byId("problems").replaceChildren(...problems.map(({ title, detail, fix }) => element("div", "",
    element("strong", "bad", title),
    ...(detail ? [element("samp", "", detail)] : []),
    element("p", "", ...prose(fix)))));
}

function showGauges({ mic, streams, audio_weight }) {
  const onMeter = (db) => along(1 + (db ?? -METER_RANGE_DB) / METER_RANGE_DB);
  byId("level").style.width = onMeter(mic.level_db);
  byId("level").className = mic.peak_db > -0.5 ? "bad" : "good";
  byId("peak").style.left = onMeter(mic.peak_db);
  setText("level-text",
    mic.level_db === null ? "no sound" : `${Math.round(mic.level_db)} dB, peak ${Math.round(mic.peak_db)}`);
  const audio = streams.includes("audio") ? audio_weight : 0;
  const lips = streams.includes("lips") ? 1 - audio : 0;
  byId("audio-weight").style.width = along(audio);
  byId("lips-weight").style.width = along(lips);
  setText("audio-text", `sound ${percent(audio)}`);
  setText("lips-text", `lips ${percent(lips)}`);
}

function showHealth({ mic, camera, model, lag_s, cpu_percent, memory_mb }) {
  const tone = ({ state }) => ({ ok: "good", off: "", starting: "warn" })[state] ?? "bad";
  setText("mic", mic.state, tone(mic));
  setText("camera", camera.state + (camera.fps ? `, ${Math.round(camera.fps)} fps` : ""), tone(camera));
  setText("model", model.split("/").at(-1));
  setText("lag", `${Math.round(1000 * lag_s)} ms`);
  setText("lost", `${mic.lost_s} s`, mic.gaps ? "warn" : "");
  setText("cpu", `${Math.round(cpu_percent)}%`);
  setText("memory", `${Math.round(memory_mb)} MB`);
}

function showEvents(events) {
  const list = byId("events");
  const listed = new Set([...list.children].map((item) => item.dataset.key));
  const fresh = events.filter((event) => !listed.has(keyOf(event)));
  if (!fresh.length) return;
  byId("no-events").hidden = true;
  const { scrollTop, scrollHeight } = list;
  list.prepend(...fresh.reverse().map(eventItem));
  if (scrollTop) list.scrollTop = scrollTop + list.scrollHeight - scrollHeight; // keep the reader's place
  while (list.children.length > MOST_EVENTS) list.lastChild.remove();
}

function keyOf({ boot, type, seq }) {
  return `${boot} ${type} ${seq}`;
}

function eventItem(event) {
  const details = [
    event.intent && `intent ${event.intent}`,
    ...Object.entries(event.slots ?? {}).map(([name, value]) => `${name} = ${[value].flat().join(", ")}`),
    event.speaker && `speaker ${event.speaker}`,
    "confidence" in event && `confidence ${percent(event.confidence)}`,
    "held_s" in event && `held for ${event.held_s.toFixed(1)} s`,
    event.streams?.length && `from ${event.streams.join(" + ")}`,
  ];
  const advice = event.reason && (ADVICE[event.reason]?.(event) ?? event.reason);
  const item = element("li", "",
    element("span", `tag ${event.type}`, event.type),
    element("bdi", "said", event.text ?? event.name),
    element("time", "", new Date(1000 * event.unix_s).toLocaleTimeString()),
    ...(advice ? [element("p", "advice", ...prose(advice))] : []),
    element("p", "", details.filter(Boolean).join(" · ")));
  item.dataset.key = keyOf(event);
  return item;
}

function hidePicture(reason) {
  byId("frame").hidden = byId("aim").hidden = true;
  byId("picture").removeAttribute("src");
  byId("no-picture").hidden = false;
  setProse("no-picture", reason);
}

function showPicture(view) {
  if (!cameraIsOn) return; // it was asked for before a mute or an outage
  if (!view?.picture) return hidePicture(view?.message ?? "The picture is not arriving. The connection is too slow.");
  const { picture, framing, advice } = view;
  byId("frame").hidden = byId("aim").hidden = false;
  byId("no-picture").hidden = true;
  byId("picture").src = `data:image/jpeg;base64,${picture.jpeg}`;
  setText("framing", framing, `tag ${framing === "well placed" ? "good" : "warn"}`);
  setProse("framing-advice", advice);
  byId("mouth").hidden = !picture.mouth_box;
  if (!picture.mouth_box) return;
  const [x, y, width, height] = picture.mouth_box;
  byId("mouth").className = framing === "well placed" ? "placed" : "";
  Object.assign(byId("mouth").style, {
    left: `${100 * x / picture.width}%`,
    top: `${100 * y / picture.height}%`,
    width: along(width / picture.width),
    height: along(height / picture.height),
  });
}

// One request at a time, so a slow link lowers the rate, and none while the tab is out of sight.
// `show` gets null when no answer comes in time.
async function poll(name, periodMs, isWanted, show) {
  for (;;) {
    if (!document.hidden && isWanted()) {
      const answer = await fetch(name, { signal: AbortSignal.timeout(PATIENCE_MS) })
        .then((response) => response.json()).catch(() => null);
      if (!document.hidden) show(answer);
    }
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}

document.addEventListener("visibilitychange", () => forgetState("connecting", ""));
poll("state", 150, () => true, showState);
poll("picture", 120, () => cameraIsOn, showPicture);
