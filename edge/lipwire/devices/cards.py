"""Which sound card `auto` means."""

import math

from lipwire.devices import alsa

_DEFAULT = "default"
_PATIENCE_S = 5.0  # for a sound server to restart, or a loose plug to be pushed back
_LOOK_PERIOD_S = 1.0


class CardChoice:
    """The first card that gives sound is the one that the user has heard work, and perhaps trained with.

    Another only stands in while that one is unplugged.
    """

    def __init__(self) -> None:
        self.device = _DEFAULT
        self._preferred: str | None = None
        self._delivered_s = self._looked_s = -math.inf
        self._cards: list[str] = []

    def delivered(self, now_s: float) -> None:
        self._preferred, self._delivered_s = self._preferred or self.device, now_s

    def failed(self, now_s: float) -> None:
        """On a board with no desktop, ALSA's default is usually a card that only plays."""
        self._cards = alsa.capture_cards()
        if self._preferred in self._cards:
            self.device = self._preferred
        elif now_s - self._delivered_s > _PATIENCE_S:
            devices = [_DEFAULT, *self._cards, _DEFAULT]
            self.device = devices[devices.index(self.device) + 1] if self.device in devices else _DEFAULT

    def goes_back(self, now_s: float) -> bool:
        """Whether `device` has just changed to the preferred card, because that may be plugged in again."""
        if self._preferred in (None, self.device) or now_s - self._looked_s < _LOOK_PERIOD_S:
            return False
        before, self._cards, self._looked_s = self._cards, alsa.capture_cards(), now_s
        new = set(self._cards).difference(before)
        if self._preferred in new or (new and self._preferred == _DEFAULT):
            self.device, self._delivered_s = self._preferred or _DEFAULT, -math.inf
        return self.device == self._preferred
