"""`make stories`: each story alone, and then all at once with faults on."""

import argparse
import os
import signal
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.gitea import running_gitea
from tests.support.stories import ALL, STORIES
from tests.support.stories.faults import Faults
from tests.support.stories.stage import staged
from tests.support.world import World

TOGETHER = "together"


def main():
    parser = argparse.ArgumentParser(prog="make stories", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"the stories to run alone, or '{TOGETHER}'")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    only = [name for words in args.only for name in words.split(",")] or [*STORIES, TOGETHER]
    if unknown := [name for name in only if name not in (*ALL, TOGETHER)]:
        parser.error(f"there is no story {unknown[0]}; choose from {', '.join([*ALL, TOGETHER])}")
    os.environ.clear()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    alone, is_well = [name for name in only if name != TOGETHER], True
    with running_gitea() as gitea:
        if alone:
            print("Each alone", flush=True)
            is_well &= report(each_alone(alone, gitea))
        if TOGETHER in only:
            print(f"All at once, with faults on (seed {args.seed})", flush=True)
            is_well &= report(all_at_once(gitea, args.seed))
    return int(not is_well)


@contextmanager
def new_stage(gitea):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(World(Path(folder).resolve())) as world,
        staged(world, gitea) as stage,
    ):
        yield stage


def each_alone(names, gitea):
    for name in names:
        with new_stage(gitea) as stage:
            yield from stage.tell([name], timeout=300).items()


def all_at_once(gitea, seed):
    with new_stage(gitea) as stage:
        faults = Faults(stage, seed)
        yield from stage.tell(STORIES, timeout=1200, meanwhile=faults.bring_one_if_due).items()
        resumed = sum(run.attempt > 1 for record in stage.world.records() for run in record.runs)
        print(f"{faults.brought.total()} faults: {listed(faults.brought)}")
        print(f"They failed {stage.network.failed.total()} requests. {resumed} attempts were resumed ones.")


def report(endings):
    """Whether all is well."""
    told = finished = needless = 0
    for name, ending in endings:
        expected = ALL[name].runs
        extra = Counter(ending.runs) - Counter(expected)
        is_as_expected = not ending.miss and ending.runs == expected
        remark = "" if is_as_expected else f"  (expected: {', '.join(expected)})"
        print(f"  {name:47}{'MISSED' if ending.miss else 'mergeable':11}{', '.join(ending.runs)}{remark}", flush=True)
        if not is_as_expected:
            print(ending.miss, ending.timeline, sep="\n", flush=True)
        told, finished, needless = told + 1, finished + (not ending.miss), needless + extra.total()
    print(f"{finished} of {told} ended mergeable, with {needless} needless runs\n", flush=True)
    return finished == told and not needless


def listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.items())


if __name__ == "__main__":
    raise SystemExit(main())
