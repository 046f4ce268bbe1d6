"""HTTP as calls and replies, apart from any transport.

A route such as `GET /tickets/{id}` is a tool. `calls` turns a request into a call of it and back, `replies` does the
same for a response, `routes` finds the route of a path, and `bodies` turns bytes into data.
"""

from simlayer.core.http.calls import credentials_of, to_action, to_request
from simlayer.core.http.messages import ADDRESS, EPISODE_HEADER, Request, Response
from simlayer.core.http.replies import http_reply, parse_reply, to_observation, to_response, to_step
from simlayer.core.http.routes import Routes, is_route, route_tool

__all__ = [
    "ADDRESS",
    "EPISODE_HEADER",
    "Request",
    "Response",
    "Routes",
    "credentials_of",
    "http_reply",
    "is_route",
    "parse_reply",
    "route_tool",
    "to_action",
    "to_observation",
    "to_request",
    "to_response",
    "to_step",
]
