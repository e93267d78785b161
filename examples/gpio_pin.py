"""Switch pins by the commands that `lipwire init` starts with. Usage: python gpio_pin.py [ENDPOINT]"""

import sys

from gpiozero import DigitalOutputDevice

from lipwire import Subscriber

PINS = {"lamp": DigitalOutputDevice(17), "heater": DigitalOutputDevice(27)}

with Subscriber(*sys.argv[1:], topics=["command."]) as commands:
    for command in commands:
        if command.intent == "switch":
            PINS[str(command.slots["device"])].value = command.slots["state"] == "on"
        elif command.intent == "stop":
            for pin in PINS.values():
                pin.off()
