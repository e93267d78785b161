"""Who hears a publisher, and what they can cost it."""

import time

import pytest
import zmq

from lipwire import InputError, Subscriber
from lipwire.client.delivery import Lost
from lipwire.daemon.config import EventSettings
from lipwire.daemon.publisher import Publisher
from lipwire.events import Health, topic
from lipwire.service import keys
from publishers import command, drain, free_endpoint, greet, heard_by


def test_no_topic_is_a_prefix_of_another():
    names = ["lamp", "lamp.on", "lamp%2Eon", "lamp on", "lamp.", "a/#", "افتح", "افتح.x"]
    topics = [topic(command(name)) for name in names]
    assert topics[0] == b"command.lamp."
    assert sum(a.startswith(b) for a in topics for b in topics) == len(names)


def test_a_stalled_subscriber_costs_ninety_nine_others_nothing(opened):
    publisher = opened(Publisher(EventSettings(free_endpoint()), "board"))
    notices = []
    stalled = opened(Subscriber(publisher.endpoint, max_age_s=600, on_notice=notices.append))
    greet(publisher, stalled)
    others = [opened(publisher.socket.context.socket(zmq.SUB)) for _ in range(99)]
    for other in others:
        other.linger = 0
        other.subscribe(b"command.stop.")
        other.connect(publisher.endpoint)
    for _ in others:
        assert publisher.socket.poll(20_000) and publisher.socket.recv() == b"\x01command.stop."
    for _ in range(20):
        for _ in range(400):  # enough to fill every buffer on the way to the stalled one
            publisher.publish(command("ballast", "x" * 5000))
        seqs = [publisher.publish(command()).seq for _ in range(5)]
        for other in others:
            for seq in seqs:
                assert other.poll(20_000) and b'"seq":%d,' % seq in other.recv_multipart()[1]
    received = drain(stalled, 1.0)
    publisher.take_subscriptions()
    publisher.publish(Health(uptime_s=time.monotonic(), published=dict(publisher.stamper.counts)))
    assert stalled.receive(20).type == "health"
    lost = sum(notice.count for notice in notices if isinstance(notice, Lost))
    assert lost > 0
    assert lost + len(received) == 20 * 405


def test_only_listed_keys_hear_anything(secured):
    publisher, connect = secured
    ana, stranger, keyless = connect("ana"), connect("stranger"), connect(None)
    greet(publisher, ana)
    assert heard_by(publisher, ana, stranger, keyless) == [True, False, False]


def test_nobody_gets_in_once_the_authenticator_has_stopped(secured):
    publisher, connect = secured
    ana = connect("ana")
    greet(publisher, ana)
    publisher.admission.close()
    assert heard_by(publisher, ana, connect("stranger"), connect(None)) == [True, False, False]


def test_revoking_a_key_drops_its_connection_and_allowing_one_needs_no_restart(secured, tmp_path):
    publisher, connect = secured
    ana, ben = connect("ana"), connect("ben")
    greet(publisher, ana, ben)
    keys.revoke("ben", tmp_path / "clients")
    keys.allow(tmp_path / "stranger.key", tmp_path / "clients")
    publisher.check_keys()
    greet(publisher, ana, connect("stranger"))
    assert heard_by(publisher, ana, ben) == [True, False]


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "192.168.1.9", "eth0", "[::]", "127.0.0.1.example.org"])
def test_an_address_beyond_loopback_needs_keys(host):
    with pytest.raises(InputError, match="lipwire keys"):
        EventSettings(f"tcp://{host}:5556")


def test_an_endpoint_is_never_taken_over(tmp_path, opened):
    for endpoint in (f"ipc://{tmp_path}/events", free_endpoint()):
        first = opened(Publisher(EventSettings(endpoint), "first"))
        with pytest.raises(InputError, match="in use"):
            Publisher(EventSettings(endpoint), "second")
        greet(first, opened(Subscriber(endpoint)))
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a socket"):
        Publisher(EventSettings(f"ipc://{tmp_path}/notes"), "board")
    assert (tmp_path / "notes").read_text() == "mine"
