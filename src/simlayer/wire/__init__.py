"""MCP transports that carry raw JSON-RPC messages."""
