#!/usr/bin/env python3
"""Follows the README as a new user would: its wrap, its meson.build and its server, with ramie fetched by git."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(sys.argv[1])


def readme_block(language):
    return re.search(rf"```{language}\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]


def publish(repository):
    """Commits the working tree to a new repository, so that what is tested need not be committed here."""
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    git = ["git", "-C", CHECKOUT, "--work-tree=.", f"--git-dir={repository}/.git"]
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--no-gpg-sign", "--message=snapshot"], check=True)


def write_project(project, repository, port):
    (project / "subprojects").mkdir(parents=True)
    wrap = re.sub(r"(?m)^url = .*", f"url = {repository.as_uri()}", readme_block("ini"))
    (project / "subprojects" / "ramie.wrap").write_text(wrap)
    (project / "meson.build").write_text(readme_block("meson"))
    (project / "server.cpp").write_text(readme_block("cpp").replace(":7000", f":{port}"))


def connect(server, port):
    give_up = time.monotonic() + 60
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=60)
        except ConnectionRefusedError:
            assert server.poll() is None and time.monotonic() < give_up, "the server does not listen"
            time.sleep(0.01)


def check_echo(program, port):
    with subprocess.Popen([program]) as server:
        try:
            clients = [connect(server, port) for _ in range(200)]
            for number, client in enumerate(clients):
                client.sendall(b"client %d" % number)
                client.shutdown(socket.SHUT_WR)
            for number, client in enumerate(clients):
                with client, client.makefile("rb") as replies:
                    assert replies.read() == b"client %d" % number
        finally:
            server.kill()


def main():
    # The port stays bound, though not listening, so that no other test is given it during the build.
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        repository, project = Path(scratch, "ramie"), Path(scratch, "project")
        publish(repository)
        write_project(project, repository, port)

        environment = os.environ | {"CCACHE_BASEDIR": scratch}
        subprocess.run(["meson", "setup", "build"], cwd=project, env=environment, check=True)
        subprocess.run(["ninja", "-C", "build", "server"], cwd=project, env=environment, check=True)
        built = project / "build" / "subprojects" / "ramie"
        assert not (built / "tests").exists() and not (built / "examples").exists(), "a subproject builds extras"
        check_echo(project / "build" / "server", port)


main()
