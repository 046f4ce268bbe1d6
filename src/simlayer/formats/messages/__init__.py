"""Logs of chat messages: each shape of a message once, and each way of wrapping them once."""
