"""Draws conclusions from the figures, and prints each as soon as it is known."""

import quality
from programs import Json
from workloads import OURS, Workload


def say(workload: str, subject: str, text: str) -> None:
    print(f"{workload:<15} {subject:<11} {text}", flush=True)


def timing(trial: Json) -> str:
    text = f"{trial['seconds']:8.3f} s  {trial['at_once']:2} at once"
    text += f"  {trial['cpu_seconds']:7.3f} s of CPU in the commands"
    text += f", {trial['machine_cpu_seconds']:.1f} s in all"
    return text + "".join(f"  [{route}]" for route in trial.get("stages", []))


def picture(rung: Json) -> str:
    return (f"{rung['psnr']:8.2f} dB  {rung['bytes'] / 1000:.1f} kB of video"
            f"  {rung['frames']} frames at {rung['height']}p")


def conclude(workload: Workload, sides: dict[str, Json]) -> Json:
    """Our speed against FFmpeg's better path, and whether it counts."""
    rivals = {name: side for name, side in sides.items() if name != OURS and "seconds" in side}
    if workload.nvenc:
        rivals = {name: side for name, side in rivals.items() if name == workload.quality_standard}
    ours = sides.get(OURS, {})
    if "seconds" not in ours or not rivals:
        return {}
    rival = min(rivals, key=lambda name: float(rivals[name]["seconds"]))
    ratio = rivals[rival]["seconds"] / ours["seconds"]
    standard = sides.get(workload.quality_standard, {})
    rungs = list(map(quality.judge, ours.get("quality", []), standard.get("quality", [])))
    equal = all(rung["equal"] for rung in rungs) if rungs else None

    text = f"{ratio:8.2f}x {rival}" + (" of an earlier run" if "earlier" in rivals[rival] else "")
    if workload.target:
        text += f", {'reaches' if ratio >= workload.target else 'MISSES'} {workload.target}x"
    text += "; " + {True: "equal quality", False: "NOT EQUAL QUALITY", None: "unjudged"}[equal]
    for rung in rungs:
        text += f" ({rung['psnr_gain']:+.2f} dB, {rung['size_growth_percent']:+.1f}%)"
    if not workload.nvenc and any(route.endswith("nvenc") for route in ours["stages"]):
        text += "; our side encoded with NVENC, FFmpeg with x264"
    say(workload.name, "=>", text)
    return {"ratio": ratio, "against": rival, "target": workload.target, "equal_quality": equal,
            "rungs": rungs}
