import json
import signal
import socket
import ssl
import subprocess
import time
from urllib.parse import unquote

import msgspec
import pytest

from lipwire.bridges.mqtt.broker import describe_broker
from lipwire.bridges.mqtt.topics import Topics, checked_prefix
from lipwire.bridges.settings import MqttSettings
from lipwire.errors import InputError
from lipwire.events import Command, Expression, Health, Release, Wake
from lipwire.service import control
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
        ("broker", {"password_file": __file__}, "--username"),
        ("broker", {"ca_file": "ca.pem"}, "mqtts://"),
        ("mqtts://broker", {"ca_file": "absent.pem"}, "absent.pem"),
    ],
)
def test_bad_settings_are_refused_before_connecting(url, options, cure):
    with pytest.raises(InputError, match=cure) as refusal:
        describe_broker(MqttSettings(url, **options))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("prefix", ["", "a/#", "$SYS", "a\0"])
def test_a_prefix_must_be_a_topic(prefix):
    with pytest.raises(InputError):
        checked_prefix(prefix, "--prefix")


def test_a_model_with_no_intents_removes_the_entity():
    event_config, sensor_config = Topics("lipwire", "pi", "homeassistant").discovery(Health()).values()
    assert not event_config and sensor_config


def entities_at(broker):
    """What Home Assistant would find if it started now, by name."""
    listener = broker.listen()
    listener.client.publish("end")
    listener.until("end")
    configs = [
        json.loads(one.payload) for one in listener.seen if one.topic.endswith("/config") and one.retain
    ]
    return {config["name"]: config for config in configs}


def test_the_wake_word_each_expression_and_the_speaker_are_entities(broker, daemon, bridge):
    daemon.health = Health(intents=("timer",), wake="shed", expressions=("smile", "a/#"), speaker_count=2)
    broker.start()
    listener = broker.listen()
    bridge()
    listener.until("/availability", b"online")
    entities = entities_at(broker)
    assert set(entities) == {
        "Command",
        "Status",
        "Wake word",
        "Speaker",
        "Expression smile",
        "Expression a/#",
    }
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)

    def shown_by(name):
        state = json.loads(listener.until(entities[name]["state_topic"]).payload)
        assert state["event_type"] in entities[name]["event_types"]
        return state

    daemon.publish(Wake(text="shed", words=(), speaker=None, streams=(), **TIMES))
    listener.until(entities["Speaker"]["state_topic"], b"None")
    assert shown_by("Wake word")["text"] == "shed"
    daemon.publish(msgspec.structs.replace(command("timer"), slots={"minutes": 5, "digit": [1, 2]}))
    listener.until(entities["Speaker"]["state_topic"], b"ana")
    assert shown_by("Command")["slots"] == {"minutes": 5, "digit": [1, 2]}
    daemon.publish(Expression(name="a/#", **TIMES))
    assert shown_by("Expression a/#")["event_type"] == "expression"
    daemon.publish(Release(name="a/#", held_s=1.5, start_s=1, end_s=2.5, decided_s=2.6))
    listener.until("lipwire/pi/release/a%2F%23")
    assert shown_by("Expression a/#") == {"event_type": "release", "held_s": 1.5}


def test_entities_that_the_model_has_lost_go_away_also_across_a_restart(broker, daemon, bridge):
    daemon.health = Health(wake="shed", expressions=("smile", "frown"))
    broker.start()
    listener, process = broker.listen(), bridge()
    listener.until("/availability", b"online")
    daemon.health = Health(expressions=("smile", "frown"))
    listener.until("/wake/config", b"")
    process.terminate()
    listener.until("/availability", b"offline")
    daemon.health = Health(expressions=("smile",))
    bridge()
    while "/expression_" not in listener.until("/config", b"").topic:
        pass
    assert set(entities_at(broker)) == {"Status", "Expression smile"}


def test_controls_are_opt_in_and_take_no_old_or_odd_order(broker, serve, bridge, daemon, talking_mic):
    served = serve("builtin", "--mic", talking_mic)
    served.expect("health")
    daemon.endpoint = served.endpoint
    broker.start()
    listener, without = broker.listen(), bridge("--name", "pi")
    listener.until("/availability", b"online")
    assert not {"Mute", "Listen"} & set(entities_at(broker))
    listener.client.publish("lipwire/pi/mute/set", "ON", retain=True)
    time.sleep(0.3)
    without.terminate()
    listener.until("/availability", b"offline")

    process = bridge("--name", "pi", "--controls")
    wait_for_log(process, "retained")
    listener.until("/availability", b"online")
    mute, listen = (entities_at(broker)[name] for name in ("Mute", "Listen"))
    listener.client.publish(mute["command_topic"], b'\xff{"do": "reload"}')
    wait_for_log(process, "not ON or OFF")
    assert not served.ask(control.Status()).health.muted
    for order in (b"ON", b"OFF"):
        listener.client.publish(mute["command_topic"], order)
        listener.until(mute["state_topic"], order)
        assert served.ask(control.Status()).health.muted == (order == b"ON")
    listener.client.publish(listen["command_topic"], "PRESS")
    wait_for_log(process, "listening")


def test_controls_never_reach_another_daemon(serve, bridge, talking_mic):
    other = serve("builtin", "--mic", talking_mic)
    other.expect("health")
    process = bridge("--controls", "--control", control.default_path(other.endpoint))
    assert process.wait(30) == 2
    assert "another daemon's" in process.stderr.read()


def test_an_authority_with_no_key_usage_is_trusted_under_strict_defaults(broker, tmp_path, monkeypatch):
    """The certificates are made as mosquitto-tls(7) shows, and the defaults are those of Python 3.13."""
    monkeypatch.chdir(tmp_path)
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for step in (
        f"req -x509 -extensions v3_ca {new_key} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"req {new_key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run([program("openssl"), *step.split()], check=True, capture_output=True)
    broker.start("allow_anonymous true\ncertfile server.crt\nkeyfile server.key")

    def strict(cafile, lenient=ssl.create_default_context):
        context = lenient(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def shake_hands(context, host):
        with socket.create_connection(("127.0.0.1", broker.port)) as plain:
            context.wrap_socket(plain, server_hostname=host).close()

    monkeypatch.setattr(ssl, "create_default_context", strict)
    ours = describe_broker(MqttSettings("mqtts://localhost", ca_file="ca.crt")).tls
    shake_hands(ours, "localhost")
    for context, host in ((strict("ca.crt"), "localhost"), (ours, "another")):
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(context, host)
