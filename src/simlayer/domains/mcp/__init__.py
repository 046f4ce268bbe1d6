"""MCP: real servers as environments, and recording them."""
