"""The search domain: a search engine, and the pages that it finds."""

from random import Random

from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.parts import Domain
from simlayer.domains.search.engine import SearchEngine
from simlayer.domains.search.explore_policy import random_action
from simlayer.domains.search.faults import FAULTS, PROFILES
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.models.prompt import DomainPrompt


@register_domain("search")
class SearchDomain(Domain):
    prompt = DomainPrompt(
        task=(
            "You simulate a search engine and the pages that it finds. Results are ranked, and a snippet hints at what "
            "a page says without giving it all away. A page reads as its site would write it, and agrees with its "
            "snippet, with other pages and with the facts in the state, even where those differ from what you know."
        ),
        failure="the page does not exist or cannot be fetched",
    )
    engine = SearchEngine
    faults = FAULTS
    profiles = PROFILES

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.search.starter import starter

        return starter(options)

    def next_action(self, random: Random, episode: Episode) -> Action:
        return random_action(random, episode)
