"""Where Kernshard keeps a project's files between builds."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kernshard.spec import Spec


@dataclass(frozen=True)
class Workspace:
    """One folder of the cache for each checkout."""

    folder: Path
    report_folder: Path

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"


def workspace_of(spec: Spec) -> Workspace:
    project = spec.file.parent.resolve()
    name = re.sub(r"[^A-Za-z0-9]+", "-", project.name)[:32]
    digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
    folder = spec.settings.cache_folder / "projects" / f"{name}-{digest}"
    return Workspace(folder, Path(spec.settings.report_dir or folder / "report"))
