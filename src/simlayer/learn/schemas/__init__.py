"""Rules from schemas alone: an OpenAPI spec's, or those of an MCP tool list.

`routes.py` and `tools.py` each find the resources among their tools (`resources.py`), and `rules.py` writes the rules.
"""
