"""The recent past of an endless sequence, in constant memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class RingBuffer:
    """Rows indexed from the start of the stream. Before that start, every row reads as `blank`."""

    def __init__(self, keep: int, blank: NDArray[Any]) -> None:
        self.end = 0
        self._keep = keep
        self._blank = blank
        # Filled now, or the system would hand over its pages one by one for minutes, as if memory leaked.
        self._rows = np.full((keep + keep // 4, *blank.shape), blank)
        self._used = 0

    def append(self, rows: NDArray[Any]) -> None:
        """Add up to `keep` rows."""
        if self._used + len(rows) > len(self._rows):
            kept = self._keep - len(rows)
            self._rows[:kept] = self._rows[self._used - kept : self._used]
            self._used = kept
        self._rows[self._used : self._used + len(rows)] = rows
        self._used += len(rows)
        self.end += len(rows)

    def skip(self, count: int) -> None:
        """Move on, and forget the past."""
        self.end += count
        self._used = 0

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Rows `start` to `stop`, which must not pass `end`. Valid until the next `append`."""
        oldest = self.end - self._used
        rows = self._rows[max(start - oldest, 0) : min(max(stop - oldest, 0), self._used)]
        if start >= oldest:
            return rows
        return np.concatenate((np.repeat(self._blank[None], stop - start - len(rows), axis=0), rows))

    def recent(self) -> NDArray[Any]:
        """The last `keep` rows, or all that there are."""
        return self._rows[max(self._used - self._keep, 0) : self._used]
