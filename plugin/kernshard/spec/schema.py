"""The spec's JSON Schema and its reference page, both made from the types that read it."""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kernshard.spec.budgets import BudgetTable
from kernshard.spec.family_table import FORMS, FamilyTable
from kernshard.spec.options import Default
from kernshard.spec.settings import NAMES, Settings, variable

_Schema = dict[str, Any]


class _SpecTable(Settings, frozen=True, rename="kebab"):
    """`kernshard.toml`, or `[tool.kernshard]` in `pyproject.toml`."""

    families: Annotated[dict[str, FamilyTable], Meta(description="The families, by name.")] = (
        msgspec.field(default_factory=dict)
    )
    options: Annotated[
        dict[str, Default],
        Meta(description="The CMake variables that expressions may read, each with its default."),
    ] = msgspec.field(default_factory=dict)
    budgets: BudgetTable | None = None


def spec_schema(_tool: str = "kernshard") -> _Schema:
    """validate-pyproject calls this with the name of the tool."""
    [root], tables = msgspec.json.schema_components([_SpecTable], ref_template="{name}")
    for table in tables.values():
        table["additionalProperties"] = False
        del table["required"]
    tables["FamilyTable"]["oneOf"] = [
        {
            "required": [form],
            "propertyNames": {"enum": sorted(key.replace("_", "-") for key in {form, *others})},
        }
        for form, others in FORMS.items()
    ]
    # Draft 7 is the newest that TOML editors all read.
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "$id": "urn:kernshard:spec"}
    schema: _Schema = _plain(root, tables)
    return header | schema | {"title": "Kernshard"}


def _plain(schema: Any, tables: _Schema) -> Any:
    """Without references, which break where it is embedded, and null, which TOML lacks."""
    if isinstance(schema, list):
        return [_plain(item, tables) for item in schema if item != {"type": "null"}]
    if isinstance(schema, dict):
        items = tables[schema["$ref"]] if "$ref" in schema else schema
        return {key: _plain(value, tables) for key, value in items.items() if value is not None}
    return schema


def reference() -> str:
    top = spec_schema()["properties"]
    family, [budgets] = top["families"]["additionalProperties"], top["budgets"]["anyOf"]
    settings = {name: f"`{variable(name)}`" for name in NAMES}
    forms = {
        key: ", ".join(f for f, others in FORMS.items() if key.replace("-", "_") in {f, *others})
        for key in family["properties"]
    }
    return "\n\n".join(
        [
            "# Reference",
            "<!-- Made by `kernshard schema --markdown`. -->",
            "Every key of `kernshard.toml`, or of `[tool.kernshard]` in `pyproject.toml`. "
            "[The spec](spec.md) explains them.",
            "## Settings",
            _table(top, "In the environment", settings),
            "## `families.NAME`",
            _table(family["properties"], "Forms", forms),
            "## `options`",
            f"{top['options']['description']} A default is: "
            f"{_type(top['options']['additionalProperties'])}.",
            "## `budgets`",
            budgets["description"],
            _table(budgets["properties"], "", dict.fromkeys(budgets["properties"], "")),
        ]
    )


def _table(properties: _Schema, title: str, column: dict[str, str]) -> str:
    """A row for each key of `column`, which is shown too if it has a title."""
    rows = [["Key", "Type", "Meaning", title], ["---"] * 4]
    for key, cell in column.items():
        entry = properties[key]
        default = f" By default `{json.dumps(entry['default'])}`." if entry.get("default") else ""
        rows.append([f"`{key}`", _type(entry), entry["description"] + default, cell])
    return "\n".join(f"| {' | '.join(row[: 4 if title else 3])} |" for row in rows)


def _type(entry: _Schema) -> str:
    if "anyOf" in entry:
        return ", ".join(map(_type, entry["anyOf"]))
    if "enum" in entry:
        return ", ".join(f'`"{value}"`' for value in entry["enum"])
    name = str(
        {"string": "text", "array": "list", "object": "table"}.get(entry["type"], entry["type"])
    )
    if "maximum" in entry:
        return f"{name} from {entry['minimum']} to {entry['maximum']:,}"
    return name
