"""Carrying what some arguments of a tool do over to others that are named alike, and that no recording gave."""

from collections import Counter
from collections.abc import Iterable, Sequence

from simlayer.learn.records.queries.filters import Filter
from simlayer.learn.records.queries.sample import Sample
from simlayer.learn.sources import literal


def _forms(filters: Iterable[Filter]) -> dict[str, str]:
    """The test that goes with each form of name, such as `min_*`, where the star stands for the field."""
    counts = Counter((form, one.test) for one in filters if (form := _form(one)))
    return {form: test for (form, test), _ in reversed(counts.most_common())}


def _form(one: Filter) -> str | None:
    if one.argument is None or not isinstance(one.field, str) or not one.field or one.field not in one.argument.name:
        return None
    return one.argument.name.replace(one.field, "*", 1) if one.value == one.argument.source else None


def by_analogy(sample: Sample, filters: Sequence[Filter]) -> list[Filter]:
    """Likely filters for the arguments that the schema names and no call gave."""
    forms = {"*": "==", "min_*": ">=", "*_min": ">=", "max_*": "<=", "*_max": "<="} | _forms(filters)
    names = {form.replace("*", field): (field, test) for form, test in forms.items() for field in sample.fields}
    unseen = [argument for argument in sample.arguments if not argument.given and argument.name in names]
    return [Filter(*names[argument.name], argument.source, 0, argument) for argument in unseen]


def filtered(rows: str, filters: Sequence[Filter]) -> str:
    """The rows with the filters applied. An object whose keys name fields becomes one `where_each`, for any key."""
    groups: dict[str, list[Filter]] = {}
    for one in filters:
        if one.argument is not None and len(one.argument.path) > 1 and _form(one) and one.unless is None:
            groups.setdefault(one.argument.source.rpartition(".get(")[0], []).append(one)
    for owner, members in list(groups.items()):
        forms = _forms(members)
        if len(members) > 1 and all(forms[_form(one) or ""] == one.test for one in members):
            tests = {form: forms[form] for form in sorted(forms, key=len, reverse=True) if forms[form] != "=="}
            rows = f"{rows}.where_each({owner}{f', {literal(tests)}' if tests else ''})"
            filters = [one for one in filters if one not in members]
    for one in filters:
        rows = one.applied_to(rows)
    return rows
