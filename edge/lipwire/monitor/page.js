// Whatever the daemon says is set as text, never as markup.

const METER_RANGE_DB = 70;
const REASONS = {
  low_confidence: "not clearly a command",
  ambiguous: "fits two phrases about equally",
  no_wake: "the wake word must come first",
  speaker: "not allowed for this speaker",
  no_lips: "no visible mouth moved with it",
  late: "decided too late to act on",
};

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const along = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
let cameraIsOn = false;
let eventsShown = "";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function showState({ ok, message, health, events = [] }) {
  document.body.classList.toggle("stale", !ok);
  Object.assign(byId("problem"), { hidden: ok, textContent: message ?? "" });
  cameraIsOn = ok && !health.muted && health.camera.state !== "off";
  const [status, tone] = !ok ? ["no daemon", "bad"]
    : health.muted ? ["muted", "warn"]
    : health.ok ? ["listening", "good"] : ["needs attention", "bad"];
  Object.assign(byId("status"), { textContent: status, className: `tag ${tone}` });
  if (!cameraIsOn) {
    showPicture({ message: !ok || health.muted ? "No picture." : "No camera is in use. Name one in board.toml." });
  }
  if (!ok) return;
  byId("source").textContent = health.source;
  showGauges(health);
  showHealth(health);
  const latest = events.at(-1);
  const isFresh = latest?.type === "partial" && health.stream_s - latest.decided_s < 1.5;
  byId("partial").textContent = isFresh ? latest.text : "";
  showEvents(events.filter((event) => event.type !== "partial"));
}

function showGauges({ mic, streams, audio_weight }) {
  const onMeter = (db) => along(1 + (db ?? -METER_RANGE_DB) / METER_RANGE_DB);
  byId("level").style.width = onMeter(mic.level_db);
  byId("level").className = mic.peak_db > -0.5 ? "bad" : "good";
  byId("peak").style.left = onMeter(mic.peak_db);
  byId("level-text").textContent =
    mic.level_db === null ? "no sound" : `${Math.round(mic.level_db)} dB, peak ${Math.round(mic.peak_db)}`;
  const audio = streams.includes("audio") ? audio_weight : 0;
  const lips = streams.includes("lips") ? 1 - audio : 0;
  byId("audio-weight").style.width = along(audio);
  byId("lips-weight").style.width = along(lips);
  byId("audio-text").textContent = `sound ${percent(audio)}`;
  byId("lips-text").textContent = `lips ${percent(lips)}`;
}

function showHealth(health) {
  const device = ({ state, problem }, extra = "") =>
    [problem ? `${state}: ${problem}` : state + extra, { ok: "good", off: "", starting: "warn" }[state] ?? "bad"];
  const { mic, camera } = health;
  const rows = {
    Microphone: device(mic),
    Camera: device(camera, camera.fps ? `, ${Math.round(camera.fps)} fps` : ""),
    Face: health.face_in_view ? ["in view", "good"] : ["not tracked"],
    Model: [health.model.split("/").at(-1)],
    Lag: [`${Math.round(1000 * health.lag_s)} ms`],
    "Sound lost": [`${mic.lost_s} s`, mic.gaps ? "warn" : ""],
    CPU: [`${Math.round(health.cpu_percent)}%`],
    Memory: [`${Math.round(health.memory_mb)} MB`],
  };
  byId("health").replaceChildren(...Object.entries(rows).map(([name, [value, tone = ""]]) =>
    element("div", "", element("dt", "", name), element("dd", tone, value))));
}

function showEvents(events) {
  const key = events.map((event) => `${event.boot}${event.type}${event.seq}`).join();
  if (key === eventsShown) return; // redrawing would undo a selection
  eventsShown = key;
  byId("no-events").hidden = events.length > 0;
  byId("events").replaceChildren(...events.reverse().map((event) => {
    const details = [
      event.reason && (REASONS[event.reason] ?? event.reason),
      event.intent && `intent ${event.intent}`,
      ...Object.entries(event.slots ?? {}).map(([name, value]) => `${name} = ${[value].flat().join(", ")}`),
      event.speaker,
      percent(event.confidence),
      event.streams?.join(" + "),
    ];
    return element("li", "",
      element("span", `tag ${event.type}`, event.type),
      element("bdi", "said", event.text ?? event.name),
      element("time", "", new Date(1000 * event.unix_s).toLocaleTimeString()),
      element("p", "", details.filter(Boolean).join(" · ")));
  }));
}

function showPicture({ picture, message }) {
  byId("frame").hidden = !picture;
  Object.assign(byId("no-picture"), { hidden: Boolean(picture), textContent: message ?? "" });
  if (!picture) return;
  byId("picture").src = `data:image/jpeg;base64,${picture.jpeg}`;
  byId("mouth").hidden = !picture.mouth_box;
  if (!picture.mouth_box) return;
  const [x, y, width, height] = picture.mouth_box;
  Object.assign(byId("mouth").style, {
    left: along(x / picture.width),
    top: along(y / picture.height),
    width: along(width / picture.width),
    height: along(height / picture.height),
  });
}

// One request at a time, so a slow link lowers the rate, and none while the tab is out of sight.
async function poll(name, periodMs, isWanted, show) {
  for (;;) {
    if (!document.hidden && isWanted()) {
      show(await fetch(name).then((response) => response.json()).catch(() => (
        { ok: false, message: "The monitor has stopped. Run `lipwire monitor`, and open its new address." })));
    }
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}

poll("state", 150, () => true, showState);
poll("picture", 120, () => cameraIsOn, showPicture);
