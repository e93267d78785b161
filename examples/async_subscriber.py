"""Print each command, from asyncio. Usage: python async_subscriber.py [ENDPOINT]"""

import asyncio
import sys

from lipwire import Subscriber


async def main() -> None:
    async with Subscriber(*sys.argv[1:], topics=["command."]) as commands:
        async for command in commands:
            print(command.intent, command.slots, flush=True)


asyncio.run(main())
