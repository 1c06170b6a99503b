"""How bucketwatch's work grows with latency, with the account, and with the size of its input."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from account import Bucket, Json, fleet
from contenders import BENCH, BUCKETWATCH, ROOT
from report import mebibytes, milliseconds, print_table
from rig import Rig, expect, rig

COMMAND_LINE = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/bucketwatch"
LATENCY = 0.020

# A child's peak memory starts at its parent's, so a small parent starts the program, and reports on it.
LAUNCHER = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, file=sys.stderr)
"""


@dataclass(frozen=True)
class Ran:
    output: Json
    cpu: float
    peak_memory: int


async def command_line(account: Rig, *arguments: str | Path, status: int) -> Ran:
    command = (sys.executable, "-S", "-c", LAUNCHER, COMMAND_LINE, *arguments, "--format", "json")
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, env=account.env, stdout=pipe, stderr=pipe)
    output, errors = await process.communicate()
    *said, last = errors.decode().splitlines()
    ended, cpu, memory = last.split()
    expect(f"the status of {arguments[0]}, which said {said}", int(ended), status)
    return Ran(json.loads(output), float(cpu), int(memory))


async def round_trips() -> None:
    async with rig(fleet(200)) as account, account.start(BUCKETWATCH) as function:
        account.endpoint.delay = LATENCY
        violations = [await account.violate(function, turn) for turn in range(21)][1:]
        sweep = await account.sweep(function)
    to_notice = median(usage.notice.trip for usage in violations)
    seconds = median(usage.notice.arrived - usage.began for usage in violations)
    rows = [
        ["A violation reaches the JSON topic", f"{to_notice:g}, the publish included ({milliseconds(seconds)} to it)"],
        ["A violation's whole invocation", f"{median(sum(usage.trips) for usage in violations):g}"],
        ["A quiet sweep checks a batch of ten buckets", f"{median(sweep.trips):g}"],
    ]
    print_table([f"With {LATENCY * 1000:g} ms added to every reply", "Round trips"], rows)


async def fleets() -> None:
    sizes = (10, 100, 1_000, 10_000)
    async with AsyncExitStack() as stack:
        accounts = [await stack.enter_async_context(rig(fleet(size))) for size in sizes]
        pairs = [(account, await stack.enter_async_context(account.start(BUCKETWATCH))) for account in accounts]
        events = [[await account.violate(function, turn) for account, function in pairs] for turn in range(101)][1:]
        sweeps = [await account.sweep(function) for account, function in pairs]
        memory = [function.peak_memory() for _, function in pairs]
        policy = BENCH / "policy.yaml"
        scans = [await command_line(account, "scan", "--policy", policy, status=0) for account in accounts]
    expect("buckets scanned", tuple(len(scan.output["buckets"]) for scan in scans), sizes)
    columns = [
        {
            "An event: AWS calls": str(len(events[-1][index].calls)),
            "An event: CPU": milliseconds(median(turn[index].cpu for turn in events)),
            "A quiet sweep: AWS calls a bucket": f"{len(sweeps[index].calls) / size:.2f}",
            "A quiet sweep: table writes": str(sum(call.operation == "PutItem" for call in sweeps[index].calls)),
            "A quiet sweep: CPU": milliseconds(sweeps[index].cpu),
            "The function's peak memory": mebibytes(memory[index]),
            "`scan`, debug build: CPU": milliseconds(scans[index].cpu),
        }
        for index, size in enumerate(sizes)
    ]
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    print_table(["Buckets", *(f"{size:,}" for size in sizes)], rows)


def long_prefix(number: int) -> str:
    return f"{'archive/' * 100}{number:04}/"


def many_rules(days: int) -> tuple[Json, ...]:
    return tuple(
        {"ID": f"rule-{n}", "Status": "Enabled", "Filter": {"Prefix": long_prefix(n)}, "Expiration": {"Days": days}}
        for n in range(1000)
    )


async def large_inputs() -> None:
    """S3's most rules, with prefixes of 805 bytes. The change shortens them all, and takes the last below its floor."""
    bucket = Bucket("large", rules=many_rules(400))
    changed = replace(bucket, rules=many_rules(399))
    floors = [{"prefix": long_prefix(n), "days": 400 if n == 999 else 365} for n in range(1000)]
    with TemporaryDirectory() as scratch:
        policy, before, after = (Path(scratch, name) for name in ("policy.json", "before.json", "after.json"))
        policy.write_text(json.dumps({"version": 1, "policies": [{"name": "many", "lifecycle": {"keep": floors}}]}))
        before.write_text(json.dumps({"Rules": bucket.rules}))
        after.write_text(json.dumps({"Rules": changed.rules}))
        async with rig([bucket]) as account, account.start(BUCKETWATCH.with_env(POLICY_FILE=str(policy))) as function:
            await account.sweep(function)
            event = await account.change(function, changed, "lifecycle", [(bucket.name, "lifecycle")])
            memory = function.peak_memory()
            diff = await command_line(account, "diff", before, after, status=1)
    expect("diff", [finding["check"] for finding in diff.output["findings"]], ["lifecycle-widened"])
    rows = [
        ["The function: 1,000 rules change, under 1,000 floors", milliseconds(event.cpu), mebibytes(memory)],
        ["`diff`, debug build: 1,000 rules against 1,000", milliseconds(diff.cpu), mebibytes(diff.peak_memory)],
    ]
    print_table(["Largest inputs", "CPU", "Peak memory"], rows)


async def run() -> None:
    await round_trips()
    await fleets()
    await large_inputs()
