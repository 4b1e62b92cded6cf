"""An agent on the OpenAI Agents SDK that knows nothing of Readback but a command.

Usage: agent.py COMMAND [ARGUMENT...]
"""

import asyncio
import os
import sys

from agents import Agent, ModelSettings, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio


async def main() -> None:
    set_tracing_disabled(True)
    params = {"command": sys.argv[1], "args": sys.argv[2:], "env": dict(os.environ)}
    async with MCPServerStdio(params, client_session_timeout_seconds=180) as tools:
        agent = Agent(
            name="Support",
            model="agent",
            model_settings=ModelSettings(max_tokens=1024),
            mcp_servers=[tools],
            mcp_config={"convert_schemas_to_strict": True},
        )
        result = await Runner.run(agent, "Work on your task.", max_turns=500)
        print(result.final_output)


asyncio.run(main())
