"""Logs of spans. Each tracer only says where it keeps the fields of a span, and the rest is shared."""
