"""bucketwatch beside its peers. They take turns, so that whatever else the machine does falls on all alike."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from statistics import median
from typing import get_args

from account import Setting, fleet
from contenders import BOTO3, BUCKETWATCH, CUSTODIAN
from report import mebibytes, milliseconds, print_table
from rig import Rig, Usage, rig

CONTENDERS = (BUCKETWATCH, BOTO3, CUSTODIAN)
#: Custodian lists the account for each event, so a small one is kind to it.
BUCKETS = 10
COLD_TURNS, WARM_TURNS = 15, 100


def row(measure: str, figures: Sequence[float], show: Callable[[float], str]) -> list[str]:
    own, *peers = figures
    return [measure, show(own), *(f"{show(peer)} ({peer / own:.1f}x)" for peer in peers)]


async def cold_starts(account: Rig) -> list[float]:
    """Seconds from starting the process to the arrival of its first notice."""
    seconds: list[list[float]] = [[] for _ in CONTENDERS]
    # The first round only fills the page cache.
    for turn in range(1 + COLD_TURNS):
        for contender, own in zip(CONTENDERS, seconds, strict=True):
            async with account.start(contender) as function:
                own.append((await account.violate(function, turn)).notice.arrived - function.started)
    return [median(own[1:]) for own in seconds]


async def warm_violations(account: Rig) -> tuple[list[list[Usage]], list[int]]:
    """Each contender's turns, and its peak memory after them."""
    async with AsyncExitStack() as stack:
        functions = [await stack.enter_async_context(account.start(contender)) for contender in CONTENDERS]
        # Each must really make all three checks, and pass what is in order. This warms it up too.
        for function in functions:
            for setting in get_args(Setting):
                await account.violate(function, setting=setting)
                await account.change(function, account.buckets[0], setting, wanted=[])
        usages: list[list[Usage]] = [[] for _ in CONTENDERS]
        for turn in range(WARM_TURNS):
            for function, own in zip(functions, usages, strict=True):
                own.append(await account.violate(function, turn))
        return usages, [function.peak_memory() for function in functions]


async def run() -> None:
    rows = []
    for scheme in ("HTTP", "TLS"):
        async with rig(fleet(BUCKETS), tls=scheme == "TLS") as account:
            cold = await cold_starts(account)
            usages, memory = await warm_violations(account)
        cpu = [median(usage.cpu for usage in own) for own in usages]
        rows += [
            row(f"Cold start to first notice, {scheme}", cold, milliseconds),
            row(f"CPU for a warm violation, {scheme}", cpu, milliseconds),
            row(f"Peak memory, {scheme}", memory, mebibytes),
        ]
    calls = ["AWS calls for a violation", *(str(len(own[-1].calls)) for own in usages)]
    print_table(["Measure", *(contender.name for contender in CONTENDERS)], [*sorted(rows), calls])
    for contender, own in zip(CONTENDERS, usages, strict=True):
        print(f"{contender.name}: {own[-1].operations()}")
    print()
