"""The libraries with which servers check arguments: what each accepts, and how it words the rest."""

from typing import Literal

from simlayer.core.validators.base import Issue, Keyword, Validator
from simlayer.core.validators.jsonschema import JsonSchema
from simlayer.core.validators.pydantic import Pydantic, PydanticFastMcp, PydanticSdk2
from simlayer.core.validators.zod import StrictZod3, Zod3, Zod4

__all__ = ["VALIDATORS", "Issue", "Keyword", "Validator", "ValidatorName"]

ValidatorName = Literal["zod4", "zod3", "zod3-strict", "pydantic", "pydantic-sdk2", "pydantic-fastmcp", "jsonschema"]
VALIDATORS: dict[ValidatorName, type[Validator]] = {
    "zod4": Zod4,
    "zod3": Zod3,
    "zod3-strict": StrictZod3,
    "pydantic": Pydantic,
    "pydantic-sdk2": PydanticSdk2,
    "pydantic-fastmcp": PydanticFastMcp,
    "jsonschema": JsonSchema,
}
