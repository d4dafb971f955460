"""What a project declares: its settings and its families."""

from kernshard.spec.family import Axis, Family, Key, Label
from kernshard.spec.project import Spec, find_spec, read_spec
from kernshard.spec.settings import Settings

__all__ = ["Axis", "Family", "Key", "Label", "Settings", "Spec", "find_spec", "read_spec"]
