"""Headless Chromium, and a running `lipwire monitor` to point it at."""

import base64
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from support import LIPWIRE, program

WIDTHS_PX = (390, 1200)  # a phone and a desk
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1200,900"
)


def chromium():
    options = ChromeOptions()
    options.binary_location = program("chromium")
    for flag in _FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return Chrome(options, ChromeService(program("chromedriver")))


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def look_at(browser, name, width_px):
    """The page must fit that width. With LIPWIRE_SCREENSHOTS set to a folder, its picture is saved there."""
    metrics = {"width": width_px, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    assert browser.execute_script("return document.documentElement.scrollWidth") == width_px
    if folder := os.environ.get("LIPWIRE_SCREENSHOTS"):
        picture = browser.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
        Path(folder, f"{name}-{width_px}.png").write_bytes(base64.b64decode(picture["data"]))


@contextmanager
def monitor(*arguments):
    """Yields the page's address."""
    command = [*LIPWIRE, "monitor", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
