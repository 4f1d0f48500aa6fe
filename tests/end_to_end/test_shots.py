"""`shots` lists what lies between cuts and fades, and `--by shot` makes a clip of each."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from harness import BUILD, PATIENCE, SOURCE
from harness.guarded import start_guarded
from harness.media import ffmpeg, streams
from harness.python_package import transcoded
from harness.reels import HEIGHT, RATE, WIDTH, blank, encode, f1_score, flash, mix, reel, shot
from harness.rest import ask
from harness.splitting import CARDS

FASTEST = ("--preset", "fastest")


def first_frames(answer):
    return [one["first_frame"] for one in answer["shots"]]


def luma(path):
    pixels = ffmpeg("-i", path, "-an", "-fps_mode", "passthrough", "-pix_fmt", "yuv420p",
                    "-f", "rawvideo", "-").stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, HEIGHT * 3 // 2, WIDTH)[:, :HEIGHT]


def clip_times(result):
    return [clip["start"] for clip in result["files"][0]["clips"]]


@pytest.fixture(scope="module")
def three_shots(media):
    """They begin at frames 0, 30 and 47, and end at 75."""
    chance = np.random.default_rng(1)
    frames = np.concatenate([shot(chance, length) for length in (30, 17, 28)])
    return encode(media, "three.mp4", frames, "-f", "lavfi", "-i", "sine=r=48000:d=3")


@pytest.fixture(scope="module")
def seams(media):
    """Half a minute at 10 frames a second. Wherever it is split, a cut, flash or fade is near."""
    chance = np.random.default_rng(2)
    shots = [shot(chance, length) for length in (52, 48, 50, 23, 28, 41, 58)]
    flash(chance, shots[1], 22)
    shots[3][-8:] = mix(shots[3][-8:], blank(16), 8)
    shots[4][:8] = mix(blank(16), shots[4][:8], 8)
    return encode(media, "seams.mp4", np.concatenate(shots), rate=10)


@pytest.mark.parametrize("gpus, seed", [("", 1), ("", 2), ("l4", 3)])
def test_reels_with_flashes_pans_and_fades(shared_daemon, media, gpus, seed):
    frames, truth = reel(seed, shots=25)
    answer = shared_daemon(gpus).cli.json("shots", encode(media, f"reel{seed}.mp4", frames))
    assert f1_score(truth, first_frames(answer)[1:]) >= 0.95, (truth, first_frames(answer))
    assert [one["end"] for one in answer["shots"]] == [
        *(one["start"] for one in answer["shots"][1:]), len(frames) / RATE]


def test_flashes_pans_light_and_opening_fades_begin_no_shot(daemon, media):
    chance = np.random.default_rng(4)
    frames = shot(chance, 240, pan=True)
    for at in range(30, 200, 30):
        flash(chance, frames, at)
    frames[195:, 0] = frames[195:, 0] * 0.6 + 10
    frames[:12], frames[-12:] = mix(blank(16), frames[:12], 12), mix(frames[-12:], blank(16), 12)
    frames[:2] = blank(16)
    assert daemon.cli.json("shots", encode(media, "one.mp4", frames)) == {
        "shots": [{"start": 0, "end": 240 / RATE, "first_frame": 0}]}


def test_plain_colours_held_drawings_and_black_bars(daemon, media):
    chance = np.random.default_rng(5)
    red, blue = (np.full((30, 3, HEIGHT, WIDTH), np.reshape(colour, (3, 1, 1)), np.float32)
                 for colour in ([81, 90, 240], [41, 240, 110]))
    fading = np.concatenate([blue[:15], mix(blue[:10], blank(16), 10), red[:1] * 0 + blank(16),
                             mix(blank(16), red[:10], 10), red[:14]])
    held = np.repeat(shot(chance, 14, pan=True), 3, axis=0)
    frames = np.concatenate([red, fading, held, shot(chance, 20) * 0.3 + blank(10) * 0.7])
    frames[:, :, :12] = frames[:, :, -12:] = blank(16)
    found = first_frames(daemon.cli.json("shots", encode(media, "plain.mp4", frames)))
    assert found == [0, 30, pytest.approx(56, abs=2), 80, 122]


def test_the_table_the_file_and_a_range(daemon, three_shots, tmp_path):
    table = [line.split() for line in daemon.cli("shots", three_shots).stdout.decode().splitlines()]
    assert table[1:] == [["1", "0.000", "1.200", "1.200", "0"],
                         ["2", "1.200", "1.880", "0.680", "30"],
                         ["3", "1.880", "3.000", "1.120", "47"]]
    daemon.cli("run", three_shots, tmp_path / "small.mp4", "--height", 36, *FASTEST,
               "--also", tmp_path / "shots.json", "--shots")
    piped = daemon.cli.json("shots", "-", input=three_shots.read_bytes())
    assert json.loads((tmp_path / "shots.json").read_text()) == piped
    assert daemon.cli.json("shots", three_shots, "--start", 1, "--end", 1.8) == {"shots": [
        {"start": 0, "end": 0.2, "first_frame": 0}, {"start": 0.2, "end": 0.8, "first_frame": 5}]}


def test_rest_python_and_a_private_daemon(start_daemon, private_cli, three_shots, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, tokens=None)
    reply = ask(daemon, "POST /v1/transcode?format=shots", three_shots.read_bytes())
    assert first_frames(reply.json) == [0, 30, 47]
    assert private_cli().json("shots", three_shots) == reply.json
    with transcoded.Client(daemon.address) as client:
        assert client.shots(three_shots, start=1.2) == [transcoded.Shot(0, 0.68, 0),
                                                        transcoded.Shot(0.68, 1.8, 17)]
        result = client.run(three_shots, tmp_path / "%d.mp4", by="shot", crop="auto")
    assert [start for start, _ in result.files[0].clips] == pytest.approx([0, 1.2, 1.88])
    assert result.crop is None


@pytest.mark.parametrize("ending", ["mp4", "ts"])
def test_split_and_whole_jobs_agree(shared_daemon, media, seams, tmp_path, ending):
    source = media.make(f"seams.{ending}", "-i", seams, "-c", "copy")
    cli = shared_daemon(CARDS).cli
    whole = cli.json("shots", source, "--no-split")
    assert first_frames(whole) == [0, 52, 100, 150, pytest.approx(173, abs=2), 201, 242]
    assert cli.json("run", source, tmp_path / "shots.json", "--shots")["parts"] > 1
    assert json.loads((tmp_path / "shots.json").read_text()) == whole
    pictures = luma(source).astype(int)
    for name, flags in [("split", []), ("whole", ["--no-split"])]:
        result = cli.json("run", source, tmp_path / name / "%d.mp4", "--by", "shot", *FASTEST,
                          *flags)
        assert (result["parts"] > 1) == (name == "split")
        assert clip_times(result) == pytest.approx([one["start"] for one in whole["shots"]])
        clips = [luma(tmp_path / name / f"{n}.mp4") for n in range(1, 8)]
        assert list(np.cumsum([0, *map(len, clips)])) == [*first_frames(whole), 300]
        assert abs(np.concatenate(clips) - pictures).mean((1, 2)).max() < 5


def test_a_film_of_over_a_thousand_shots(daemon, media, tmp_path):
    chance = np.random.default_rng(3)
    ten = encode(media, "ten.mp4", np.concatenate([shot(chance, 8) for _ in range(10)]))
    film = media.make("film.mp4", "-stream_loop", 100, "-i", ten, "-c", "copy")
    result = daemon.cli.json("run", film, tmp_path / "%d.mp4", "--by", "shot", "--height", 16,
                             *FASTEST)
    assert clip_times(result) == pytest.approx([8 * n / RATE for n in range(1010)])
    assert len(os.listdir(tmp_path)) == 1010


THREE = [range(30), range(30, 47), range(47, 75)]


@pytest.mark.parametrize("gpus, ending, flags, shown", [
    ("", "mp4", [], THREE), ("h100", "mp4", ["--encoder", "cuda"], THREE),
    ("", "mkv", ["--codec", "hevc"], THREE), ("", "webm", ["--codec", "av1"], THREE),
    ("", "webm", ["--codec", "vp9", "--keyframe-interval", 1], THREE),
    ("", "mp4", ["--fps", 5], [range(0, 30, 5), range(30, 47, 5), range(50, 75, 5)]),
    ("", "mp4", ["--start", 1, "--end", 2.2], [range(25, 30), range(30, 47), range(47, 55)]),
    ("", "mp4", ["--clip", "2-3", "--clip", "0-1.6"], [range(50, 75), range(30), range(30, 40)])])
def test_each_clip_has_exactly_its_shot(shared_daemon, three_shots, tmp_path, gpus, ending, flags,
                                        shown):
    result = shared_daemon(gpus).cli.json("run", three_shots, tmp_path / f"%d.{ending}",
                                          "--by", "shot", *FASTEST, *flags)
    clips, source = sorted(tmp_path.iterdir()), luma(three_shots).astype(int)
    assert len(clip_times(result)) == len(clips) and streams(clips[-1], "audio")
    for clip, numbers in zip(clips, shown, strict=True):
        pictures = luma(clip)
        assert len(pictures) == len(numbers)
        assert abs(pictures - source[numbers]).mean((1, 2)).max() < 5


@pytest.mark.parametrize("name, flags, words", [
    ("a.json", [], "give --shots"), ("a.json", ["--shots", "--height", 90], "have a size"),
    ("a.json", ["--shots", "--quality", 20], "encoder's settings"),
    ("a.json", ["--shots", "--fps", 1], "frame rate"), ("a.json", ["--shots", "--live"], "live"),
    ("a.MP4", ["--shots"], "must end in .json"),
    ("a.json", ["--shots", "--by", "shot"], "clips cannot be"),
    ("a.mp4", ["--by", "shot"], "number pattern"), ("%d.mp4", ["--by", "shot", "--live"], "live"),
    ("%d.mp4", ["--by", "shot", "--codec", "copy"], "choose a codec"),
    ("%d.wav", ["--by", "shot"], "without video"), ("%d.mp4", ["--by", "scene"], "expected shot")])
def test_refusals_name_their_cause(daemon, three_shots, tmp_path, name, flags, words):
    done = daemon.cli("run", three_shots, tmp_path / name, *flags, status=2)
    assert words in done.stderr.decode() and not os.listdir(tmp_path)


def test_sound_has_no_shots(daemon, media):
    sound = media.make("tone.wav", "-f", "lavfi", "-i", "sine=d=1")
    assert b"no video" in daemon.cli("shots", sound, status=3).stderr


def test_the_benchmarks_run(new_machine, media, tmp_path):
    for seed in 6, 7:
        clip = encode(media, f"take{seed}.mp4", shot(np.random.default_rng(seed), 70))
        (tmp_path / clip.name).symlink_to(clip)
    options = dict(env=new_machine("").env, timeout=PATIENCE, text=True)
    report = subprocess.check_output([sys.executable, SOURCE / "tests/bench/shots.py", tmp_path,
                                      "--bin", BUILD / "bin", "--reels", "1", "--shots", "4"],
                                     **options).splitlines()
    assert report[1].split()[:3] == ["transcode-cli", "shots", "1.000"] and "scdet" in report[2]
    assert "x " in subprocess.check_output(
        [sys.executable, SOURCE / "tests/bench/benchmark.py", "shots", "--smoke",
         "--bin", BUILD / "bin"], **options)
