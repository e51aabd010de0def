"""Makes the calls in a JSON list to `planlock mcp` with the official client, and prints what came back."""
import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(planlock, calls):
    server = StdioServerParameters(command=planlock, args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = sorted(tool.name for tool in (await session.list_tools()).tools)
        replies = []
        for name, arguments in json.loads(calls):
            result = await session.call_tool(name, arguments)
            replies.append([not result.is_error, "".join(part.text for part in result.content)])
    print(json.dumps([tools, replies]))


asyncio.run(main(*sys.argv[1:]))
