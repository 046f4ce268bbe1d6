"""`tools.py` for Django's admin of sites. A model wrote it from the recordings."""
# ruff: noqa: RUF001

from urllib.parse import quote

import simlayer
from simlayer import Element as E

ROOT = "/admin/sites/site/"
FIELDS = {"Domain name:": "domain", "Display name:": "name"}
START = {"page": "list", "site": None, "query": "", "form": {}, "focus": None, "message": None, "last": 1}


def app_of(ctx):
    ctx.state.setdefault("sites", [{"id": 1, "domain": "example.com", "name": "example.com"}])
    return ctx.state.setdefault("app", dict(START))


def text(words):
    return E("StaticText", words)


def link(name, url, data=None):
    return E("link", name, url=url, data=data)


def field(app, name, **properties):
    return E(
        "textbox",
        name,
        value=app["form"].get(name, ""),
        data=("field", name),
        **properties,
        focused=app["focus"] == name,
    )


def section(name, url, *rows):
    heads = (E("columnheader", head) for head in ("Model name", "Add link", "Change or view list link"))
    body = (
        E(
            "row",
            "",
            E("rowheader", model, link(model, at, data)),
            E("cell", "", link("Add", f"{at}add/", data and ("add",))),
        )
        for model, at, data in rows
    )
    return E(
        "table",
        name,
        E("caption", "", link(name, url)),
        E("rowgroup", "", E("row", "", *heads)),
        E("rowgroup", "", *body),
    )


def list_page(app, sites):
    query, kept = app["query"], f"?_changelist_filters={quote('q=' + app['query'])}" if app["query"] else ""
    found = sorted((s for s in sites if query in s["domain"] or query in s["name"]), key=lambda s: s["domain"])
    if message := app["message"]:
        verb, site = message
        said = (
            text("The site “"),
            link(site["domain"], f"{ROOT}{site['id']}/change/"),
            text(f"” was {verb} successfully."),
        )
        gone = f"The site “{site['domain']}” was deleted successfully."
        yield E("list", "", E("listitem", gone) if verb == "deleted" else E("listitem", "", *said))
    yield E("heading", "Select site to change")
    yield E("list", "", E("listitem", "", link("Add site", f"{ROOT}add/{kept}", ("add",))))
    results = (text(f"{len(found)} result{'s' * (len(found) != 1)} ("), link(f"{len(sites)} total", "?"), text(")"))
    button = E("button", "Search", data=("search",))
    yield E("search", "", E("img", "Search"), field(app, "Search"), button, *results * (len(found) != len(sites)))
    if found:
        options = E("option", "---------", selected="true"), E("option", "Delete selected sites", selected="false")
        yield from (text("Action:"), E("combobox", "Action:", *options, value="---------", required=True))
        yield from (E("button", "Go"), text(f"0 of {len(found)} selected"))
        every = "Select all objects on this page for an action"
        head = E(
            "row",
            "",
            E("columnheader", every, E("checkbox", every, checked=False)),
            E(
                "columnheader",
                "Toggle sorting Domain name",
                link("Toggle sorting", "?o=-1"),
                link("Domain name", "?o=-1"),
            ),
            E("columnheader", "Display name", link("Display name", "?o=2.1")),
        )
        yield E("table", "", E("rowgroup", "", head), E("rowgroup", "", *(row(site, kept) for site in found)))
    yield E("paragraph", f"{len(found)} site{'s' * (len(found) != 1)}")


def row(site, kept):
    tick = E("checkbox", f"Select this object for an action - {site['domain']}", checked=False)
    name = link(site["domain"], f"{ROOT}{site['id']}/change/{kept}", ("open", site))
    return E("row", "", E("cell", "", tick), E("rowheader", site["domain"], name), E("cell", site["name"]))


def form_page(app, site):
    yield E("heading", "Change site" if site else "Add site")
    if site:
        yield E("list", "", E("listitem", "", link("History", f"{ROOT}{site['id']}/history/")))
        yield E("heading", site["domain"])
    yield E("group", "", *(each for name in FIELDS for each in (E("generic", name), field(app, name, required=True))))
    yield from (
        E("button", "Save", data=("save",)),
        E("button", "Save and add another"),
        E("button", "Save and continue editing"),
    )
    yield site and link("Delete", f"{ROOT}{site['id']}/delete/", ("ask",))


def delete_page(site):
    question = f'Are you sure you want to delete the site "{site["domain"]}"?'
    yield from (
        E("heading", "Delete"),
        E("paragraph", f"{question} All of the following related items will be deleted:"),
    )
    yield from (E("heading", "Summary"), E("list", "", E("listitem", "Sites: 1")), E("heading", "Objects"))
    yield E("list", "", E("listitem", "", text("Site:"), link(site["domain"], f"{ROOT}{site['id']}/change/")))
    yield from (E("button", "Yes, I’m sure", data=("delete",)), link("No, take me back", "#"))


def view(ctx):
    app, sites = app_of(ctx), ctx.state["sites"]
    site = next((site for site in sites if site["id"] == app["site"]), None)
    up = [text("›"), link("Sites", ROOT, ("list",))]
    if app["page"] == "list":
        title, path, crumbs, main = (
            "Select site to change",
            app.get("path", ""),
            [text("› Sites")],
            list_page(app, sites),
        )
    elif app["page"] == "delete":
        title, path, main = "Delete", f"{site['id']}/delete/", delete_page(site)
        crumbs = [*up, text("›"), link(site["domain"], f"{ROOT}{site['id']}/change/"), text("› Delete")]
    else:
        title, path = (f"{site['domain']} | Change site", f"{site['id']}/change/") if site else ("Add site", "add/")
        crumbs, main = [*up, text(f"› {site['domain'] if site else 'Add site'}")], form_page(app, site)
    user = text("Welcome,"), E("strong", "admin"), text("."), link("View site", "/"), text("/"), E("button", "Log out")
    auth = ("Groups", "/admin/auth/group/", None), ("Users", "/admin/auth/user/", None)
    return E(
        "RootWebArea",
        f"{title} | Django site admin",
        link("Skip to main content", "#content-start"),
        E(
            "banner",
            "",
            link("Django administration", "/admin/"),
            *user,
            E("button", "Toggle theme (current theme: auto)"),
        ),
        E("navigation", "Breadcrumbs", link("Home", "/admin/"), text("›"), link("Sites", "/admin/sites/"), *crumbs),
        E("button", "Toggle navigation", text("«")),
        E(
            "navigation",
            "Sidebar",
            E("searchbox", "Filter navigation items", value=""),
            section("Authentication and Authorization", "/admin/auth/", *auth),
            section("Sites", "/admin/sites/", ("Sites", ROOT, ("list",))),
        ),
        E("main", "", *main),
        E("contentinfo"),
        url=f"http://localhost{ROOT}{path}",
    )


def meant(ctx, args):
    if (data := ctx.find(view(ctx), args["bid"]).data) is None:
        raise NotImplementedError
    return data


@simlayer.tool
def fill(ctx, args):
    name, app = meant(ctx, args)[1], app_of(ctx)
    app.update(form=app["form"] | {name: args["value"]}, focus=name)
    return ctx.show(view(ctx))


@simlayer.tool
def click(ctx, args):
    (verb, *more), app, sites = meant(ctx, args), app_of(ctx), ctx.state["sites"]
    site, form = next((site for site in sites if site["id"] == app["site"]), None), app["form"]
    app.update(page="list", form={}, focus=None, message=None, query="", path="")
    if verb == "add":
        app.update(page="form", site=None, focus="Domain name:")
    elif verb == "open":
        app.update(page="form", site=more[0]["id"], form={name: more[0][key] for name, key in FIELDS.items()})
    elif verb == "ask":
        app.update(page="delete")
    elif verb == "search":
        app.update(query=form.get("Search", ""), form=form, path=f"?q={form.get('Search', '')}")
    elif verb == "delete":
        sites.remove(site)
        app.update(message=["deleted", dict(site)])
    elif verb == "save":
        entered = {key: form.get(name, "") for name, key in FIELDS.items()}
        if not all(entered.values()) or any(s is not site and s["domain"] == entered["domain"] for s in sites):
            raise NotImplementedError  # no recording shows the form's errors
        if is_new := site is None:
            app["last"] += 1
            sites.append(site := {"id": app["last"]} | entered)
        site.update(entered)
        app.update(message=["added" if is_new else "changed", dict(site)])
    elif verb != "list":
        raise NotImplementedError
    return ctx.show(view(ctx))
