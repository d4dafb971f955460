"""Projects so small that a test holds their files."""

from inspect import cleandoc

from support import Project


def written_project(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(cleandoc(text) + "\n")
    return Project(root)
