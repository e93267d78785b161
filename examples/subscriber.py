"""Print each command. Usage: python subscriber.py [ENDPOINT]"""

import sys

from lipwire import Subscriber

with Subscriber(*sys.argv[1:], topics=["command."]) as commands:
    for command in commands:
        print(command.intent, command.slots, command.speaker, flush=True)
