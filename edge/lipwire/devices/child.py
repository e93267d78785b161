"""Capture by a child process. A library that hangs inside our own process could never be got rid of."""

import fcntl
import mmap
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from lipwire.devices.settings import without_secrets

_PIPE_BYTES = 1 << 20  # the most that Linux grants a user: 2.7 s of 48 kHz 32-bit stereo
_MESSAGE_BYTES = 4096
_PACKAGES = {"arecord": "alsa-utils", "rpicam-vid": "rpicam-apps-lite"}


class DeviceError(Exception):
    """Why a device gives nothing. It is reported and retried, never fatal."""


class Child:
    """A program whose output is read without blocking. A string is run by the shell."""

    def __init__(self, command: str | Sequence[str]) -> None:
        self._name = "the command" if isinstance(command, str) else command[0]
        self._messages = b""
        self._reads = 0
        self._buffer = memoryview(mmap.mmap(-1, _PIPE_BYTES))  # costs memory only as far as it is used
        try:
            self._process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"LC_MESSAGES": "C", "LANGUAGE": "C"},
                start_new_session=True,  # so that a whole pipeline can be ended
            )
        except OSError as error:
            cure = f"; install {_PACKAGES[self._name]}" if self._name in _PACKAGES else ""
            raise DeviceError(f"{self._name} cannot be run ({error.strerror}){cure}") from error
        assert self._process.stdout and self._process.stderr
        self._stdout, self._stderr = self._process.stdout, self._process.stderr
        os.set_blocking(self._stdout.fileno(), False)
        os.set_blocking(self._stderr.fileno(), False)
        with suppress(OSError, AttributeError):
            fcntl.fcntl(self._stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def fileno(self) -> int:
        return self._stdout.fileno()

    def read(self, most_bytes: int = _PIPE_BYTES) -> bytes:
        """What is waiting, which may be nothing. Raises DeviceError once the output has ended."""
        self._reads += 1
        if not self._reads % 8:  # a child with a full standard error would stop
            self.messages()
        try:
            size = os.readv(self.fileno(), [self._buffer[:most_bytes]])
        except BlockingIOError:
            self.messages()
            return b""
        if not size:
            self.close()
            last_line = self._messages.decode(errors="replace").strip().rpartition("\n")[2][-200:]
            raise DeviceError(without_secrets(f"{self._name} ended: {last_line}".removesuffix(": ")))
        return bytes(self._buffer[:size])

    def messages(self) -> bytes:
        """The end of what it has written to standard error."""
        if not self._stderr.closed:
            with suppress(BlockingIOError):
                self._messages = (self._messages + os.read(self._stderr.fileno(), 1 << 16))[-_MESSAGE_BYTES:]
        return self._messages

    def close(self) -> None:
        if self._stdout.closed:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # nothing gentler reaches a frozen process
        with suppress(subprocess.TimeoutExpired):  # stuck in a driver; `subprocess` reaps it later
            self._process.wait(0.2)
        self.messages()
        self._stdout.close()
        self._stderr.close()
