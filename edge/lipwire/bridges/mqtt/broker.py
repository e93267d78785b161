"""A connection to an MQTT broker that keeps coming back, and never delivers an old event."""

import logging
import os
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from lipwire.bridges.settings import MqttSettings
from lipwire.errors import InputError
from lipwire.text_file import read_text

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 10
_LONGEST_RETRY_S = 5
_PATIENCE_S = 1.0  # an event that cannot be delivered in this time is better lost than late
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def describe_broker(settings: MqttSettings) -> Broker:
    """Check all that can be checked without connecting."""
    url, username, password = (
        settings.broker,
        settings.username,
        os.environ.get("LIPWIRE_MQTT_PASSWORD") or None,
    )
    ca_file, cert_file, key_file = settings.ca_file, settings.cert_file, settings.key_file
    if settings.password_file:
        password = read_text(Path(settings.password_file), max_mb=1).rstrip("\r\n")
    if "@" in url:  # and is not repeated in the message
        raise InputError(
            "--broker: leave the login out. Use --username, and --password-file for the password."
        )
    malformed = InputError(f"--broker {url}: write it as mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS.")
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
        host = (parts.hostname or "").encode("idna").decode()
    except (ValueError, KeyError) as error:
        raise malformed from error
    if not host or parts.path.strip("/") or parts.query:
        raise malformed
    if password is not None and not username:
        raise InputError("an MQTT password is set, but no user name. Add --username.")
    if key_file and not cert_file:
        raise InputError("--key-file: needs its certificate. Add --cert-file.")
    if parts.scheme == "mqtt" and (ca_file or cert_file):
        raise InputError(
            f"--broker {url}: is not encrypted, so certificates would go unused. Write mqtts://."
        )
    tls = _tls_context(ca_file, cert_file, key_file) if parts.scheme == "mqtts" else None
    return Broker(host, port, tls, username, password)


def _tls_context(ca_file: str | None, cert_file: str | None, key_file: str | None) -> ssl.SSLContext:
    loading = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        # Python 3.13 turns this on, and then refuses an authority made as mosquitto-tls(7) shows, which
        # states no key usage. Signatures, dates and the host name are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if loading := cert_file:
            # With no password given, OpenSSL would prompt for one, and a service cannot answer.
            context.load_cert_chain(loading, key_file, password="")
    except OSError as error:
        raise InputError(
            f"{loading}: cannot be loaded ({error.strerror}). Give PEM files, and a key with no passphrase."
        ) from error
    return context


class Connection:
    """Connects in the background, for ever. If it is cut, the broker retains `will`, a topic and payload.

    `listeners` are called, in the connection's own thread, with each message that their topic filter matches.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        will: tuple[str, bytes],
        listeners: Mapping[str, Callable[[MQTTMessage], None]],
    ) -> None:
        self._listeners = listeners
        self._broker = broker
        self._will = will
        self._sessions = 0
        self._retained: dict[str, tuple[int, bytes]] = {}  # by topic, the session and what was sent in it
        self._refusal: str | None = None
        self._last_complaint: str | None = None
        self._answered_id = 0
        self._answer = threading.Condition()

        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=True)
        client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(*will, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.on_socket_open = lambda _client, _data, opened: _tune(opened)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._on_reply(reason)
        client.on_connect_fail = lambda *_: self._on_failure(sys.exception())
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._on_cut(reason)
        client.on_unsubscribe = lambda _client, _data, message_id, *_: self._on_answer(message_id)
        for topic, listener in listeners.items():
            client.message_callback_add(topic, _as_callback(listener))
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()

    def check(self) -> None:
        """Raise if the settings have never worked. Once they have, a refusal is an outage like any other."""
        if self._refusal and not self._sessions:
            raise InputError(f"{self._broker}: {self._refusal}")

    def retain(self, topic: str, payload: bytes) -> None:
        """Keep a state up to date. Call it often: it sends only after a change or a new connection."""
        state = (self._sessions, payload)
        if self._client.is_connected() and self._retained.get(topic) != state:
            self._retained[topic] = state
            self._client.publish(topic, payload, retain=True)

    def send(self, messages: list[tuple[str, bytes]]) -> bool:
        """Deliver now or never. QoS 0, because at any other level the client and the broker both queue."""
        if not self._broker_answers():
            return False
        return not any(self._client.publish(topic, payload).rc for topic, payload in messages)

    def close(self) -> None:
        self.retain(*self._will)  # a broker drops the will of a client that says goodbye
        self._client.disconnect()
        self._client.loop_stop()

    def _broker_answers(self) -> bool:
        """A frozen broker's socket still takes data, and it would act on that when it woke.

        Unsubscribing is the one request that needs no permission, changes nothing and is never resent.
        """
        if not self._client.is_connected():
            return False
        with self._answer:
            self._answered_id = 0
        _, message_id = self._client.unsubscribe(self._will[0])
        with self._answer:
            return self._answer.wait_for(lambda: self._answered_id == message_id, _PATIENCE_S)

    def _on_answer(self, message_id: int) -> None:
        with self._answer:
            self._answered_id = message_id
            self._answer.notify()

    def _on_reply(self, reason: ReasonCode) -> None:
        if not reason.is_failure:
            for topic in self._listeners:  # before any state says that we are online
                self._client.subscribe(topic)
            self._sessions += 1
            self._last_complaint = None
            _log.info("%s: connected.", self._broker)
        elif reason in ("Not authorized", "Bad user name or password"):
            self._refuse("refused the login. Check --username and the password.")
        else:
            self._complain(f"refused the connection ({reason}).")

    def _on_failure(self, error: BaseException | None) -> None:
        # A board has no battery clock, so until it has the time a good certificate is "not yet valid".
        if isinstance(error, ssl.SSLCertVerificationError) and "not yet valid" not in error.verify_message:
            self._refuse(
                f"its certificate is not trusted ({error.verify_message}). "
                "Use the host name in it, and give its authority with --ca-file."
            )
        else:
            self._complain(f"cannot be reached ({error}).")

    def _on_cut(self, reason: ReasonCode) -> None:
        if reason.is_failure and not self._last_complaint:
            hint = "" if self._sessions else " Does it need mqtts://, or a client certificate?"
            self._complain(f"the connection was cut.{hint}")

    def _refuse(self, refusal: str) -> None:
        self._refusal = refusal
        if self._sessions:
            self._complain(refusal)
        self._last_complaint = refusal

    def _complain(self, complaint: str) -> None:
        if complaint != self._last_complaint:
            _log.warning("%s: %s Trying again.", self._broker, complaint)
        self._last_complaint = complaint


def _as_callback(listener: Callable[[MQTTMessage], None]) -> Callable[[Client, object, MQTTMessage], None]:
    return lambda _client, _data, message: listener(message)


def _tune(opened: object) -> None:
    if isinstance(opened, socket.socket):
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":  # or TCP would go on resending a command until the network came back
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(2000 * _PATIENCE_S))
