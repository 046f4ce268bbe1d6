"""Worlds for a trainer in any language: `serve --trainer-port`.

The trainer's routes have a port and a token of their own. So no path of a REST API can collide with them, and nothing
that an agent is given opens them.
"""
