"""HTTP/1.1 on one core, beside fasthttp, net/http, hyper and nginx.

Ratios are to the first server, and above 1 is better. Compare the CPU that a server spends on a request, since the
generator can be the limit. "floor" is the raw io_uring loop, which echoes the request and parses nothing. Every
server sends its JSON as a constant.
"""

import contextlib
import random
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from harness import CPUS, BenchmarkError, idle, load, peers, pinned, print_table
from harness.programs import Meson
from harness.servers import Server, started

RAMIE = Meson("examples/ramie-http")
RAMIE_ROUTES = Meson("tests/bench/http_routes")
PROGRAMS = [load.GENERATOR, RAMIE, RAMIE_ROUTES, peers.ECHO_PEERS["floor"], *peers.HTTP_PEERS.values()]
SERVERS = ["fasthttp", "ramie", "ramie-epoll", "floor", "hyper", "nginx", "net/http"]

HELLO = b"Hello, World!"
FILES = {"small.txt": random.Random(1).randbytes(4096), "large.txt": random.Random(2).randbytes(1 << 20)}
TOOL_HEADERS = "Accept: text/plain,*/*;q=0.7\r\nUser-Agent: ramie-bench/1\r\nConnection: keep-alive\r\n"
BROWSER_HEADERS = """\
Connection: keep-alive
sec-ch-ua: "Chromium";v="130", "Not?A_Brand";v="99"
sec-ch-ua-mobile: ?0
sec-ch-ua-platform: "Linux"
Upgrade-Insecure-Requests: 1
User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36
Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8
Sec-Fetch-Site: same-origin
Sec-Fetch-Mode: navigate
Sec-Fetch-User: ?1
Sec-Fetch-Dest: document
Referer: http://localhost/articles/2024/how-the-scheduler-works
Accept-Encoding: gzip, deflate, br, zstd
Accept-Language: en-GB,en;q=0.9,de;q=0.8
Cookie: session=6f1c0b7e9d2a4c58b3e7a1f0d9c84b26; theme=dark; consent=necessary%2Cstatistics; seen=1730000000
""".replace("\n", "\r\n")


def request(line, headers=TOOL_HEADERS, body=b""):
    length = f"Content-Length: {len(body)}\r\n" * bool(body)
    return f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}{length}\r\n".encode() + body


PLAINTEXT = request("GET /plaintext")
LOADS = {
    "plaintext": load.Load(PLAINTEXT, 256, HELLO),
    "pipelined": load.Load(PLAINTEXT, 256, HELLO, depth=16),
    "json": load.Load(request("GET /json"), 256, b'{"message":"Hello, World!"}'),
    "routes": load.Load(request("GET /api/v1/resource73/12345"), 256, b"12345"),
    "browser": load.Load(request("GET /plaintext", BROWSER_HEADERS), 256, HELLO),
    "echo-1m": load.Load(request("POST /echo", body=FILES["large.txt"]), 8, FILES["large.txt"]),
    "file-4k": load.Load(request("GET /small.txt"), 256, FILES["small.txt"]),
    "file-1m": load.Load(request("GET /large.txt"), 8, FILES["large.txt"]),
    "https": load.Load(PLAINTEXT, 256, HELLO),
    "https-file": load.Load(request("GET /large.txt"), 8, FILES["large.txt"]),
    "open-loop": load.Load(PLAINTEXT, 256, HELLO, rate=50000),
}
CASES = [*LOADS, "drip", "idle"]


def add_arguments(parser):
    parser.add_argument("--case", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--only", nargs="+", choices=SERVERS, default=SERVERS)
    parser.add_argument("--rounds", type=int, default=20)


def takes_part(name, case):
    """nginx cannot echo without a module, nor hyper speak TLS without another library."""
    if name == "floor":
        return case in ("plaintext", "pipelined")
    return (name, case) != ("nginx", "echo-1m") and not (name == "hyper" and case.startswith("https"))


def make_server(name, case, root):
    identity = peers.make_identity(root) if case.startswith("https") else ()
    if name == "floor":
        return peers.echo_peer(name, len(PLAINTEXT) * LOADS[case].depth)
    if name in peers.HTTP_PEERS:
        return peers.http_peer(name, root, *identity)
    environment = {"RAMIE_POLLER": "epoll" if name == "ramie-epoll" else "uring"}
    if case == "routes":
        return Server(name, RAMIE_ROUTES, ["127.0.0.1:{port}"], environment, speaks_http=True)
    flags = ["--listen", "127.0.0.1:{port}", "--root", root]
    flags += [word for pair in zip(["--cert", "--key"], identity) for word in pair]
    return Server(name, RAMIE, flags, environment, speaks_http=True, speaks_tls=bool(identity))


def run_wrk(running, url):
    """Returns requests a second and the server's CPU seconds for each."""
    before = running.cpu_seconds()
    command = ["wrk", "-t1", "-c64", "-d1s", url.format(port=running.port)]
    report = subprocess.run(pinned(CPUS[-1:], command), check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise BenchmarkError(f"{running.server.name} failed under wrk:\n{report}")
    count, seconds = map(float, re.search(r"(\d+) requests in ([\d.]+)s", report).groups())
    return count / seconds, (running.cpu_seconds() - before) / count


def beside_dripping(server, count):
    """The load while `count` other clients each send a byte of a head a second."""
    with started(server) as running, contextlib.ExitStack() as held, ThreadPoolExecutor(1) as background:
        clients = [held.enter_context(running.connect()) for _ in range(count)]
        for client in clients:
            client.send(PLAINTEXT[:1])
        result = background.submit(run_wrk, running, "http://127.0.0.1:{port}/plaintext")
        for start in range(20):
            for client in clients[start::20]:
                client.send(PLAINTEXT[1:2])
            time.sleep(0.05)
        return result.result()


def compare_runs(title, runs, rounds):
    """`runs` maps a name to a function that measures for a second."""
    samples = zip(*([run() for run in runs.values()] for _ in range(max(1, rounds // 6))))
    results = [list(zip(*own)) for own in samples]
    first_rates, first_costs = results[0]
    rows = [
        [
            name,
            f"{median(rates):,.0f}",
            f"{load.paired_ratio(rates, first_rates):.2f}x",
            f"{median(costs) * 1e6:.2f}",
            f"{load.paired_ratio(first_costs, costs):.2f}x",
        ]
        for name, (rates, costs) in zip(runs, results)
    ]
    print(f"\n{title}, connections: 64")
    print_table(["", "req/s", "ratio", "CPU us/req", "ratio"], rows)


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, content in FILES.items():
            (root / name).write_bytes(content)
        for case in arguments.case:
            servers = [make_server(name, case, root) for name in arguments.only if takes_part(name, case)]
            if case == "drip":
                ours = make_server("ramie", case, root)
                runs = {f"ramie, {count:,} dripping": partial(beside_dripping, ours, count) for count in (0, 5000)}
                compare_runs(case, runs, arguments.rounds)
            elif case == "idle":
                idle.compare(servers, 10000, PLAINTEXT, HELLO)
            else:
                load.compare(f"{case}, connections: {LOADS[case].connections}", servers, LOADS[case], arguments.rounds)
