#!/usr/bin/env python3
"""Follows the README as a new user would, with ramie fetched by git, and then with the tarball of `meson dist`.

The two projects compile the same files under the same relative names, so ccache makes the second nearly free.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from readme_server import CHECKOUT, check_echo, readme_block, run, server_source

CORE_ONLY = [f"{name}=disabled" for name in ("tls", "asio", "http")]


def publish(repository):
    """Commits the working tree to a new repository, so that what is tested need not be committed here."""
    run("git", "init", "--quiet", repository)
    git = ["git", "-C", CHECKOUT, "--work-tree=.", f"--git-dir={repository}/.git"]
    run(*git, "add", ".")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--no-gpg-sign", "--message=all")
    run("git", "-C", repository, "checkout", "--quiet", ".")


def fetch_by_git(repository, subprojects):
    wrap = re.sub(r"(?m)^url = .*", f"url = {repository.as_uri()}", readme_block("ini"))
    (subprojects / "ramie.wrap").write_text(wrap)


def unpack_tarball(repository, subprojects):
    options = [f"-D{option}" for option in [*CORE_ONLY, "tests=disabled", "examples=disabled"]]
    run("meson", "setup", "build", *options, cwd=repository)
    run("meson", "dist", "-C", "build", "--no-tests", "--formats=gztar", cwd=repository)
    [tarball] = repository.glob("build/meson-dist/*.tar.gz")
    shutil.unpack_archive(tarball, subprojects)
    (subprojects / tarball.name.removesuffix(".tar.gz")).rename(subprojects / "ramie")


def check(way_in, repository, project):
    (project / "subprojects").mkdir(parents=True)
    way_in(repository, project / "subprojects")
    (project / "meson.build").write_text(readme_block("meson"))
    with server_source(project) as port:
        run("meson", "setup", "build", "-Doptimization=0", cwd=project)
        run("ninja", "-C", "build", cwd=project)
        check_echo([project / "build" / "server"], port)

    built = project / "build" / "subprojects" / "ramie"
    assert not (built / "tests").exists() and not (built / "examples").exists(), "a subproject builds extras"
    headers = run("ninja", "-C", "build", "-t", "deps", cwd=project)
    assert "liburing.h" in headers and not re.search("/(boost|openssl)/", headers), "the core reads Boost or OpenSSL"
    assert not re.search("boost|libssl|libcrypto", run("ninja", "-C", "build", "-t", "commands", "server", cwd=project))


def check_optional_library_alone(repository, project):
    """The README's wrap finds a library although nothing has asked for the core."""
    (project / "subprojects").mkdir(parents=True)
    fetch_by_git(repository, project / "subprojects")
    (project / "meson.build").write_text("project('user', 'cpp')\ndependency('ramie-http')\n")
    run("meson", "setup", "build", cwd=project)


def check_without_optional_libraries(repository, scratch):
    """Hides Boost, which Meson then does without. OpenSSL is switched off: Meson looks for it in too many places."""
    empty = scratch / "empty"
    empty.mkdir()
    machine = scratch / "bare.ini"
    machine.write_text(f"[properties]\nboost_includedir = '{empty}'\nboost_librarydir = '{empty}'\n")
    run("meson", "setup", "bare", "--native-file", machine, "-Dtls=disabled", cwd=repository)
    targets = run("ninja", "-C", "bare", "-t", "targets", "all", cwd=repository)
    assert "libramie.a" in targets and "ramie-echo" in targets and "libramie-" not in targets


with tempfile.TemporaryDirectory() as folder:
    os.environ["CCACHE_BASEDIR"] = folder
    source = Path(folder, "ramie")
    publish(source)
    check(fetch_by_git, source, Path(folder, "by-git"))
    check(unpack_tarball, source, Path(folder, "by-tarball"))
    check_optional_library_alone(source, Path(folder, "http-only"))
    check_without_optional_libraries(source, Path(folder))
