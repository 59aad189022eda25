"""`make demo`: one PR goes round the whole loop on the real service, with a stand-in forge and a scripted agent."""

import signal
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from tests.support.world import World


def play(world):
    world.configure(auto_review=True, dashboard="127.0.0.1:0")
    world.script(
        review=[["say", "upload() gives up after one try."], ["work", 2], ["spend", 0.41], ["step", "review"]],
        fix=[["say", "Fixing what the review found."], ["work", 2], "push", ["spend", 1.18], ["step", "fix"]],
        check=[["work", 2], ["spend", 0.22], ["check_passes_after", 2]],
    )
    world.up()
    print(f"The forge and the agent are stand-ins; the rest is real. The dashboard is at {world.dashboard}/\n")
    world.open_pr().step("ship")
    print("$ enqueue-monitor 123 --delay 3s", world.enqueue(delay="3s").stdout, sep="\n", flush=True)
    shown = 0

    def show_news():
        nonlocal shown
        events = world.record().timeline
        for event in events[shown:]:
            print(f"  {event.what:20}{event.report.text.replace(str(world.root), '…')}", flush=True)
        shown = len(events)
        return events[-1].what == "stop ready"

    world.until(show_news, timeout=120)
    print("\n$ pr-monitor status", world.run("pr-monitor", "status").stdout, sep="\n")
    print(f"The dashboard stays up at {world.dashboard}/ until Ctrl-C.", flush=True)
    world.service.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(World(Path(folder).resolve())) as w,
        suppress(KeyboardInterrupt),
    ):
        play(w)
