"""Fixtures and helpers for a publisher and its subscribers, over real sockets."""

import time
from contextlib import ExitStack, closing

import pytest

from lipwire import Subscriber
from lipwire.daemon.config import EventSettings
from lipwire.daemon.publisher import Publisher
from lipwire.events import Command, Health
from lipwire.service import keys
from support import free_port


def command(intent="stop", text="stop"):
    times = {"start_s": 0, "end_s": 1, "decided_s": 1.3}
    return Command(
        **times, text=text, words=(), speaker=None, confidence=1, streams=(), intent=intent, slots={}
    )


def free_endpoint():
    return f"tcp://127.0.0.1:{free_port()}"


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
