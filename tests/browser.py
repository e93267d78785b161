"""Headless Chromium, and a running `lipwire monitor` to point it at."""

import json
import os
import subprocess
from contextlib import contextmanager

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from support import LIPWIRE, program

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


@contextmanager
def monitor(*arguments):
    """Yields the page's address."""
    command = [*LIPWIRE, "monitor", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
