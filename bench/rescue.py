"""Measures rescue beside a serial lister and its peers, checks every answer, and prints the tables of the docs."""

import argparse
import asyncio
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from account import REGION, Json
from report import mebibytes, print_table
from rig import expect
from scale import LAUNCHER
from server import serve
from versions import BLOCK_ENTRIES, HIDDEN, SHAPES, SINCE, UNTIL, Shape, Versions, counter
from versions_endpoint import Endpoint, Prepared

BENCH = Path(__file__).resolve().parent
BUCKET = "data"
#: The accepted rules, by what the harmful change did to them.
ACCEPTED: dict[str, Json] = {
    "days": {"Filter": {}, "Expiration": {"Days": 365}},
    "tag": {"Filter": {"Tag": {"Key": "deleted", "Value": "true"}}, "Expiration": {"Days": 3}},
}
HARMFUL: Json = {"Filter": {}, "Expiration": {"Days": 3}}

#: A command line, given the host and port of the server.
Command = Callable[[str], list[str]]


def bucketwatch(accepted: str, *more: str) -> Command:
    incident = ["--before", f"{accepted}.json", "--harmful", "harmful.json", "--since", SINCE, "--until", UNTIL]
    return lambda _: ["bucketwatch", "rescue", BUCKET, *incident, "--format", "json", *more]


def serial_lister(host: str) -> list[str]:
    return [sys.executable, str(BENCH / "peers/serial.py"), host, BUCKET]


LISTERS: dict[str, Command] = {
    "mc": lambda _: ["mc", "--quiet", "ls", "--recursive", "--versions", f"bench/{BUCKET}"],
    "rclone": lambda _: [
        "rclone",
        "lsf",
        "-R",
        "--files-only",
        "--s3-versions",
        "--s3-version-deleted",
        f"bench:{BUCKET}",
    ],
    "s5cmd": lambda host: ["s5cmd", "--endpoint-url", f"http://{host}", "ls", "--all-versions", f"s3://{BUCKET}/*"],
}
#: Each with how many times smaller its bucket is. Those that copy get 32 workers.
RESCUERS: dict[str, tuple[Command, int]] = {
    "bucketwatch": (bucketwatch("days", "--apply"), 1),
    "bucketwatch, reading tags": (bucketwatch("tag", "--apply"), 1),
    "mc": (lambda _: ["mc", "--quiet", "undo", "--recursive", "--force", "--action", "DELETE", f"bench/{BUCKET}"], 50),
    "rclone": (
        lambda _: [
            *("rclone", "copy", "--size-only", "--transfers", "32", "--server-side-across-configs"),
            *(f"bench,version_at='{SINCE}':{BUCKET}", f"bench:{BUCKET}"),
        ],
        50,
    ),
    "s3-pit-restore": (
        lambda _: ["s3-pit-restore", "-b", BUCKET, "-B", BUCKET, "-t", SINCE, "--max-workers", "32"],
        50,
    ),
}


@dataclass(frozen=True)
class Ran:
    status: int
    seconds: float
    cpu: float
    peak_memory: int
    list_calls: int
    lines: int
    #: The start of the standard output.
    output: str
    versions: Versions


def environment(host: str, home: Path) -> dict[str, str]:
    """Nothing of the user's: every client knows this one server and dummy keys, and mc looks for no update."""
    url = f"http://{host}"
    alias = {"url": url, "accessKey": "bench", "secretKey": "benchmark", "api": "S3v4", "path": "on"}
    (home / "config.json").write_text(json.dumps({"version": "10", "aliases": {"bench": alias}}))
    remote = {"TYPE": "s3", "PROVIDER": "AWS", "ENDPOINT": url, "ENV_AUTH": "true", "NO_CHECK_BUCKET": "true"}
    return {
        "HOME": str(home),
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "bench",
        "AWS_SECRET_ACCESS_KEY": "benchmark",
        "AWS_EC2_METADATA_DISABLED": "true",
        "MC_CONFIG_DIR": str(home),
        "MC_UPDATE": "off",
        "MINIO_UPDATE": "off",
    } | {f"RCLONE_CONFIG_BENCH_{name}": value for name, value in remote.items()}


async def measure(command: Command, shape: Shape, entries: int, prepared: Prepared | None = None) -> Ran:
    endpoint = Endpoint(Versions(shape, entries), prepared)
    with TemporaryDirectory() as folder:
        home = Path(folder)
        for name, rule in (ACCEPTED | {"harmful": HARMFUL}).items():
            (home / f"{name}.json").write_text(json.dumps({"Rules": [{"Status": "Enabled"} | rule]}))
        async with serve(endpoint.handle) as host:
            name, *arguments = command(host)
            program = shutil.which(name) or sys.exit(f"{name} is not on the PATH: see docs/performance.md")
            with (home / "output").open("w+") as output:
                began = time.perf_counter()
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-S", "-c", LAUNCHER, program, *arguments),
                    env=environment(host, home),
                    cwd=home,
                    stdout=output,
                    stderr=asyncio.subprocess.PIPE,
                )
                *said, last = (await process.communicate())[1].decode().splitlines()
                seconds = time.perf_counter() - began
                output.seek(0)
                lines = sum(1 for _ in output)
                output.seek(0)
                start = output.read(100_000)
    status, cpu, memory = last.split()
    print(f"{name}: {seconds:.1f} s, load {os.getloadavg()[0]:.1f}", *said[-1:], file=sys.stderr)
    expect(f"what {name} deleted that was no marker", endpoint.versions.damage, 0)
    return Ran(int(status), seconds, float(cpu), int(memory), endpoint.list_calls, lines, start, endpoint.versions)


async def count(shape: Shape, entries: int, prepared: Prepared) -> Ran:
    ran = await measure(bucketwatch("days"), shape, entries, prepared)
    report = json.loads(ran.output)
    found = (ran.status, report["coverage"]["listed"], report["rescuable"])
    expect("the dry run", found, (1, entries, entries // BLOCK_ENTRIES * len(HIDDEN)))
    return ran


async def listing(entries: int) -> None:
    """The serial listers only wait for their servers, so the three run side by side."""
    prepared = {shape: Prepared(Versions(shape, entries)) for shape in SHAPES.values()}
    serial = await asyncio.gather(*(measure(serial_lister, shape, entries, prepared[shape]) for shape in prepared))
    rows = []
    for (name, shape), baseline in zip(SHAPES.items(), serial, strict=True):
        expect("the serial lister's count", int(baseline.output), entries)
        runs = [await count(shape, entries, prepared[shape]) for _ in range(3)]
        ours = sorted(runs, key=lambda ran: ran.seconds)[1]
        times = [f"{ran.seconds:.1f} s" for ran in (baseline, ours)]
        calls = f"{ours.list_calls * 1000 / entries:.2f}"
        rows.append([name, *times, f"{baseline.seconds / ours.seconds:.0f}x", f"{ours.cpu:.1f} s", calls])
    head = ["Serial lister", "bucketwatch", "Speed-up", "Its CPU", "Its calls for 1,000 entries"]
    print_table([f"Listing {entries:,} entries", *head], rows)


async def listing_peers(entries: int) -> None:
    rows = []
    for name, shape in SHAPES.items():
        prepared = Prepared(Versions(shape, entries))
        peers = await asyncio.gather(*(measure(command, shape, entries, prepared) for command in LISTERS.values()))
        for peer in peers:
            expect("a peer's status, and whether it listed all", (peer.status, peer.lines >= entries), (0, True))
        rows.append([name, *(f"{ran.seconds:.0f} s, {ran.list_calls:,} calls" for ran in peers)])
    print_table([f"Listing {entries:,} entries", *LISTERS], rows)


async def rescuing(entries: int) -> None:
    rows = []
    for name, (command, smaller) in RESCUERS.items():
        size = entries // smaller
        ran = await measure(command, counter, size)
        expect(f"the status of {name}", ran.status, 0)
        wrong, missed = ran.versions.mistakes()
        if name.startswith("bucketwatch"):
            expect("objects wrongly brought back, and missed", (wrong, missed), (0, 0))
        figures = [f"{size:,}", f"{ran.seconds:.1f} s", f"{size / ran.seconds:,.0f}", f"{wrong:,}", f"{missed:,}"]
        rows.append([name, *figures, mebibytes(ran.peak_memory)])
    head = ["A whole rescue", "Entries", "Time", "Entries a second", "Wrongly brought back", "Missed", "Peak memory"]
    print_table(head, rows)


async def growth(entries: int) -> None:
    rows = []
    for size in (entries, 10 * entries):
        ran = await measure(bucketwatch("days", "--apply"), counter, size)
        report = json.loads(ran.output)
        expect("what cut the rescue short", (report["stopped"], report["coverage"]["error"]), (None, None))
        expect("the rescue's status and mistakes", (ran.status, ran.versions.mistakes()), (0, (0, 0)))
        rows.append([f"{size:,}", f"{ran.seconds:.1f} s", f"{ran.cpu:.1f} s", mebibytes(ran.peak_memory)])
    print_table(["A whole rescue of so many entries", "Time", "CPU", "Peak memory"], rows)


PARTS = {"listing": listing, "rescuing": rescuing, "growth": growth, "listing-peers": listing_peers}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bench/run-rescue", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="a part to run (default: all)")
    parser.add_argument("--entries", type=int, default=1_000_000, help="a multiple of 2,500 (default: 1,000,000)")
    options = parser.parse_args()
    for part in options.only or PARTS:
        asyncio.run(PARTS[part](options.entries))
