"""What the header of an `instantiate` family holds."""

from kernshard.core.cpp import as_extern
from kernshard.shards.plan import FamilyPlan
from kernshard.spec.expression import cpp_text


def instances(entry: FamilyPlan, macro: str) -> dict[str, object]:
    """The values for its template. They do not depend on the shards, so callers stay built."""
    family = entry.family
    texts = {key: m.text for group in entry.groups for m in group.instantiations for key in m.keys}
    keys = [key for key in family.all_keys() if key in texts]

    externs = [as_extern(texts[key]) for key in keys] if family.declarations else []
    if set(family.declarations) & set(family.definitions):
        # Callers see the definitions, and would instantiate a pruned key for themselves.
        pruned = (family.instantiation_if_any(key) for key in family.all_keys() if key not in texts)
        externs += [as_extern(text, functions_only=True) for text in pruned]

    parameters = {
        name: (index, column)
        for index, axis in enumerate(family.axes)
        for name, column in (axis.fields or {axis.name: axis.values}).items()
        for name in [f"{axis.name}.{name}" if axis.fields else name]
    }
    stand_ins: dict[str, str] = {}

    def argument(value: object) -> str:
        text = " ".join(cpp_text(value).splitlines())
        return stand_ins.setdefault(text, f"{macro}_TEXT_{len(stand_ins)}") if "," in text else text

    rows = [tuple(argument(column[key[i]]) for i, column in parameters.values()) for key in keys]
    return {
        "macro": macro,
        "externs": list(dict.fromkeys(filter(None, externs))),
        "parameters": list(parameters),
        "rows": list(dict.fromkeys(rows)),
        "stand_ins": stand_ins,
    }
