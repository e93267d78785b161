"""Print each command, with nothing but pyzmq. Unlike Subscriber, it lets old events through after a stall."""

import json, sys, zmq  # noqa: E401, I001  # fmt: skip

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1] if sys.argv[1:] else "tcp://127.0.0.1:5556")
socket.subscribe("command.")
while event := json.loads(socket.recv_multipart()[1]):
    print(event["intent"], event["slots"], flush=True)
