"""The judge as an MCP server, for an agent that works in the person's own checkout."""
