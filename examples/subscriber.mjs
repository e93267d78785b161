// Print each command. Usage: npm install && node subscriber.mjs [ENDPOINT]

import { Subscriber } from "zeromq";

const socket = new Subscriber();
socket.connect(process.argv[2] ?? "tcp://127.0.0.1:5556");
socket.subscribe("command.");

for await (const [, message] of socket) {
  const { intent, slots, speaker } = JSON.parse(message);
  console.log(intent, slots, speaker);
}
