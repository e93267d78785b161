"""Cameras for tests, which can be started, killed and frozen.

All loop their pictures at 25 fps by the monotonic clock, so that the scene goes on while they are down.
"""

import re
import socket
import struct
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av
import cv2
import pytest


class LoopbackCamera:
    scheme = ""
    tls = None

    def __init__(self, pictures):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._address = probe.getsockname()
        self.device = f"{self.scheme}://ana:hunter2@127.0.0.1:{self._address[1]}/stream"
        self._frames = self._encode(pictures)
        self._server, self._flowing = None, threading.Event()

    def start(self):
        camera = self

        class Handler(StreamRequestHandler):
            def handle(self):
                with suppress(OSError):
                    camera._flowing.wait()
                    camera._greet(self.rfile, self.wfile)
                    tick = int(time.monotonic() * 25)
                    while camera._flowing.wait() and camera._server is self.server:
                        self.wfile.write(camera._wrap(camera._frames[tick % len(camera._frames)], tick))
                        tick = max(tick + 1, int(time.monotonic() * 25) - 5)
                        time.sleep(max(0, tick / 25 - time.monotonic()))

        class Server(ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True

        self._flowing.set()
        self._server = Server(self._address, Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def kill(self):
        server, self._server = self._server, None
        self._flowing.set()
        if server:
            server.shutdown()
            server.server_close()

    def freeze(self, frozen):
        self._flowing.clear() if frozen else self._flowing.set()


def read_request(reader):
    if request := b"\n".join(iter(lambda: reader.readline().strip(), b"")):
        return request
    raise ConnectionResetError


class Mjpeg(LoopbackCamera):
    scheme = "http"

    def _encode(self, pictures):
        return [cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures]

    def _greet(self, reader, writer):
        read_request(reader)
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n")

    def _wrap(self, jpeg, tick):
        return b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)


class Rtsp(LoopbackCamera):
    """H.264 over TCP. A client joins wherever the stream has got to."""

    scheme = "rtsp"
    frames_between_keys = 25
    _DESCRIPTION = b"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    def _encode(self, pictures):
        encoder = av.CodecContext.create("libx264", "w")
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt, encoder.framerate, encoder.thread_count = "yuv420p", 25, 1
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "slice-max-size": "1200"}
        encoder.gop_size, self._sequence = self.frames_between_keys, 0
        frames = (av.VideoFrame.from_ndarray(pictures[at % len(pictures)], "bgr24") for at in range(75))
        return [bytes(packet) for frame in frames for packet in encoder.encode(frame)]

    def _greet(self, reader, writer):
        method = b""
        while method != b"PLAY":
            request = read_request(reader)
            method, number = request.split()[0], re.search(rb"CSeq: (\d+)", request)[1]
            body = self._DESCRIPTION if method == b"DESCRIBE" else b""
            writer.write(
                b"RTSP/1.0 200 OK\r\nCSeq: %s\r\nSession: 1\r\nContent-Length: %d\r\n" % (number, len(body))
                + b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n"
                + body
            )

    def _wrap(self, frame, tick):
        units, packets = re.split(b"\0?\0\0\1", frame)[1:], b""
        for index, unit in enumerate(units, 1):
            self._sequence = (self._sequence + 1) % 2**16
            kind = 96 | 128 * (index == len(units))
            header = (b"$", 0, 12 + len(unit), 0x80, kind, self._sequence, tick * 3600 % 2**32, 1)
            packets += struct.pack(">cBHBBHII", *header) + unit
        return packets


class Ribbon:
    device = "ribbon"

    def __init__(self, folder, pictures):
        self._folder = folder
        (folder / "film.yuv").write_bytes(b"".join(map(self._full_range_yuv420, pictures)))
        self.kill()

    @staticmethod
    def _full_range_yuv420(picture):
        luma, red, blue = cv2.split(cv2.cvtColor(cv2.resize(picture, (640, 480)), cv2.COLOR_BGR2YCrCb))
        return luma.tobytes() + blue[::2, ::2].tobytes() + red[::2, ::2].tobytes()

    def start(self):
        (self._folder / "absent").unlink()

    def kill(self):
        (self._folder / "absent").touch()

    def freeze(self, frozen):
        (self._folder / "frozen").touch() if frozen else (self._folder / "frozen").unlink()


@pytest.fixture(params=[Mjpeg, Rtsp, Ribbon])
def camera(request, folder, pictures):
    source = Ribbon(folder, pictures) if request.param is Ribbon else request.param(pictures)
    yield source
    source.kill()
