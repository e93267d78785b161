"""The publisher and subscribers over real sockets."""

import asyncio
import socket
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest
import zmq

from lipwire import InputError, Subscriber
from lipwire.events import Command, Expression, Health, Release, topic
from lipwire.service import keys
from lipwire.service.config import EventSettings
from lipwire.service.delivery import Delivery, Lost, Silent, Stale
from lipwire.service.publisher import Publisher
from support import lipwire


def command(intent="stop", text="stop"):
    times = {"start_s": 0, "end_s": 1, "decided_s": 1.3}
    return Command(
        **times, text=text, words=(), speaker=None, confidence=1, streams=(), intent=intent, slots={}
    )


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def greet(publisher, *subscribers):
    """Publish health until everyone has had some, and leave none waiting."""
    waiting, deadline_s = set(subscribers), time.monotonic() + 20
    while waiting:
        assert time.monotonic() < deadline_s
        publisher.take_subscriptions()
        publisher.publish(Health(uptime_s=time.monotonic()))
        waiting = {each for each in waiting if not each.receive(0.02 / len(waiting))}
    time.sleep(0.05)
    publisher.take_subscriptions()
    for each in subscribers:
        drain(each, 0)


def drain(subscriber, timeout_s=0.3):
    return list(iter(lambda: subscriber.receive(timeout_s), None))


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def secured(tmp_path, opened):
    for name in ("board", "ana", "ben", "stranger"):
        keys.create(tmp_path, name)
    for name in ("ana", "ben"):
        keys.allow(tmp_path / f"{name}.key", tmp_path / "clients")
    settings = EventSettings(free_endpoint(), str(tmp_path / "board.key_secret"), str(tmp_path / "clients"))
    publisher = opened(Publisher(settings, "board"))

    def connect(name, **options):
        pair = {"key": tmp_path / f"{name}.key_secret", "server_keys": [tmp_path / "board.key"]}
        return opened(Subscriber(publisher.endpoint, **(pair if name else {}), **options))

    return publisher, connect


def heard_by(publisher, *subscribers):
    for _ in range(10):
        time.sleep(0.05)
        publisher.take_subscriptions()
        publisher.publish(command())
    return [bool(drain(each, 0.1)) for each in subscribers]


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


def test_a_refused_subscriber_is_told_so_and_gets_in_once_its_key_is_allowed(secured, tmp_path):
    (publisher, connect), notices = secured, []
    stranger = connect("stranger", on_notice=notices.append)
    assert stranger.receive(3.5) is None
    assert notices == [Silent(publisher.endpoint, None, refused=True)]
    for _ in range(2):
        keys.allow(tmp_path / "stranger.key", tmp_path / "clients")
        publisher.check_keys()
        greet(publisher, stranger)
        keys.revoke("stranger", tmp_path / "clients")
        publisher.check_keys()
        assert heard_by(publisher, stranger) == [False]


def test_a_keyless_subscriber_gets_in_once_the_daemon_needs_no_key(secured, opened):
    publisher, connect = secured
    keyless = connect(None)
    assert heard_by(publisher, keyless) == [False]
    publisher.close()
    greet(opened(Publisher(EventSettings(publisher.endpoint), "board")), keyless)


def test_async_for_lets_other_tasks_run_and_a_timeout_loses_nothing(opened):
    publisher = opened(Publisher(EventSettings(free_endpoint()), "board"))

    async def speak():
        for intent in "abc":
            await asyncio.sleep(0.05)
            publisher.publish(command(intent))

    async def listen():
        async with Subscriber(publisher.endpoint) as events:
            greet(publisher, events)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            speaking, intents = asyncio.create_task(speak()), ""
            async for event in events:
                if len(intents := intents + event.intent) == 3:
                    break
            await speaking
            return intents

    assert asyncio.run(asyncio.wait_for(listen(), 30)) == "abc"


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "192.168.1.9", "eth0", "[::]", "127.0.0.1.example.org"])
def test_an_address_beyond_loopback_needs_keys(host):
    with pytest.raises(InputError, match="lipwire keys"):
        EventSettings(f"tcp://{host}:5556")


def test_keys_are_private_never_overwritten_and_never_listed_secret(tmp_path):
    assert lipwire("keys", "new", "ana", "--dir", tmp_path).returncode == 0
    secret = tmp_path / "ana.key_secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    for name, problem in [("ana", "exists"), ("../x", "cannot name")]:
        with pytest.raises(InputError, match=problem):
            keys.create(tmp_path, name)
    with pytest.raises(InputError, match="is secret"):
        keys.allow(secret, tmp_path / "clients")
    with pytest.raises(InputError, match="lists no client"):
        Publisher(EventSettings(free_endpoint(), str(secret), str(tmp_path / "clients")), "board")


@pytest.mark.parametrize("content", [b"", b"public-key", b'public-key = "short"', b"\xff" * 99])
def test_a_damaged_key_is_named(tmp_path, content):
    (tmp_path / "x.key").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.key: is not a key file"):
        keys.read_public(tmp_path / "x.key")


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


def test_many_boards_are_told_apart_and_an_absent_one_is_reported(opened):
    boards = [opened(Publisher(EventSettings(free_endpoint()), name)) for name in ("hall", "shed")]
    absent, notices = free_endpoint(), []
    endpoints = [*(board.endpoint for board in boards), absent]
    subscriber = opened(Subscriber(*endpoints, topics=["command.stop.", "health."], on_notice=notices.append))
    for board in boards:
        greet(board, subscriber)
        for intent in ("stop", "go", "stop"):
            board.publish(command(intent))
        assert [(each.source, each.seq) for each in drain(subscriber)] == [
            (board.stamper.source, 1),
            (board.stamper.source, 3),
        ]
    subscriber.receive(3.0)
    assert Silent(absent, None) in notices
    assert all(isinstance(notice, Silent) for notice in notices)


def test_a_command_that_waited_too_long_is_withheld(opened):
    publisher, notices = opened(Publisher(EventSettings(free_endpoint()), "board")), []
    subscriber = opened(Subscriber(publisher.endpoint, max_age_s=0.5, on_notice=notices.append))
    greet(publisher, subscriber)
    old = publisher.publish(command())
    time.sleep(0.7)
    assert drain(subscriber) == []
    assert [notice.event for notice in notices if isinstance(notice, Stale)] == [old]


def test_a_late_release_arrives_only_if_its_expression_did(opened):
    publisher = opened(Publisher(EventSettings(free_endpoint()), "board"))
    subscriber = opened(Subscriber(publisher.endpoint, max_age_s=0.5, on_notice=lambda _: None))
    greet(publisher, subscriber)
    smile = {"name": "smile", "start_s": 0, "end_s": 1, "decided_s": 1}
    publisher.publish(Expression(confidence=1, **smile))
    assert subscriber.receive(20).type == "expression"
    for event in (Release(held_s=1, **smile), Expression(confidence=1, **smile), Release(held_s=2, **smile)):
        publisher.publish(event)
    time.sleep(0.7)
    assert [event.held_s for event in drain(subscriber)] == [1]


def test_age_does_not_depend_on_the_boards_wall_clock():
    delivery = Delivery("board", 100.0)
    for second, unix_s in enumerate([50.0, 51.0, 1.8e9, 20.0]):
        delivery.receive(Health(boot="a", seq=second + 1, uptime_s=second, unix_s=unix_s), 100.0 + second)
        event = Health(boot="a", unix_s=unix_s + 0.25)
        assert delivery.timer(event, 100.3 + second)(100.75 + second) == pytest.approx(0.5)


def test_losses_count_from_joining_and_include_the_last_event():
    delivery = Delivery("board", 0.0)
    assert delivery.receive(Health(boot="a", seq=9, published={"command": 5}), 0.0) == []
    health = Health(boot="a", seq=10, source="hall", published={"command": 7, "wake": 1})
    assert delivery.receive(health, 1.0) == [Lost("hall", "command", 2), Lost("hall", "wake", 1)]
    assert delivery.receive(Health(boot="b", seq=1), 2.0) == []
    assert (delivery.silence(4.0), delivery.silence(6.0), delivery.silence(9.0)) == (
        None,
        Silent("board", ""),
        None,
    )


def test_a_subscriber_needs_no_numerical_library():
    check = "import sys; from lipwire import Subscriber; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
