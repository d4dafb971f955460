"""What Kernshard keeps on disk: the store, each checkout's report and costs, and build folders."""

from kernshard.adapters.workspace.cache import Workspace, cache_folder, open_store, workspace_of

__all__ = ["Workspace", "cache_folder", "open_store", "workspace_of"]
