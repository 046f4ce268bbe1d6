"""The http domain has nothing built in: its routes and rules are all the world's own."""

from collections.abc import Collection
from importlib.resources import files

from simlayer.core.http import ADDRESS, Request, is_route, to_action
from simlayer.core.records import Action
from simlayer.domains import register_domain
from simlayer.domains.parts import Domain
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.models.prompt import DomainPrompt


@register_domain("http")
class HttpDomain(Domain):
    prompt = DomainPrompt(
        task=(
            "You simulate a REST API. Each tool is a route, and its reply is a JSON object with the `status`, any "
            "`headers` that matter, and the `body`. What was written can be read back, what was deleted is gone, and "
            "new ids and times look like the existing ones."
        ),
        failure="the status is 400 or more",
    )

    def starter(self, options: StarterOptions) -> Starter:
        options.only(self.name)
        example = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
        return Starter(example, {"notes": {"1": {"id": 1, "text": "Edit world.yaml to make this world your own"}}})

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        """A method, a path with its query, and perhaps a JSON body."""
        method, target, body = [*text.split(maxsplit=2), "", "", ""][:3]
        if not is_route(f"{method} {target}") or "{" in target:
            return None
        return to_action(Request(method, ADDRESS + target, [("content-type", "application/json")], body.encode()))
