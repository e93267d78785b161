"""When a device counts as down, and when to give up on it and open it again. Time is passed in."""

import math

from lipwire.events import DeviceState

FROZEN_AFTER_S = 1.2  # leaves time to be reported within two seconds
_RETRY_S = 0.4
_FULL_PATIENCE_S = 10.0  # for a first start, which may load a driver or log in somewhere


class Watch:
    def __init__(self, now_s: float) -> None:
        self.restarts = 0
        self.retry_at_s = now_s
        self._problem: str | None = None
        self._running = False
        self.opened_s = self._delivered_s = self._varied_s = now_s
        self._startup_s = math.inf

    @property
    def running(self) -> bool:
        """Whether the device has delivered since it was last opened."""
        return self._running

    def opened(self, now_s: float) -> None:
        self.opened_s = now_s

    def delivered(self, now_s: float, *, blank: bool) -> None:
        self._delivered_s = now_s
        if not (blank and self._running):
            self._varied_s = now_s
        if not self._running:
            self._running, self._problem, self._startup_s = True, None, now_s - self.opened_s

    def failed(self, problem: str, now_s: float) -> None:
        self._running, self._problem = False, problem
        self.restarts += 1
        self.retry_at_s = max(now_s, self.opened_s + _RETRY_S)

    def give_up_at_s(self) -> float:
        if self._running:
            return self._delivered_s + FROZEN_AFTER_S
        # Expect a start as quick as the last, but now and then allow for one that has become slow.
        usual_s = math.inf if self.restarts % 10 == 9 else FROZEN_AFTER_S + 2 * self._startup_s
        return self.opened_s + min(usual_s, _FULL_PATIENCE_S)

    def silent_at_s(self) -> float:
        """When it will count as silent, if all from now on is blank."""
        silent_s = self._varied_s + FROZEN_AFTER_S
        return silent_s if self._delivered_s <= silent_s else math.inf

    def state(self, now_s: float) -> tuple[DeviceState, str | None]:
        """The state, and what is wrong."""
        if self._problem or now_s - self._delivered_s > FROZEN_AFTER_S:
            return "down", self._problem or "nothing arrives"
        if not self._running:
            return "starting", None
        if self._delivered_s - self._varied_s > FROZEN_AFTER_S:
            return "silent", "the signal is blank"
        return "ok", None
