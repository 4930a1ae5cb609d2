#!/usr/bin/env python3
"""Every public header compiles alone."""

from tree import PUBLIC_FOLDERS, compile_all

compile_all([path for folder in PUBLIC_FOLDERS for path in sorted(folder.rglob("*.hpp")) if "detail" not in path.parts])
