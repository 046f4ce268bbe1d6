"""What is wrong in a spec, by the official schema of its version."""

import logging

import jsonschema_rs

from simlayer.core.phrasing import counted
from simlayer.formats.openapi.source import Node

log = logging.getLogger(__name__)

_PROSE = ("description", "info", "title", "version")  # required, but a world loses nothing without them
_MOST_SHOWN = 5
_LONGEST_VALUE = 60


def warn_of_flaws(spec: Node) -> None:
    """Published specs often have harmless ones, so only an unknown version raises `InputError`."""
    # It is slow to import, and only its schemas are used: its further checks would fetch remote references.
    from openapi_spec_validator.shortcuts import get_validator_cls
    from openapi_spec_validator.validation.exceptions import ValidatorDetectError

    keyword = "openapi" if "openapi" in spec.data else "swagger"
    version = str(spec[keyword].data)  # YAML reads `2.0` as a number
    try:
        official = get_validator_cls({keyword: version if "." in version else f"{version}.0"}).schema_validator.schema
    except ValidatorDetectError:
        problem = f"version {version} is not supported; convert the spec to Swagger 2.0 or OpenAPI 3"
        raise spec[keyword].error(problem) from None
    validator = jsonschema_rs.validator_for(dict(official), validate_formats=False, offline=True)
    try:
        errors = [_cause(error) for error in validator.iter_errors(spec.data) if error.instance_path != [keyword]]
    except ValueError:  # a lone surrogate, which the validator cannot read
        return
    errors = [error for error in errors if getattr(error.kind, "property", "") not in _PROSE]
    errors.sort(key=lambda error: error.instance_path[:1] != ["paths"])
    for error in errors[:_MOST_SHOWN]:
        log.warning("%s", spec.file.error(tuple(error.instance_path), _message(error)))
    if errors:
        log.warning("the spec has %s; what cannot be understood is left out", counted(len(errors), "flaw"))


def _cause(error: jsonschema_rs.ValidationError) -> jsonschema_rs.ValidationError:
    """Where a value fits none of several forms, what is wrong by the form that it comes nearest to."""
    forms = [list(map(_cause, errors)) for errors in getattr(error.kind, "context", ()) if errors]
    meant = [errors for errors in forms if all(getattr(each.kind, "property", "") != "$ref" for each in errors)]
    if not meant:
        return error
    return min(meant, key=_distance)[0]


def _distance(errors: list[jsonschema_rs.ValidationError]) -> tuple[bool, int, int]:
    is_other_kind = any(error.instance_path[-1:] == ["in"] for error in errors)  # a parameter's place tells its form
    return is_other_kind, len(errors), -len(errors[0].instance_path)


def _message(error: jsonschema_rs.ValidationError) -> str:
    """A message may begin with the whole value."""
    text = error.message
    return text if len(text) < 3 * _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]} ... {text[-2 * _LONGEST_VALUE :]}"
