"""A microphone that is opened again for ever, and never blocks its reader."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.devices import alsa
from lipwire.devices.cards import CardChoice
from lipwire.devices.child import Child, DeviceError
from lipwire.devices.meter import is_flat
from lipwire.devices.pcm import ByteAligner, PcmDecoder, PcmFormat
from lipwire.devices.settings import COMMAND_PREFIX, MicSettings
from lipwire.devices.watch import Watch

_NOTHING: Floats = np.zeros(0, np.float32)


class Microphone:
    """Call `read` when `fileno()` is readable, or about twice a second. `watch` has its state."""

    def __init__(self, settings: MicSettings, now_s: float) -> None:
        self.watch = Watch(now_s)
        self._choice = CardChoice() if settings.device == "auto" else None
        self.device = self._choice.device if self._choice else settings.device
        self._settings = settings
        self._is_alsa = not settings.device.startswith(COMMAND_PREFIX)
        self.pcm = alsa.USUAL_FORMAT if self._is_alsa else PcmFormat()
        self._gain = np.float32(10 ** (settings.gain_db / 20))
        self._child: Child | None = None
        self._decoder, self._aligner = PcmDecoder(PcmFormat()), ByteAligner()

    def fileno(self) -> int | None:
        return self._child.fileno() if self._child else None

    def read(self, now_s: float) -> Floats:
        """The sound that has arrived since the last call: mono, 16 kHz, and perhaps none."""
        if self._choice and self._choice.goes_back(now_s):
            self.close()
            self.watch.failed(f"going back to {self._choice.device}", now_s)
            self._change_to(self._choice.device)
        try:
            if not self._child and now_s >= self.watch.retry_at_s:
                self._open(now_s)
            data = self._drain(self._child) if self._child else b""
            if self._child and not data and now_s > self.watch.give_up_at_s():
                raise DeviceError("nothing arrives")
        except DeviceError as error:
            self.close()
            self.watch.failed(f"{self.device}: {error}" if self._is_alsa else str(error), now_s)
            if self._choice:
                self._choice.failed(now_s)
                self._change_to(self._choice.device)
            return _NOTHING
        if not data:
            return _NOTHING
        if self._choice:
            self._choice.delivered(now_s)
        samples = self._decoder.decode(data if self._is_alsa else self._aligner.aligned(data))
        self.watch.delivered(now_s, blank=is_flat(samples))
        return samples if self._gain == 1 else (samples * self._gain).clip(-1, 1)

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _open(self, now_s: float) -> None:
        self.watch.opened(now_s)
        if self._is_alsa:
            self._decoder = PcmDecoder(self.pcm, self._settings.channel)
            self._child = Child(alsa.record_command(self.device, self.pcm))
        else:
            self._decoder, self._aligner = PcmDecoder(self.pcm), ByteAligner()
            self._child = Child(self.device.removeprefix(COMMAND_PREFIX))

    def _drain(self, child: Child) -> bytes:
        try:
            data = child.read()
        except DeviceError:
            if self._reformat(child):
                return b""
            raise
        return b"" if data and self._reformat(child) else data

    def _reformat(self, child: Child) -> bool:
        """Close a card that has just been opened in a format that it does not have, noting the right one."""
        if self.watch.running or not self._is_alsa:
            return False
        channel = 0 if self._settings.channel == "auto" else self._settings.channel
        asked, self.pcm = self.pcm, alsa.native_format(child.messages(), self.pcm, channel)
        if self.pcm != asked:
            self.close()
        return self.pcm != asked

    def _change_to(self, device: str) -> None:
        if device != self.device:
            self.device, self.pcm = device, alsa.USUAL_FORMAT
