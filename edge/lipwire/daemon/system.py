"""The daemon's dealings with the operating system: systemd, the log, and its own use of the machine."""

import ctypes
import logging
import os
import resource
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOG_PERIOD_S = 300.0
_LOG_BURST = 6
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)
_SPARE_HEAP_BYTES = 1 << 20  # with less, the second pass spends its time on page faults


def notify(state: str) -> None:
    """Tell systemd, if it is listening. See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address[0] == "@"))


class RateLimit(logging.Filter):
    """A few messages of each kind every few minutes: a loose cable must not fill an SD card."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind, now_s = (record.pathname, record.lineno), time.monotonic()
        began_s, count = self._periods.get(kind, (now_s, 0))
        if now_s - began_s > _LOG_PERIOD_S:
            if count > _LOG_BURST:
                record.msg = f"{record.msg} (and {count - _LOG_BURST} more like it)"
            began_s, count = now_s, 0
        self._periods[kind] = began_s, count + 1
        return count < _LOG_BURST


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(RateLimit())
    logging.basicConfig(format="lipwire: %(message)s", handlers=[handler])
    logging.getLogger("lipwire").setLevel(logging.INFO)


class CpuMeter:
    """This process's use of one core, over a second or so."""

    def __init__(self, now_s: float) -> None:
        self._since = now_s, time.process_time()
        self._percent = 0.0

    def percent(self, now_s: float) -> float:
        if (span_s := now_s - self._since[0]) > 0.9:
            used_s = time.process_time()
            self._percent = round(100 * (used_s - self._since[1]) / span_s, 1)
            self._since = now_s, used_s
        return self._percent


def release_free_memory() -> None:
    """Now and from now on. Having once freed a model file, glibc would keep twice its size for reuse."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.mallopt(_M_TRIM_THRESHOLD, _SPARE_HEAP_BYTES)
        libc.mallopt(_M_MMAP_THRESHOLD, _SPARE_HEAP_BYTES)
        libc.malloc_trim(0)


def memory_mb() -> float:
    """Resident memory, or 0 where there is no /proc."""
    try:
        pages = int(Path("/proc/self/statm").read_bytes().split()[1])
    except OSError:
        return 0.0
    return round(pages * resource.getpagesize() / 2**20, 1)
