"""A real Mosquitto on loopback, a stand-in daemon, and the bridge between them as its own process."""

import getpass
import queue
import signal
import socket
import subprocess
import threading
import time

import msgspec
import pytest
import zmq

from lipwire.daemon.stamp import Stamper
from lipwire.events import Health, topic
from support import LIPWIRE, free_port, program

mqtt = pytest.importorskip("paho.mqtt.client")


class Mosquitto:
    """`port` has the settings under test. `open_port` is where the test itself listens."""

    def __init__(self, folder):
        self.port, self.open_port = free_port(), free_port()
        self.config = folder / "mosquitto.conf"
        self.process = None
        self.clients = []

    def start(self, settings="allow_anonymous true"):
        self.config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.process = subprocess.Popen([program("mosquitto"), "-c", self.config], stderr=subprocess.DEVNULL)
        for _ in range(200):
            with socket.socket() as attempt:
                if not attempt.connect_ex(("127.0.0.1", self.open_port)):
                    return
            time.sleep(0.05)
        pytest.fail("mosquitto did not start")

    def listen(self):
        listener = Listener(self.open_port)
        self.clients.append(listener.client)
        return listener

    def stop(self):
        while self.clients:
            client = self.clients.pop()
            client.disconnect()
            client.loop_stop()
        if self.process:
            self.process.kill()
            self.process.wait()


class Listener:
    def __init__(self, port):
        self.seen = []
        self.waiting = queue.Queue()
        subscribed = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _client, _data, message: self.waiting.put(message)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#")
        self.client.loop_start()
        assert subscribed.wait(20)

    def until(self, ending, payload=None):
        while True:
            message = self.waiting.get(timeout=30)
            self.seen.append(message)
            if message.topic.endswith(ending) and payload in (None, message.payload):
                return message


class Daemon:
    def __init__(self):
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.PUB)
        self.endpoint = f"tcp://127.0.0.1:{self.socket.bind_to_random_port('tcp://127.0.0.1')}"
        self.health = Health(intents=("switch",))
        self.stamper = Stamper("pi")
        self.lock = threading.Lock()
        self.stopped = threading.Event()
        self.heart = threading.Thread(target=self.beat)
        self.heart.start()

    def beat(self):
        started_s = time.monotonic()
        while not self.stopped.wait(0.2):
            self.publish(msgspec.structs.replace(self.health, uptime_s=time.monotonic() - started_s))

    def publish(self, event):
        with self.lock:
            self.socket.send_multipart([topic(event), msgspec.json.encode(self.stamper.stamp(event))])

    def stop(self):
        self.stopped.set()
        self.heart.join()
        self.context.destroy(linger=0)


@pytest.fixture
def broker(tmp_path):
    mosquitto = Mosquitto(tmp_path)
    yield mosquitto
    mosquitto.stop()


@pytest.fixture
def daemon():
    stand_in = Daemon()
    yield stand_in
    stand_in.stop()


@pytest.fixture
def bridge(broker, daemon):
    processes = []

    def start(*options, scheme="mqtt"):
        url = f"{scheme}://127.0.0.1:{broker.port}"
        command = [*LIPWIRE, "bridge", "mqtt", daemon.endpoint, "--broker", url, *options]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.wait()
        process.stderr.close()
