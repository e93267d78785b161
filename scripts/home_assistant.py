"""The part of `check_home_assistant` that runs in Home Assistant's Python. lipwire runs as its own programs.

Home Assistant is started with only the integrations under test: no discovery, analytics or front end.
"""

import argparse
import asyncio
import getpass
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable
from contextlib import ExitStack, chdir
from pathlib import Path

import homeassistant

ROOT = Path(__file__).resolve().parents[1]
CLIP = ROOT / "edge/lipwire/bundled/demo.wav"  # "yes", "left", "stop", "right", "no", and a sentence
INTEGRATIONS = ["homeassistant", "http", "automation", "mqtt", "wyoming"]
IMPORTED = ["camera", "hassio"]  # by those, which do not declare them; they are never started
MQTT_PORT, WYOMING_PORT = 1883, 10350
# builtin's words, with "yes" as the wake phrase. Run by lipwire's Python.
MAKE_MODEL = """
from msgspec.structs import replace
from lipwire.model.file import load_model, save_model
from pathlib import Path
model = load_model("builtin")
intents = {name: intent for name, intent in model.grammar.intents.items() if name != "yes"}
save_model(replace(model, grammar=replace(model.grammar, wake="yes", intents=intents)), Path("model.lwm"))
"""
AUTOMATION = {
    "alias": "On left",
    "triggers": {"trigger": "state", "entity_id": "event.shed_command", "not_from": "unavailable"},
    "conditions": "{{ trigger.to_state.attributes.event_type == 'left' }}",
    "actions": {"event": "turned", "event_data": {"text": "{{ trigger.to_state.attributes.text }}"}},
}


def requirements() -> list[str]:
    """What Home Assistant would otherwise install as it starts, with the network that it will not have."""
    package = Path(homeassistant.__file__).parent
    waiting, seen, needed = [*INTEGRATIONS, *IMPORTED], set(), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            manifest = json.loads((package / "components" / name / "manifest.json").read_text())
            needed.update(manifest.get("requirements", ()))
            waiting += manifest.get("dependencies", ())
    return [f"--constraint {package / 'package_constraints.txt'}", *sorted(needed)]


async def shows(claim: str, condition: Callable[[], object]) -> None:
    for _ in range(400):
        if condition():
            print(f"ok    {claim}", flush=True)
            return
        await asyncio.sleep(0.1)
    raise AssertionError(claim)


async def start_home_assistant(folder: Path):
    from homeassistant import bootstrap, config_entries, core, loader
    from homeassistant.core_config import async_process_ha_core_config
    from homeassistant.setup import async_setup_component

    config = {"http": {"server_host": ["127.0.0.1"]}, "automation": [AUTOMATION]}
    (folder / "configuration.yaml").write_text(json.dumps(config))
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    for name in INTEGRATIONS:
        assert await async_setup_component(hass, name, config), name
    await hass.async_start()
    return hass


async def add_integration(hass, name: str, form: dict[str, object]) -> None:
    """As a user does, under Settings."""
    flow = await hass.config_entries.flow.async_init(name, context={"source": "user"})
    done = await hass.config_entries.flow.async_configure(flow["flow_id"], form)
    await shows(f"the {name} integration is set up", lambda: done["result"].state.value == "loaded")


def state_of(hass, entity: str) -> str:
    return state.state if (state := hass.states.get(entity)) else "unavailable"


def attribute(hass, entity: str, name: str) -> object:
    return (state := hass.states.get(entity)) and state.attributes.get(name)


async def check_mqtt(hass, start: Callable[..., object]) -> None:
    from homeassistant.core import callback

    fired, states = [], []
    hass.bus.async_listen("state_changed", callback(lambda event: states.append(event.data["new_state"])))
    hass.bus.async_listen("turned", callback(lambda event: fired.append(event.data["text"])))
    microphone = shlex.join([sys.executable, str(ROOT / "tests/stand_ins.py"), "mic", "clip.raw"])
    start("lipwire", "serve", "--config", "board.toml", "--mic", f"command:{microphone}")
    start("lipwire", "bridge", "mqtt", "--config", "board.toml", "--controls")
    entities = ["event.shed_command", "event.shed_wake_word", "sensor.shed_status", "sensor.shed_speaker"]
    for entity in [*entities, "switch.shed_mute", "button.shed_listen"]:
        await shows(f"{entity} appears", lambda entity=entity: state_of(hass, entity) != "unavailable")
    await shows("the wake word fires its entity", lambda: attribute(hass, entities[1], "text") == "yes")
    await shows("a spoken command fires an automation", lambda: fired[:1] == ["left"])
    await shows(
        "the speaker is named",
        lambda: any(one.entity_id == entities[3] and one.state == "ana" for one in states),
    )
    for service, status in (("turn_on", "muted"), ("turn_off", "listening")):
        await hass.services.async_call("switch", service, {"entity_id": "switch.shed_mute"}, blocking=True)
        await shows(f"the switch makes it {status}", lambda s=status: state_of(hass, entities[2]) == s)
    await hass.services.async_call("button", "press", {"entity_id": "button.shed_listen"}, blocking=True)
    await shows("the button wakes it", lambda: "as after the wake word" in Path("log").read_text())


async def check_expressions(hass, start: Callable[..., object], model: Path, video: Path) -> None:
    start("lipwire", "bridge", "mqtt", "ipc://face", "--name", "face")
    start("lipwire", "serve", model, "--replay", video, "--bind", "ipc://face")
    seen = set()

    def fired(state_change) -> None:
        if (
            state_change.data["entity_id"].startswith("event.face_expression")
            and state_change.data["new_state"]
        ):
            seen.add(state_change.data["new_state"].attributes.get("event_type"))

    hass.bus.async_listen("state_changed", fired)
    await shows("an expression and its release fire its entity", lambda: {"expression", "release"} <= seen)


async def check_wyoming(hass, start: Callable[..., object]) -> None:
    from homeassistant.components import assist_pipeline, stt
    from homeassistant.core import Context

    start("lipwire", "wyoming", "model.lwm")
    await shows(
        "lipwire wyoming is ready",
        lambda: f"ready on tcp://127.0.0.1:{WYOMING_PORT}" in Path("log").read_text(),
    )
    await add_integration(hass, "wyoming", {"host": "127.0.0.1", "port": WYOMING_PORT})
    for entity in ("stt.lipwire", "wake_word.lipwire"):
        await shows(f"{entity} appears", lambda entity=entity: state_of(hass, entity) != "unavailable")
    await assist_pipeline.async_update_pipeline(
        hass,
        assist_pipeline.async_get_pipeline(hass),
        stt_engine="stt.lipwire",
        stt_language="en",
        wake_word_entity="wake_word.lipwire",
        wake_word_id="yes",
    )

    async def satellite():
        sound = Path("clip.raw").read_bytes()
        for first in range(0, len(sound), 1024):
            yield sound[first : first + 1024]
            await asyncio.sleep(0.032)

    told = {}
    await assist_pipeline.async_pipeline_from_audio_stream(
        hass,
        context=Context(),
        event_callback=lambda event: told.update(event.data or {}),
        stt_metadata=stt.SpeechMetadata("en", "wav", "pcm", 16, 16_000, 1),
        stt_stream=satellite(),
        start_stage=assist_pipeline.PipelineStage.WAKE_WORD,
        end_stage=assist_pipeline.PipelineStage.STT,
    )
    assert "stt_output" in told, told
    await shows("a voice pipeline wakes", lambda: told["wake_word_output"]["wake_word_id"] == "yes")
    await shows(
        f"it transcribes what follows: {told['stt_output']}", lambda: told["stt_output"]["text"] == "left"
    )


def prepare() -> None:
    with wave.open(str(CLIP)) as clip:
        Path("clip.raw").write_bytes(clip.readframes(clip.getnframes()))
    Path("ana.csv").write_text(f"path,speaker,text\n{CLIP},ana,\n")
    Path("board.toml").write_text('name = "shed"\nmodel = "model.lwm"\n')
    Path("mosquitto.conf").write_text(
        f"user {getpass.getuser()}\nlistener {MQTT_PORT} 127.0.0.1\nallow_anonymous true\n"
    )
    subprocess.run([Path(shutil.which("lipwire")).with_name("python"), "-c", MAKE_MODEL], check=True)
    subprocess.run(["lipwire", "enrol", "model.lwm", "ana.csv"], check=True, capture_output=True)


async def check(expressions: list[Path] | None) -> None:
    from homeassistant.const import __version__

    with ExitStack() as running, Path("log").open("w") as log:

        def start(*command: object) -> None:
            process = running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            running.callback(process.terminate)

        start("mosquitto", "-c", "mosquitto.conf")
        hass = await start_home_assistant(Path.cwd())
        try:
            print(f"Home Assistant Core {__version__}")
            broker = {"broker": "127.0.0.1", "port": MQTT_PORT}
            others = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
            await add_integration(hass, "mqtt", {**broker, "other_settings": others})
            await check_mqtt(hass, start)
            if expressions:
                await check_expressions(hass, start, *expressions)
            await check_wyoming(hass, start)
            assert not {"zeroconf", "ssdp", "dhcp", "analytics", "cloud"} & hass.config.components
        except Exception:
            print(Path("log").read_text(), *hass.states.async_all(), sep="\n", file=sys.stderr)
            raise
        finally:
            await hass.async_stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requirements", action="store_true", help="only print what pip must install")
    parser.add_argument("--expressions", nargs=2, type=os.path.abspath, metavar=("MODEL", "VIDEO"))
    arguments = parser.parse_args()
    if arguments.requirements:
        print(*requirements(), sep="\n")
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_RUNTIME_DIR"] = os.environ["XDG_STATE_HOME"] = folder
        prepare()
        asyncio.run(check(arguments.expressions))
    print("All passed.")


if __name__ == "__main__":
    main()
