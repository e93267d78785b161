import json
import signal
import subprocess
from urllib.parse import unquote

import pytest

from lipwire.errors import InputError
from lipwire.events import Command, Expression, Health
from lipwire.service.mqtt.broker import describe_broker
from lipwire.service.mqtt.topics import Topics, checked_prefix
from support import program

TIMES = {"start_s": 1, "end_s": 2, "decided_s": 2.3, "confidence": 0.9}
AWKWARD = ["a/#", "+", "$SYS", "../x", '<b>"x"</b>', "=1+1", "{{ 1 }}", "nul\0", "\uffff", "불 켜", "a%2F#"]


def command(intent):
    slots = {"state": "on"}
    return Command(text="lamp on", words=(), speaker="ana", streams=(), intent=intent, slots=slots, **TIMES)


def commands_among(listener):
    return [message.topic.rpartition("/")[2] for message in listener.seen if "/command/" in message.topic]


def wait_for_log(process, words):
    assert any(words in line for line in process.stderr)


def test_commands_arrive_and_only_states_are_retained(broker, daemon, bridge):
    broker.start()
    listener, process = broker.listen(), bridge()
    config = json.loads(listener.until("/config").payload)
    listener.until(config["availability_topic"], b"online")
    assert config["event_types"] == ["switch"]

    daemon.publish(command("switch"))
    daemon.publish(Expression(name="smile", **TIMES))
    assert json.loads(listener.until("lipwire/pi/command/switch").payload)["slots"] == {"state": "on"}
    assert json.loads(listener.until(config["state_topic"]).payload)["event_type"] == "switch"
    listener.until("lipwire/pi/expression/smile")

    daemon.health = Health(intents=("dial",), muted=True)
    assert json.loads(listener.until("/config").payload)["event_types"] == ["dial"]
    listener.until("lipwire/pi/status", b"muted")

    latecomer = broker.listen()
    process.terminate()
    latecomer.until("/availability", b"offline")
    assert process.wait(20) == 0
    assert {message.topic.split("/")[-1] for message in latecomer.seen} == {
        "config",
        "status",
        "availability",
    }


def test_any_intent_is_one_topic_level(broker, daemon, bridge):
    broker.start()
    listener = broker.listen()
    bridge("--name", "a/#", "--no-discovery")
    listener.until("lipwire/a%2F%23/availability", b"online")
    for intent in [*AWKWARD, "last"]:
        daemon.publish(command(intent))
    listener.until("/last")
    assert [unquote(level) for level in commands_among(listener)] == [*AWKWARD, "last"]
    assert all(message.topic.startswith("lipwire/a%2F%23/") for message in listener.seen)


def test_nothing_is_replayed_after_an_outage_or_a_freeze(broker, daemon, bridge):
    process = bridge()
    wait_for_log(process, "cannot be reached")
    daemon.publish(command("early"))
    wait_for_log(process, "dropped")
    broker.start()
    broker.listen().until("/availability", b"online")

    broker.stop()
    daemon.publish(command("outage"))
    wait_for_log(process, "dropped")
    process.send_signal(signal.SIGSTOP)  # so that we are listening before it is back
    broker.start()
    listener = broker.listen()
    process.send_signal(signal.SIGCONT)
    listener.until("/config")
    listener.until("/availability", b"online")

    broker.process.send_signal(signal.SIGSTOP)
    daemon.publish(command("freeze"))
    wait_for_log(process, "dropped")
    broker.process.send_signal(signal.SIGCONT)
    daemon.publish(command("fresh"))
    listener.until("/fresh")
    assert commands_among(listener) == ["fresh"]


@pytest.mark.parametrize("casualty", ["daemon", "bridge"])
def test_a_death_shows_as_offline(broker, daemon, bridge, casualty):
    broker.start()
    listener, process = broker.listen(), bridge()
    listener.until("/availability", b"online")
    daemon.stop() if casualty == "daemon" else process.kill()
    assert listener.until("/availability").payload == b"offline"


def test_login_over_tls(broker, daemon, bridge, tmp_path):
    cert, key, users, password = (tmp_path / name for name in ("cert", "key", "users", "password"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=broker"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([program("openssl"), *request.split(), *options], check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", users, "ana", "open sesame"], check=True)
    broker.start(
        f"password_file {users}\ncertfile {cert}\nkeyfile {key}\ncafile {cert}\nrequire_certificate true"
    )
    login = ["--username", "ana", "--password-file", password, "--cert-file", cert, "--key-file", key]

    password.write_text("not this")
    for options, complaint in [([], "not trusted"), (["--ca-file", cert], "refused the login")]:
        refused = bridge(*login, *options, scheme="mqtts")
        assert refused.wait(30) == 2
        message = refused.stderr.read()
        assert complaint in message and "not this" not in message and "Traceback" not in message

    password.write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    listener = broker.listen()
    bridge(*login, "--ca-file", cert, scheme="mqtts")
    listener.until("/availability", b"online")
    daemon.publish(command("switch"))
    assert json.loads(listener.until("/command/switch").payload)["speaker"] == "ana"


@pytest.mark.parametrize(
    ("url", "options", "cure"),
    [
        ("mqtt://ana:secret@broker", {}, "--password-file"),
        ("http://broker", {}, "mqtt://HOST"),
        ("broker:port", {}, "mqtt://HOST"),
        ("mqtt://a..b", {}, "mqtt://HOST"),
        ("broker", {"password": "secret"}, "--username"),
        ("broker", {"ca_file": "ca.pem"}, "mqtts://"),
        ("mqtts://broker", {"ca_file": "absent.pem"}, "absent.pem"),
    ],
)
def test_bad_settings_are_refused_before_connecting(url, options, cure):
    with pytest.raises(InputError, match=cure) as refusal:
        describe_broker(url, **options)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("prefix", ["", "a/#", "$SYS", "a\0"])
def test_a_prefix_must_be_a_topic(prefix):
    with pytest.raises(InputError):
        checked_prefix(prefix, "--prefix")


def test_a_model_with_no_intents_removes_the_entity():
    (_, event_config), (_, sensor_config) = Topics("lipwire", "pi", "homeassistant").discovery([])
    assert not event_config and sensor_config
