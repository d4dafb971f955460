"""What Kernshard keeps of a checkout between builds, and what makes that safe to reuse."""

from kernshard.adapters.workspace.cache import Workspace, cache_folder, workspace_of

__all__ = ["Workspace", "cache_folder", "workspace_of"]
