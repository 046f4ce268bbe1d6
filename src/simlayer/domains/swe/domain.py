from simlayer.domains.parts import Domain
from simlayer.models.prompt import DomainPrompt

DOMAIN = Domain(prompt=DomainPrompt(task="You simulate a code repository.", failures_write=True))
