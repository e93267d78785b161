"""Recording from ALSA with `arecord`, in whatever format the card really has."""

import re
from pathlib import Path

from lipwire.devices.child import DeviceError
from lipwire.devices.pcm import SAMPLE_BYTES, PcmFormat

# Asked for first. Every attempt prints what the device offers, so a wrong guess costs one restart.
USUAL_FORMAT = PcmFormat("S32_LE", 48_000, 2)


def capture_cards(proc: Path = Path("/proc/asound")) -> list[str]:
    """Each device that can record, by a name that survives a reboot."""
    return [
        f"hw:CARD={(pcm.parent / 'id').read_text().strip()},DEV={pcm.name[3:-1]}"
        for pcm in sorted(proc.glob("card[0-9]*/pcm*c"))
    ]


def record_command(device: str, pcm: PcmFormat) -> list[str]:
    return [
        "arecord",
        "--dump-hw-params",
        "--fatal-errors",  # an overrun then ends it, and the restart measures what was lost
        "--file-type=raw",
        "--period-time=40000",  # it wakes once a period; a longer one would delay commands
        "--buffer-time=500000",
        f"--device={device}",
        f"--format={pcm.encoding}",
        f"--rate={pcm.rate_hz}",
        f"--channels={pcm.channels}",
    ]


def native_format(messages: bytes, asked: PcmFormat, channel: int) -> PcmFormat:
    """The format to ask for, given what `arecord` printed when asked for `asked`."""
    text = messages.decode(errors="replace")
    # From alsa-utils 1.2.15 a second dump follows, of what was granted. The first is what is on offer.
    offered = dict(reversed(re.findall(r"^(FORMAT|CHANNELS|RATE): +(.*)", text, re.MULTILINE)))
    if len(offered) < 3:
        return asked
    encoding = next((name for name in SAMPLE_BYTES if name in offered["FORMAT"].split()), None)
    if encoding is None:
        raise DeviceError(f"it records only {offered['FORMAT']}; write plughw: in place of hw:")
    channels = _nearest(offered["CHANNELS"], max(2, channel + 1))
    if channel >= channels:
        raise DeviceError(f"it has {channels} channel(s), counted from 0; set a lower `channel`")
    granted = re.search(r"got = (\d+)Hz", text)  # a range of rates may have holes
    rate_hz = int(granted[1]) if granted else _nearest(offered["RATE"], asked.rate_hz)
    return PcmFormat(encoding, rate_hz, channels)


def _nearest(interval: str, wanted: int) -> int:
    """`interval` reads `2`, `[1 2]` or `ALL`."""
    ends = [int(number) for number in re.findall(r"\d+", interval)] or [wanted]
    return min(max(wanted, ends[0]), ends[-1])
