"""Who may subscribe from a network: the holders of the keys in one folder, and nobody else."""

import logging
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from lipwire.errors import InputError
from lipwire.service import keys

_DOMAIN = "lipwire"
_log = logging.getLogger(__name__)


class Admission:
    """Make one before binding `socket`, which from then on is encrypted and closed to unlisted keys."""

    def __init__(self, socket: zmq.Socket[bytes], secret_key: Path, client_keys: Path) -> None:
        # The board's own bridges connect with the board's key. Whoever has that could pass for it anyway.
        self._own_key, socket.curve_secretkey = keys.read_pair(secret_key)
        socket.curve_publickey = self._own_key
        self._folder = client_keys
        self._admitted = set(keys.clients(client_keys).values())
        socket.curve_server = True
        # Without an enforced domain, ZeroMQ admits every key whenever no authenticator is running.
        socket.zap_domain = _DOMAIN.encode()
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
        self._authenticator = ThreadAuthenticator(socket.context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(_DOMAIN, self)

    def callback(self, domain: str, key: bytes) -> bool:
        """Asked by the authenticator about each new connection."""
        return key in self._admitted or key == self._own_key

    def refresh(self) -> bool:
        """Read the folder again, and say whether any key has been taken away."""
        admitted = set()
        for path in keys.listed(self._folder):
            try:
                admitted.add(keys.read_public(path))
            except InputError as error:
                _log.warning("client not admitted: %s", error)
        revoked, self._admitted = self._admitted - admitted, admitted
        return bool(revoked)

    def close(self) -> None:
        self._authenticator.stop()
