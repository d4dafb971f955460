"""Compiles chosen instantiations with a project's own flags, and looks at what comes out."""
