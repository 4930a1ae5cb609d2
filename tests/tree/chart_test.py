#!/usr/bin/env python3
"""The README's chart shows the current figures."""

import subprocess

from tree import ROOT

drawn = subprocess.check_output([ROOT / "scripts" / "chart"], text=True)
assert drawn == (ROOT / "docs" / "lead.svg").read_text(), "run scripts/chart >docs/lead.svg"
