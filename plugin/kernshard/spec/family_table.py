"""The keys of a family, as they are written. The schema and the reference come from here."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kernshard.spec.family import Language

_Texts = list[str] | str


class FamilyTable(msgspec.Struct, rename="kebab"):
    """One template and the axes it is instantiated over, or files that exist already."""

    function: Annotated[
        str, Meta(description="A host function, with `{{ axis }}` placeholders, to dispatch to.")
    ] = ""
    instantiate: Annotated[
        str, Meta(description="Any C++ text for each key, for a project with its own dispatch.")
    ] = ""
    sources: Annotated[
        _Texts, Meta(description="Instantiation files that exist already: paths and globs.")
    ] = []
    template: Annotated[str | None, Meta(description="The name of a shipped family.")] = None
    signature: Annotated[
        str, Meta(description="The type of `function`, the same for every key.")
    ] = ""
    definitions: Annotated[_Texts, Meta(description="Headers that only shards include.")] = []
    declarations: Annotated[
        _Texts, Meta(description="Light headers that callers include too.")
    ] = []
    helpers: Annotated[
        _Texts, Meta(description="Headers of inline code on top of the dispatch.")
    ] = []
    exclude: Annotated[_Texts, Meta(description="Paths and globs that `sources` leaves out.")] = []
    axes: Annotated[
        dict[str, Any],
        Meta(
            description="For each axis, a list of values, or a table from labels to values. "
            "A value may be a table of fields.",
            extra_json_schema={"additionalProperties": {"type": ["array", "object"]}},
        ),
    ] = {}
    defaults: Annotated[
        dict[str, str | int | bool],
        Meta(description="Labels for the last axes, which callers of `get` may then leave out."),
    ] = {}
    derived: Annotated[
        dict[str, str | int | bool],
        Meta(description="Named expressions over labels, fields and options."),
    ] = {}
    where: Annotated[
        str, Meta(description="An expression: whether a key is built for a tier and a target.")
    ] = ""
    tiers: Annotated[
        list[str | int | float] | str | int | float,
        Meta(
            description="The virtual architectures that the code is written for. "
            "By default each target is its own."
        ),
    ] = []
    tiers_may_change: Annotated[
        _Texts | bool,
        Meta(
            description="The files whose code is meant to read differently for a target than for "
            "its tier, by the ends of their paths. `true` is all."
        ),
    ] = []
    safe_to_copy: Annotated[
        _Texts,
        Meta(description="Variables of which each shard may have its own copy: names and globs."),
    ] = []
    language: Annotated[
        Language,
        Meta(
            description='`"cxx"` is C++ with no CUDA compiler at all. '
            "For `sources`, the files' suffix decides."
        ),
    ] = "cuda"
    shard_size: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(
            description="Instantiations in a shard. By default it is chosen for the job count, "
            "and 1 for `sources`."
        ),
    ] = None
    compile_options: Annotated[
        _Texts,
        Meta(description='Arguments for its shards, such as `["--use_fast_math", "-Xptxas -v"]`.'),
    ] = []
    libraries: Annotated[_Texts, Meta(description="CMake targets that the library links to.")] = []


_FOR_ALL = {"where", "tiers", "tiers_may_change", "shard_size", "compile_options"}
_FOR_OWN = _FOR_ALL | {"language", "libraries", "derived"}
_FOR_AXES = _FOR_OWN | {"definitions", "declarations", "axes", "safe_to_copy"}
FORMS = {
    "template": _FOR_ALL,
    "function": _FOR_AXES | {"signature", "helpers", "defaults"},
    "instantiate": _FOR_AXES,
    "sources": _FOR_OWN | {"exclude"},
}
"""The key that gives a family its form, and the others that it may have then."""
