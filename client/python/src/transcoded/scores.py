"""What `Client.score` returns. Times are in seconds."""

import json
from dataclasses import dataclass, field

from transcoded.results import Result


@dataclass(frozen=True)
class FrameScores:
    time: float
    vmaf: float
    psnr: float
    ssim: float
    psnr_y: float
    ssim_y: float


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float
    vmaf: float


@dataclass(frozen=True)
class Scores:
    vmaf: float
    psnr: float
    ssim: float
    psnr_y: float
    ssim_y: float
    # The size at which the pictures were compared.
    width: int
    height: int
    # The seconds with the lowest VMAF, lowest first.
    worst: list[Stretch]
    frames: list[FrameScores] = field(repr=False)
    # The job's, with its notes and warnings.
    result: Result = field(repr=False)

    @staticmethod
    def of(text: bytes, result: Result) -> "Scores":
        found = json.loads(text)
        return Scores(
            found["vmaf"], found["psnr"], found["ssim"], found["psnr_y"], found["ssim_y"],
            found["width"], found["height"],
            [Stretch(one["start"], one["end"], one["vmaf"]) for one in found["worst"]],
            [FrameScores(one["time"], one["vmaf"], one["psnr"], one["ssim"], one["psnr_y"],
                         one["ssim_y"]) for one in found["frames"]],
            result)
