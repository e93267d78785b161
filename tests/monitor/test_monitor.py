"""The monitor: who may open it, and what Chromium shows."""

import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import get_args
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest
import zmq
from msgspec.structs import replace
from selenium.webdriver.support.wait import WebDriverWait

from browser import WIDTHS_PX, look_at, monitor
from cameras import Mjpeg
from lipwire.daemon.sockets import ControlServer
from lipwire.devices.media import play
from lipwire.errors import InputError
from lipwire.events import CameraHealth, Command, Health, MicHealth, Partial, Reason, Rejected
from lipwire.inputs import VideoFrame
from lipwire.monitor import framing
from lipwire.service import control
from support import AWKWARD_WORDS, data_set

TIMES = {"start_s": 1, "end_s": 2, "decided_s": 2}
HEARD = {"text": "lamp on", "words": (), "speaker": None, "confidence": 0.5, "streams": ("audio",), **TIMES}
HEALTH = Health(
    source="workshop",
    model="builtin",
    stream_s=2,
    streams=("audio",),
    mic=MicHealth(state="ok", level_db=-38, peak_db=-21),
    camera=CameraHealth(state="ok", fps=25),
)
# The least ratio of any text to what lies behind it, as WCAG 2 defines it. A canvas blends the backgrounds.
LEAST_CONTRAST = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const luminance = (...colours) => {
  for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = (node) => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
return Math.min(...[...document.querySelectorAll("body *")]
  .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
  .map((node) => luminance(...behind(node)) / luminance(getComputedStyle(node).color))
  .map((ratio) => Math.max(ratio, 1 / ratio)));
"""


def snapshot(image, mouth_box=None):
    return control.Snapshot(cv2.imencode(".jpg", image)[1].tobytes(), *image.shape[1::-1], mouth_box)


@pytest.fixture
def scripted(folder):
    """A control socket, whose `health`, `picture` and `events` a test may change, and what it was `asked`."""
    picture = snapshot(np.full((200, 400, 3), 90, np.uint8), (100, 100, 60, 40))
    daemon = SimpleNamespace(path=folder / "control", asked=[], health=HEALTH, picture=picture, events=())
    done = threading.Event()

    def obey(request):
        daemon.asked.append(request)
        return control.Reply(True, "", daemon.health, daemon.picture, tuple(daemon.events))

    def run():
        while not done.is_set():
            server.socket.poll(20)
            server.serve(obey)

    with zmq.Context() as context, closing(ControlServer(daemon.path, context)) as server:
        (thread := threading.Thread(target=run)).start()
        yield daemon
        done.set()
        thread.join()


@pytest.fixture
def page(browser, scripted):
    """The browser, on a monitor of the scripted daemon."""
    with monitor("--control", scripted.path) as url:
        browser.get(url)
        shown(browser, "#framing", "well placed")
        yield browser
        browser.get("about:blank")


def monitor_process():
    [server] = [child for child in psutil.Process().children() if "monitor" in child.cmdline()]
    return server


def is_legible(browser, name):
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert browser.execute_script(LEAST_CONTRAST) >= 4.5
    for width_px in WIDTHS_PX:
        look_at(browser, f"monitor-{name}", width_px)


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
    path, asked = scripted.path, scripted.asked
    with monitor("--control", path) as url:
        address = urlsplit(url)

        def status(target=f"{address.path}picture", method="GET", **headers):
            with closing(HTTPConnection(address.netloc)) as connection:
                connection.request(
                    method, target, headers={k.replace("_", "-"): v for k, v in headers.items()}
                )
                return connection.getresponse().status

        assert [each.laddr.ip for each in monitor_process().net_connections()] == ["127.0.0.1"]
        assert status(Host="localhost.example") == status(Origin="http://example.org") == 403
        assert status(Origin="null") == status(Sec_Fetch_Site="cross-site") == 403
        assert status("/picture") == status("/") == status("/%C3%A9/picture") == 403
        assert (status(f"{address.path}server.py"), status(method="POST")) == (404, 405)
        assert not asked
        assert status() == status(Host="localhost:8000", Origin="http://localhost:8000") == 200


def test_words_stay_text_and_pictures_stop_with_the_page(browser, scripted):
    path, asked = scripted.path, scripted.asked
    text = " ".join([*AWKWARD_WORDS, "<img src=x onerror=alert(1)>"])
    heard = HEARD | {"text": text, "speaker": text}
    scripted.events = Command(intent=text, slots={text: [text]}, **heard), Partial(text=text, **TIMES)
    scripted.health = replace(HEALTH, source=text, streams=("audio", "lips"), audio_weight=0.7)
    browser.get_log("browser")
    with monitor("--control", path) as url:
        browser.get(url)
        for selector in ("#source", "#partial", "#events .said"):
            shown(browser, selector, text)
        shown(browser, "#events", f"intent {text} · {text} = {text} · speaker {text} · confidence 50%")
        shown(browser, "#lips-text", "30%")
        assert not browser.find_elements("css selector", "b, #events img")
        assert picture_width(browser) == 400
        picture, mouth = (browser.find_element("id", name).rect for name in ("picture", "mouth"))
        box = mouth["x"] - picture["x"], mouth["y"] - picture["y"], mouth["width"], mouth["height"]
        assert np.multiply(box, 400 / picture["width"]) == pytest.approx((100, 100, 60, 40), abs=1.5)
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(r => r.name)")
        assert loaded and all(name.startswith(url) for name in loaded)
        assert not browser.get_log("browser")

        browser.get("about:blank")
        time.sleep(0.5)
        asked.clear()
        time.sleep(1)
        assert not asked


def test_it_finds_the_mouth_for_a_model_that_does_not_and_says_how_to_aim(page, scripted):
    clip = play(data_set("grid_other_talkers") / "more/s3_bbbf7a.mp4", video=True)
    face = next(item.image for item in clip if isinstance(item, VideoFrame))
    wide = cv2.copyMakeBorder(face, 480, 480, 640, 640, cv2.BORDER_REPLICATE)
    for verdict, image in {
        "mouth out of the picture": face[:185],
        "too dark": face // 8,
        "too far": cv2.resize(wide, (640, 480), interpolation=cv2.INTER_AREA),
        "no face found": np.full_like(face, 120),
        "well placed": face,
    }.items():
        scripted.picture = snapshot(image)
        shown(page, "#framing", verdict)
        assert page.find_element("id", "mouth").get_property("hidden") == (verdict == "no face found")
        is_legible(page, verdict.replace(" ", "-"))


def test_without_the_face_parts_it_says_how_to_get_them(monkeypatch):
    def unavailable():
        raise InputError("Run `lipwire parts add`.")

    monkeypatch.setattr(framing, "face_parts", unavailable)
    viewfinder, picture = framing.Viewfinder(), snapshot(np.full((90, 120, 3), 90, np.uint8))
    WebDriverWait(viewfinder, 30, 0.01).until(lambda _: "parts add" in viewfinder.aim(picture).advice)
    assert viewfinder.aim(picture).framing == "cannot look for a face"


def test_a_stalled_connection_hides_what_may_no_longer_be_true(page, scripted):
    monitor_process().suspend()  # its sockets stay open, as those of a hung tunnel do
    try:
        scripted.health = replace(HEALTH, muted=True)
        shown(page, "#status", "no connection")
        shown(page, "#problems", "Check the SSH tunnel")
        assert not any(
            page.find_element("id", name).is_displayed() for name in ("picture", "readings", "aim")
        )
        is_legible(page, "stalled")
        abandoned = "return performance.getEntriesByName(location + 'state').at(-1).duration"
        assert page.execute_script(abandoned) < 2850  # the page's own timer, which leaves 150 ms to ask
    finally:
        monitor_process().resume()
    shown(page, "#status", "muted")
    shown(page, "#no-picture", "run lipwire ctl unmute")
    is_legible(page, "muted")


def test_a_fault_has_a_cure_and_nothing_is_rewritten_while_it_lasts(page, scripted):
    problem = "plughw:CARD=Mic: arecord: main:850: audio open error: Device or resource busy"
    scripted.health = replace(HEALTH, ok=False, mic=MicHealth(state="down", problem=problem))
    shown(page, "#problems", problem)
    shown(page, "#problems", "close what else is recording")
    is_legible(page, "fault")
    page.execute_script("""
        getSelection().selectAllChildren(document.querySelector("samp"));
        window.rewrites = 0;
        const options = { childList: true, characterData: true, subtree: true };
        new MutationObserver(() => rewrites++).observe(document.body, options);
    """)
    scripted.asked.clear()
    WebDriverWait(page, 30, 0.1).until(lambda _: len(scripted.asked) > 8)
    assert page.execute_script("return [rewrites, getSelection().toString()]") == [0, problem]

    scripted.health = replace(HEALTH, ok=False)
    shown(page, "#problems", "fallen behind")


def test_each_rejection_has_advice_and_a_scrolled_list_stays_put(page, scripted):
    reasons = get_args(Reason)
    scripted.events = [
        *(Rejected(seq=seq, reason=reason, **HEARD) for seq, reason in enumerate(reasons)),
        Rejected(seq=len(reasons), reason="low_confidence", word="lamp", **HEARD),
        Command(intent="switch", slots={"state": "on"}, **HEARD),
    ]
    shown(page, "#events", "Say the wake phrase first")
    shown(page, "#events", "The word “lamp” was unclear")
    advice = {one.get_property("textContent") for one in page.find_elements("css selector", ".advice")}
    assert len(advice) == len(reasons) + 1 and advice.isdisjoint(reasons)
    is_legible(page, "events")

    item = page.find_elements("css selector", "#events li")[2]
    page.execute_script("events.scrollTop = 100")
    place = item.rect
    scripted.events = [*scripted.events[3:], Command(seq=1, intent="newest", slots={}, **HEARD)]
    shown(page, "#events", "newest")
    assert item.rect == pytest.approx(place, abs=1)


def test_it_follows_a_real_daemon_from_before_its_start_to_after_its_end(browser, serve, talking_mic):
    camera = Mjpeg([np.full((240, 320, 3), 90, np.uint8)])
    with monitor() as url:
        browser.get(url)
        shown(browser, "#problems", "Start lipwire serve")
        camera.start()
        daemon = serve("--mic", talking_mic, "--camera", camera.device)
        shown(browser, "#events", f"intent {daemon.expect('command').intent}")
        shown(browser, "#level-text", "dB")
        assert picture_width(browser) == 320
        camera.kill()
        shown(browser, "#no-picture", "the camera is down")
        shown(browser, "#problems", "Check its cable")
        daemon.ask(control.Mute())
        shown(browser, "#status", "muted")
        daemon.stop()
        shown(browser, "#status", "no daemon")
