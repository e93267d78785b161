"""The monitor: who may open it, and what Chromium shows."""

import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest
import zmq
from selenium.webdriver.support.wait import WebDriverWait

from browser import monitor
from cameras import Mjpeg
from lipwire.events import CameraHealth, Command, Health, Partial, Rejected
from lipwire.service import control
from support import AWKWARD_WORDS


@pytest.fixture
def scripted(folder):
    """A control socket that tells of awkward words and a mouth. Yields its path, and the requests so far."""
    text = " ".join([*AWKWARD_WORDS, "<img src=x onerror=alert(1)>"])
    times = {"start_s": 1, "end_s": 2, "decided_s": 2}
    heard = {"text": text, "words": (), "speaker": text, "confidence": 0.5, "streams": ("audio",), **times}
    events = (
        Command(intent=text, slots={text: [text]}, **heard),
        Rejected(reason="no_wake", **heard),
        Partial(text=text, **times),
    )
    both = {"streams": ("audio", "lips"), "audio_weight": 0.7}
    health = Health(source=text, stream_s=2, camera=CameraHealth(state="ok"), **both)
    jpeg = cv2.imencode(".jpg", np.zeros((200, 400, 3), np.uint8))[1].tobytes()
    reply = control.Reply(True, "", health, control.Snapshot(jpeg, 400, 200, (100, 100, 40, 20)), events)
    asked, done = [], threading.Event()

    def run():
        while not done.is_set():
            server.socket.poll(20)
            server.serve(lambda request: asked.append(request) or reply)

    with zmq.Context() as context, closing(control.ControlServer(folder / "control", context)) as server:
        (thread := threading.Thread(target=run)).start()
        yield folder / "control", asked, text
        done.set()
        thread.join()


def shown(browser, selector, wanted):
    """Wait until the element says `wanted`."""
    script = "return document.querySelector(arguments[0])?.innerText ?? ''"
    WebDriverWait(browser, 30, 0.1).until(
        lambda _: wanted in browser.execute_script(script, selector), wanted
    )


def picture_width(browser):
    script = "return document.querySelector('#picture').naturalWidth"
    return WebDriverWait(browser, 30, 0.1).until(lambda _: browser.execute_script(script))


def test_only_its_own_address_is_answered(scripted):
    path, asked, _ = scripted
    with monitor("--control", path) as url:
        address = urlsplit(url)

        def status(target=f"{address.path}picture", method="GET", **headers):
            with closing(HTTPConnection(address.netloc)) as connection:
                connection.request(
                    method, target, headers={k.replace("_", "-"): v for k, v in headers.items()}
                )
                return connection.getresponse().status

        [server] = [child for child in psutil.Process().children() if "monitor" in child.cmdline()]
        assert [each.laddr.ip for each in server.net_connections()] == ["127.0.0.1"]
        assert status(Host="localhost.example") == status(Origin="http://example.org") == 403
        assert status(Origin="null") == status(Sec_Fetch_Site="cross-site") == 403
        assert status("/picture") == status("/") == status("/%C3%A9/picture") == 403
        assert (status(f"{address.path}server.py"), status(method="POST")) == (404, 405)
        assert not asked
        assert status() == status(Host="localhost:8000", Origin="http://localhost:8000") == 200


def test_words_stay_text_and_pictures_stop_with_the_page(browser, scripted):
    path, asked, text = scripted
    with monitor("--control", path) as url:
        browser.get(url)
        for selector in ("#source", "#partial", "#events .said"):
            shown(browser, selector, text)
        shown(browser, "#events", f"intent {text} · {text} = {text} · {text}")
        shown(browser, "#events", "the wake word must come first")
        shown(browser, "#lips-text", "30%")
        assert not browser.find_elements("css selector", "b, #events img")
        assert picture_width(browser) == 400
        picture, mouth = (browser.find_element("id", name).rect for name in ("picture", "mouth"))
        box = mouth["x"] - picture["x"], mouth["y"] - picture["y"], mouth["width"], mouth["height"]
        assert np.multiply(box, 400 / picture["width"]) == pytest.approx((100, 100, 40, 20), abs=1.5)
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(r => r.name)")
        assert loaded and all(name.startswith(url) for name in loaded)
        assert not browser.get_log("browser")

        browser.get("about:blank")
        time.sleep(0.5)
        asked.clear()
        time.sleep(1)
        assert not asked


def test_it_follows_a_real_daemon_from_before_its_start_to_after_its_end(browser, serve, talking_mic):
    camera = Mjpeg([np.full((240, 320, 3), 90, np.uint8)])
    with monitor() as url:
        browser.get(url)
        shown(browser, "#problem", "Start `lipwire serve`")
        camera.start()
        daemon = serve("--mic", talking_mic, "--camera", camera.device)
        shown(browser, "#events", f"intent {daemon.expect('command').intent}")
        shown(browser, "#level-text", "dB")
        assert picture_width(browser) == 320
        camera.kill()
        shown(browser, "#no-picture", "the camera is down")
        daemon.ask(control.Mute())
        shown(browser, "#status", "muted")
        daemon.stop()
        shown(browser, "#status", "no daemon")
