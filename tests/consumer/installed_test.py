#!/usr/bin/env python3
"""Installs a build folder, and uses the result through pkg-config and CMake. Usage: installed_test.py BUILD COMPILER..."""

import os
import re
import sys
import tempfile
from pathlib import Path

from readme_server import check_echo, run, server_source

BUILD, *COMPILER = sys.argv[1:]

# A program for each optional library, which cannot link without it.
OPTIONAL = {
    "tls": "#include <ramie/tls.hpp>\nint main() { ramie::tls::client_context context; }\n",
    "http": '#include <ramie/http/router.hpp>\nint main() { ramie::http::router routes; }\n',
    "asio": "#include <ramie/asio.hpp>\nint main() { ramie::asio::executor().execute([] {}); }\n",
}

EXPORTED = re.compile(
    r"_Z(T[ISVHW]|GV|Thn\d+_)?Z?N[KRO]*5ramie(?!4arch|2os|5sched|7netpoll)|ramie_|_ZNK3fmt\w+9formatterIN5ramie3net"
)


def install(stage):
    """Returns the library folder. The pkg-config files are the only ones that name the prefix."""
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    modules = list(stage.rglob("*.pc"))
    for module in modules:
        module.write_text(module.read_text().replace("prefix=", f"prefix={stage}", 1))
    return modules[0].parents[1]


def check_exports(libraries, stage):
    """Only what is in ramie's public namespaces, and only if an installed header names it."""
    declared = {word for header in stage.rglob("*.hpp") for word in re.findall(r"\w+", header.read_text())}
    for library in libraries.glob("*.so"):
        names = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
        strays = [name for name in names if not EXPORTED.match(name)]
        readable = run("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library)
        strays += {name for name in re.findall(r"^ramie(?:::\w+)+", readable, re.M) if set(name.split("::")) - declared}
        assert not strays, f"{library.name} exports {strays}"


def check_pkg_config(project, libraries, port):
    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "ramie", env=environment).split()
    assert "-fstack-clash-protection" in flags
    run(*COMPILER, "-std=c++20", "server.cpp", *flags, "-o", "server", cwd=project)
    check_echo([project / "server"], port)


def check_cmake(project, libraries, port):
    optional = [name for name in OPTIONAL if (libraries / "pkgconfig" / f"ramie-{name}.pc").exists()]
    lines = [
        "cmake_minimum_required(VERSION 3.20)",
        "project(user CXX)",
        f"find_package(ramie 0.1 REQUIRED COMPONENTS {' '.join(optional)})",
        "add_executable(server server.cpp)",
        "target_link_libraries(server ramie::ramie)",
    ]
    for name in optional:
        (project / f"{name}.cpp").write_text(OPTIONAL[name])
        lines += [f"add_executable({name} {name}.cpp)", f"target_link_libraries({name} ramie::{name})"]
    (project / "CMakeLists.txt").write_text("\n".join(lines))
    run("cmake", "-GNinja", "-Bbuild", f"-Dramie_DIR={libraries}/cmake/ramie", f"-DCMAKE_CXX_COMPILER={COMPILER[-1]}",
        cwd=project)
    run("ninja", "-C", "build", cwd=project)
    check_echo([project / "build" / "server"], port)
    for name in optional:
        run(project / "build" / name)


with tempfile.TemporaryDirectory() as folder, server_source(Path(folder)) as server_port:
    staged = Path(folder, "stage")
    library_folder = install(staged)
    os.environ["LD_LIBRARY_PATH"] = str(library_folder)
    assert "--listen" in run(next(staged.rglob("bin/ramie-echo")), "--help")
    assert any(staged.rglob("share/ramie/ramie-gdb.py"))
    check_exports(library_folder, staged)
    check_pkg_config(Path(folder), library_folder, server_port)
    check_cmake(Path(folder), library_folder, server_port)
