"""A world as an MCP server."""
