"""What a subscriber delivers, withholds and reports."""

import asyncio
import subprocess
import sys
import time

import pytest

from lipwire import Subscriber
from lipwire.client.delivery import Delivery, Lost, Silent, Stale
from lipwire.daemon.config import EventSettings
from lipwire.daemon.publisher import Publisher
from lipwire.events import Expression, Health, Release
from lipwire.service import keys
from publishers import command, drain, free_endpoint, greet, heard_by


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
