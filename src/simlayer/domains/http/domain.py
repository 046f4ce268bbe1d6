"""The http domain has nothing built in: its routes and rules are all the world's own."""

from simlayer.domains import register_domain
from simlayer.domains.parts import Domain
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
