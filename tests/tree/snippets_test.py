#!/usr/bin/env python3
"""Every ```cpp block of the manual compiles.

A block with main() stands alone. Any other is a fragment, which may take PRELUDE for granted. It is compiled as the
body of a function, or as it is if it defines one. A comment on the line before declares what else it assumes:

    <!-- given: std::vector<std::string> urls; std::string fetch(std::string); -->
"""

import re
from pathlib import Path

from tree import ROOT, compile_all

PRELUDE = """
#include <cstdio>
#include <ramie/net.hpp>
#include <ramie/ramie.hpp>
#include <string>
#include <vector>
using namespace std::chrono_literals;
namespace ramie { namespace fs {} namespace http {} namespace tls {} }
namespace fs = ramie::fs;
namespace http = ramie::http;
namespace net = ramie::net;
namespace tls = ramie::tls;
"""

BLOCK = re.compile(r"^(?:<!-- given: (?P<given>(?:(?!-->).)*) -->\n)?```cpp\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include.*", re.MULTILINE)
DEFINITION = re.compile(r"^(template |[\w:<>]+[&*]? \w+\([^()]*\) \{)", re.MULTILINE)


def translation_units(page):
    """One for each whole program, and one for all the fragments."""
    text = page.read_text()
    blocks = list(BLOCK.finditer(text))
    fragments = []
    for block in blocks:
        line = text.count("\n", 0, block.start("code")) + 1
        code = f'\n#line {line} "{page.relative_to(ROOT)}"\n{block["code"]}'
        if "int main(" in code:
            yield code
            continue
        code = INCLUDE.sub("", code)
        if not DEFINITION.search(code):
            code = f"void fragment() {{{code}}}"
        fragments.append(f"namespace line_{line} {{\n{block['given'] or ''}\n{code}\n}}")
    if fragments:
        includes = [include for block in blocks for include in INCLUDE.findall(block["code"])]
        yield "\n".join([PRELUDE, *includes, *fragments])


# The files stay in the build folder, under steady names that ccache can recognise.
sources = []
for manual_page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
    for number, unit in enumerate(translation_units(manual_page)):
        sources.append(Path(f"{manual_page.stem}-{number}.cpp"))
        sources[-1].write_text(unit)
compile_all(sources)
