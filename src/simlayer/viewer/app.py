"""The pages over HTTP."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import urlencode

from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from simlayer.core.errors import SimlayerError
from simlayer.report.rendering import templates
from simlayer.storage.files import PathLike
from simlayer.testing.page import page_html
from simlayer.viewer import reading
from simlayer.viewer.finding import Item, find
from simlayer.viewer.pages import Page, Pages, at
from simlayer.wire.http_guard import ListenOptions, serve_until_stopped

# Jinja escapes every text. Should one ever slip through, it can still run nothing and load nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def view(
    paths: Sequence[PathLike], listen: ListenOptions, ready: Callable[[str], object], allow_code: bool = False
) -> None:
    """Until Ctrl-C or SIGTERM. `ready` gets the URL."""
    items = [replace(item, allow_code=allow_code) for item in find(paths)]
    asyncio.run(serve_until_stopped(app_of(items), listen, ready))


def app_of(items: Sequence[Item]) -> Starlette:
    pages = Pages(items)

    def rendered(request: Request, page: Page, status: int = 200) -> HTMLResponse:
        query, number = dict(request.query_params), request.path_params.get("number", len(items))
        item = items[number] if number < len(items) else None
        common = {"items": items, "item": item, "number": number, "query": query}

        def link(**more: object) -> str:
            return "?" + urlencode(query | more, errors="backslashreplace")

        text = templates(__package__).get_template(f"{page[0]}.html").render(common | page[1], link=link)
        # With no address of its own, a refresh of one that has a fragment would only scroll.
        again = {"Refresh": f"1; url={link()}"} if page[1].get("job") else {}
        return HTMLResponse(text.encode(errors="backslashreplace"), status, _HEADERS | again)

    def route(path: str, make: Callable[..., Page | str]) -> Route:
        """`make` gives a page, or the address of another."""

        def respond(request: Request) -> Response:
            page = make(request.query_params, **request.path_params)
            return RedirectResponse(page, 303, _HEADERS) if isinstance(page, str) else rendered(request, page)

        return Route(path, respond)

    def runs(request: Request) -> HTMLResponse:
        report = reading.report_of(at(items, request.path_params["number"], "test"))
        return HTMLResponse(page_html(report).encode(errors="backslashreplace"), headers=_HEADERS)

    def problem(status: int, request: Request, error: Exception) -> HTMLResponse:
        return rendered(
            request, ("problem", {"problem": "There is no such page." if status == 404 else str(error)}), status
        )

    routes = [
        route("/", pages.index),
        route("/{number:int}", pages.item),
        route("/{number:int}/episodes/{place:int}", pages.episode),
        route("/{number:int}/fidelity/{place:int}", pages.fidelity),
        route("/{number:int}/rules/{place:int}", pages.rule),
        route("/{number:int}/code", pages.code),
        route("/{number:int}/miss", pages.miss),
        Route("/{number:int}/runs", runs),
    ]
    return Starlette(
        routes=routes, exception_handlers={404: partial(problem, 404), SimlayerError: partial(problem, 422)}
    )
