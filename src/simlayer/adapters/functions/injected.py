"""Which parameters an agent framework fills in, so that they are no part of the model's call.

Classes are known by their names, so that no framework has to be imported.
"""

import inspect
import re
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

# A class of one of these names, or a subclass, whichever framework defines it.
_CLASSES = {
    "RunContext",  # Pydantic AI
    "RunContextWrapper",  # OpenAI Agents SDK
    "ToolContext",  # OpenAI Agents SDK, Google ADK, Strands
    "CancellationToken",  # AutoGen
    "FunctionInvocationContext",  # Microsoft Agent Framework
    # LangChain and LangGraph
    "RunnableConfig",
    "ToolRuntime",
    "InjectedToolArg",
    "InjectedToolCallId",
    "InjectedState",
    "InjectedStore",
    "_DirectlyInjectedToolArg",
    "BaseCallbackManager",
    "BaseRunManager",
}

# Names that a user's own argument might have count only in these packages.
_COMMON_NAMES = {
    "Context": ("mcp.", "fastmcp.", "google.adk.", "llama_index.", "workflows."),
    "Dependency": ("fastmcp.", "docket.", "uncalled_for."),  # as a default: `db = Depends(connect)`
    "Resolve": ("mcp.",),
    "Runtime": ("langgraph.",),
}

# Google ADK and LangChain fill these in by name.
_PARAMETERS = {"tool_context", "callbacks", "run_manager"}


def is_injected(parameter: inspect.Parameter, hint: Any) -> bool:
    """`hint` is the resolved annotation, or its text if it names something that only a type checker imports."""
    if parameter.annotation is parameter.empty and parameter.name in _PARAMETERS:
        return True
    return is_context(parameter.default) or _names_context(hint)


def is_context(value: object) -> bool:
    return _is_context_class(type(value))


def _names_context(hint: Any) -> bool:
    if isinstance(hint, str):
        names = set(re.findall(r"\w+", hint))
        return bool(names & _CLASSES) or "Context" in names
    origin = get_origin(hint)
    if origin in (Annotated, Union, UnionType):
        parts = [part for part in get_args(hint) if not isinstance(part, str)]  # text there is a description
        return any(_names_context(part) or is_context(part) for part in parts)
    return isinstance(kind := origin or hint, type) and _is_context_class(kind)


def _is_context_class(kind: type) -> bool:
    return any(
        base.__name__ in _CLASSES or f"{base.__module__}.".startswith(_COMMON_NAMES.get(base.__name__, ()))
        for base in kind.__mro__
    )
