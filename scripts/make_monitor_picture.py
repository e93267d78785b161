"""Remake docs/monitor.png: the monitor on a real daemon, which hears the demo clip and watches a drawn face.

    PYTHONPATH=tests python scripts/make_monitor_picture.py

It needs Chromium, ChromeDriver and the face parts.
"""

import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from selenium.webdriver.support.wait import WebDriverWait

from browser import chromium, monitor
from cameras import Mjpeg
from daemons import STAND_INS
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from support import LIPWIRE, ROOT

SKIN, SHADE, HAIR, LIPS, WHITE = (150, 180, 225), (120, 150, 200), (45, 50, 70), (105, 105, 190), (245,) * 3
SHAPES = [  # centre, half-axes, colour
    ((320, 490), (200, 125), (130, 100, 45)),
    ((320, 350), (46, 55), SHADE),
    ((320, 185), (118, 125), HAIR),
    ((320, 228), (98, 122), SKIN),
    ((310, 122), (88, 38), HAIR),
    *[((x, 182), (24, 5), HAIR) for x in (280, 360)],
    *[((x, 206), (19, 10), WHITE) for x in (280, 360)],
    *[((x, 206), (9, 9), HAIR) for x in (280, 360)],
    ((320, 240), (7, 24), SHADE),
    ((320, 258), (18, 8), SHADE),
    ((320, 296), (36, 13), LIPS),
    ((320, 295), (28, 3), HAIR),
]


def drawn_face() -> list[np.ndarray]:
    picture, rng = np.full((480, 640, 3), (215, 205, 190), np.uint8), np.random.default_rng(0)
    for centre, axes, colour in SHAPES:
        cv2.ellipse(picture, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
    grains = rng.normal(0, 2, (5, 480, 640, 1))  # or it would be taken for a frozen camera
    return list((picture + grains).clip(0, 255).astype(np.uint8))


def main() -> None:
    camera = Mjpeg(drawn_face())
    camera.start()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        np.round(read_audio(DEMO_CLIP) * 32767).astype("<i2").tofile(f"{folder}/demo.raw")
        Path(folder, "board.toml").write_text('name = "workshop"\nmodel = "builtin"\ncontrol = "control"')
        options = ["--config", "board.toml", "--bind", "ipc://events", "--camera", camera.device]
        options += ["--mic", f"command:{STAND_INS} mic demo.raw"]
        with (
            subprocess.Popen([*LIPWIRE, "serve", *options], cwd=folder) as daemon,
            monitor("--control", f"{folder}/control") as url,
        ):
            try:
                browser.set_window_size(1200, 890)
                browser.get(url)
                script = "return events.children.length >= 5 && partial.textContent"
                WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(script))
                browser.save_screenshot(ROOT / "docs/monitor.png")
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
