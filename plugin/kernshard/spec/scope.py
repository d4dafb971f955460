"""The names that a family's expressions may read: axes, fields, options and derived values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernshard.core.bounds import DERIVED_VALUES
from kernshard.core.errors import KernshardError, Problems
from kernshard.spec.axes import CUDA_NAMES, WHERE_NAMES
from kernshard.spec.code_template import CodeTemplate
from kernshard.spec.condition import read_condition
from kernshard.spec.domains import Domain, Kind, option_domain
from kernshard.spec.expression import Expression, cpp_text
from kernshard.spec.family import Axis, Label, Option
from kernshard.spec.names import check_name


@dataclass(frozen=True)
class Scope:
    names: list[str]
    domains: dict[str, Domain]
    options: dict[str, Option]
    derived: dict[str, Expression]

    def code(self, text: str) -> CodeTemplate:
        """A list has no C++ text."""
        printable = [name for name in self.names if not isinstance(self.options.get(name), tuple)]
        return CodeTemplate(text, printable)

    def condition(self, text: str, is_cuda: bool) -> Expression:
        return read_condition(text, [*self.names, *CUDA_NAMES * is_cuda], self.domains)


def read_scope(
    axes: Sequence[Axis],
    declared: Sequence[str],
    options: Mapping[str, Option],
    rules: Mapping[str, Label],
    place: str,
    problems: Problems,
) -> Scope:
    """`declared` also names the axes that have a mistake, so that it gives no second message."""
    domains: dict[str, Domain] = {name: [Kind.UNKNOWN] for name in (*declared, *rules)}
    columns = {name: column for axis in axes for name, column in axis.columns.items()}
    domains |= {name: list(dict.fromkeys(column.values())) for name, column in columns.items()}
    names = list(dict.fromkeys([*declared, *columns]))
    for option in sorted(options.keys() & {*names, *rules}):
        problems.add(place, f"{option} is both an option and a name in this family; rename one")
    options = {name: value for name, value in options.items() if name not in {*names, *rules}}
    domains |= {option: option_domain(value) for option, value in options.items()}
    names += options

    if len(rules) > DERIVED_VALUES:
        problems.add(f"{place}.derived", f"{len(rules):,} are over the limit of {DERIVED_VALUES}")
        return Scope([*names, *rules], domains, options, {})
    derived = {}
    for name, rule in rules.items():  # each sees those before it, so there can be no cycle
        with problems.at(f"{place}.derived.{name}"):
            check_name(name, WHERE_NAMES)
            if name in names:
                raise KernshardError("this name is taken in this family; choose another")
            derived[name] = read_condition(cpp_text(rule), names, domains)
        names.append(name)
    return Scope(names, domains, options, derived)
