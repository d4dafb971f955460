"""Reads PTX and host assembly as named blocks, so that code can be compared whatever its names."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_WORD = re.compile(r"(?<![\w%])[A-Za-z_.][\w.$]*|\$(?:str|L_)[\w$]*")
_NUMBERED = re.compile(r"\.L\w+|\$L_\w+|__local_depot\d+|prototype_\d+")
_ASSEMBLY_LABEL = re.compile(r"([\w.$]+):")
_ASSEMBLY_NOISE = re.compile(
    r"\s*(?:#|\.(?:cfi_|loc|file|section|text|data|bss|p2align|align|type|size|weak|globl|hidden"
    r"|local|ident|comm|LFB|LFE|LHOT|LCOLD))"
)
_PTX_ITEM = re.compile(r"^\.(?:visible|weak|extern|entry|func|global|const|shared)\b", re.M)
_PTX_NAME = re.compile(r"\.entry\s+([\w$]+)|\.func\s*(?:\([^)]*\))?\s*([\w$]+)|([\w$]+)\s*[\[=;]")


@dataclass
class Blocks:
    texts: dict[str, str] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
    """The block that each name, or each label within a block, belongs to."""
    _uses: dict[str, list[str]] = field(default_factory=dict)

    def uses(self, text: str) -> list[str]:
        return [self.homes[word] for word in _WORD.findall(text) if word in self.homes]

    def reachable(self, roots: Iterable[str]) -> list[str]:
        """The blocks that `roots` lead to, in an order that depends only on the code."""
        found = dict.fromkeys(root for root in roots if root in self.texts)
        queue = list(found)
        for name in queue:
            if name not in self._uses:
                self._uses[name] = self.uses(self.texts[name])
            for used in self._uses[name]:
                if used not in found:
                    found[used] = None
                    queue.append(used)
        return queue

    def digest(self, names: list[str]) -> str:
        """Equal for blocks that differ only in what they and their labels are called."""
        numbers: dict[str, str] = {}

        def anonymous(word: re.Match[str]) -> str:
            if word[0] in self.homes or _NUMBERED.fullmatch(word[0]):
                return numbers.setdefault(word[0], f"@{len(numbers)}")
            return word[0]

        text = "".join(_WORD.sub(anonymous, self.texts[name]) for name in names)
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def read_assembly(text: str) -> Blocks:
    blocks = Blocks()
    lines: dict[str, list[str]] = {"": []}
    current = ""
    for line in text.splitlines():
        label = _ASSEMBLY_LABEL.fullmatch(line)
        if alias := re.fullmatch(r"\s*\.set\s+([\w.$]+),(.*)", line):
            lines[alias[1]], blocks.homes[alias[1]] = [alias[2]], alias[1]
        elif label and (not line.startswith(".L") or re.match(r"\.LC\d", line)):
            current = label[1]
            lines[current], blocks.homes[current] = [], current
        elif not _ASSEMBLY_NOISE.match(line):
            lines[current].append(line)
            if label:
                blocks.homes[label[1]] = current
    blocks.texts = {name: "\n".join(block) + "\n" for name, block in lines.items()}
    return blocks


def read_ptx(text: str) -> Blocks:
    text = re.sub(r"//.*|^\s*\.(?:loc|file)\b.*", "", text, flags=re.M)
    text = re.sub(r"[\w$]+_param_(?=\d)", "param_", text)
    starts = [item.start() for item in _PTX_ITEM.finditer(text)]
    blocks = Blocks()
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=False):
        item = " ".join(text[start:stop].partition("\n.section")[0].split())
        if named := _PTX_NAME.search(item):
            name = next(filter(None, named.groups()))
            blocks.texts[name], blocks.homes[name] = (
                item,
                name,
            )  # a definition follows its prototype
    return blocks
