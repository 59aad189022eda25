import os
import platform
import sys

from benchmarks import commands, reaction, requests, volume, workspaces

MEASURES = {
    "reaction": reaction.to_a_review,
    "late": reaction.to_a_late_review,
    "checks": reaction.to_a_failed_check,
    "loop": reaction.loop_of_five_runs,
    "due": reaction.to_a_due_tick,
    "hung": reaction.beside_a_hung_forge,
    "requests": requests.by_default,
    "quota": requests.on_autopilot,
    "throughput": volume.ticks_a_second,
    "start": commands.start_up,
    "views": commands.views,
    "large": commands.large_pull,
    "sizes": commands.at_ten_times,
    "blocks": commands.near_misses,
    "workspaces": workspaces.workspaces,
    "idle": volume.idle,
}

if unknown := set(sys.argv[1:]) - MEASURES.keys():
    sys.exit(f"There is no measure {unknown.pop()}; choose from {', '.join(MEASURES)}")
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
missed = 0
for name in sys.argv[1:] or MEASURES:
    for figure in MEASURES[name]():
        print(figure, flush=True)
        missed += not figure.met
sys.exit(missed > 0)
