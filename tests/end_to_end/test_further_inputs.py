"""Sound and subtitles from other files, and the ways in which a further input can come."""

import os
import re
import shutil

import pytest

from harness import PATIENCE, api
from harness.jobs import FileCalls, jobs_of, kill, resume, state_of, wait_until_stopped
from harness.media import container, ffmpeg, ffprobe, streams
from harness.numbered import numbered_clip, numbers
from harness.pictures import decibels, rgb_frames
from harness.sound import loudness, pitch, samples
from harness.splitting import CARDS

CUES = "1\n00:00:01,000 --> 00:00:02,000\nEins\n\n2\n00:00:30,000 --> 00:00:31,000\nZwei\n"


@pytest.fixture
def cues(tmp_path_factory):
    path = tmp_path_factory.mktemp("cues") / "deutsch.srt"
    path.write_text(CUES)
    return path


def music(media, name="music.mp3", seconds=90):
    """600 Hz for twenty seconds, and then 900 Hz."""
    return media.make(name, "-f", "lavfi", "-i",
                      f"aevalsrc='0.1*sin(2*PI*t*if(lt(t,20),600,900))':s=8000:d={seconds}")


def dot(media):
    return media.make("dot.png", "-f", "lavfi", "-i", "color=red:s=8x8", "-frames:v", 1)


def cue_times(path):
    packets = ffprobe(path, "-select_streams", "s:0", "-show_packets")["packets"]
    return [float(cue["pts_time"]) for cue in packets if int(cue["size"]) > 2]


@pytest.mark.parametrize("name, flags", [("a.mp4", []), ("a.mkv", ["--no-split"]),
                                         ("a.mkv", ["--codec", "copy"])])
def test_sound_and_subtitles_come_from_files(shared_daemon, media, cues, tmp_path, name, flags):
    out = tmp_path / name
    result = shared_daemon(CARDS).cli.json(
        "run", numbered_clip(media, audio=True), out, "--audio", music(media), "--subtitles",
        f"{cues},lang=deu,forced", "--subtitles", cues, "--strict", *flags)
    assert (result["parts"] > 1) == (not flags)
    _, sound, forced, plain = streams(out)
    assert (sound["codec_name"], pitch(out)) == ("mp3", 900)
    assert (forced["tags"]["language"], forced["disposition"]["forced"]) == ("deu", 1)
    assert not plain["disposition"]["forced"] and cue_times(out) == pytest.approx([1, 30], abs=0.2)
    assert float(container(out)["duration"]) == pytest.approx(60, abs=0.3)
    stored = [float(packet["dts_time"]) for packet in sorted(
        ffprobe(out, "-show_packets")["packets"], key=lambda packet: int(packet["pos"]))
        if packet["codec_type"] != "subtitle" and "dts_time" in packet]
    assert max(before - after for before, after in zip(stored, stored[1:])) < 3


def test_they_are_cut_with_the_video_but_sound_lies_under_pieces(daemon, media, cues, tmp_path):
    source = numbered_clip(media)
    both = ["--audio", music(media, "music.wav"), "--subtitles", cues]
    daemon.cli("run", source, tmp_path / "a.mp4", *both, "--start", 28, "--end", 33)
    daemon.cli("run", source, tmp_path / "b.mp4", *both, "--clip", "28-33", "--clip", "0-3")
    assert [(pitch(path), len(samples(path)) / 48000, cue_times(path))
            for path in sorted(tmp_path.iterdir())] == [
        (900, pytest.approx(5, abs=0.13), [2]), (600, pytest.approx(8, abs=0.13), [2, 6])]


def test_a_ladder_lists_them(daemon, media, cues, tmp_path):
    result = daemon.cli.json("run", numbered_clip(media, seconds=8), tmp_path / "a.m3u8", "--audio",
                             music(media, seconds=3), "--subtitles", f"{cues},lang=deu")
    assert re.search('TYPE=SUBTITLES.*LANGUAGE="de"', (tmp_path / "a.m3u8").read_text())
    text = next(tmp_path.glob("*.vtt")).read_text()
    assert "Eins" in text and "Zwei" not in text
    assert re.search(r"ends after (2\.9|3\.0) s", " ".join(result["notes"]))


def test_new_sound_ends_with_the_video_though_a_cue_outlasts_it(daemon, media, cues, tmp_path):
    source = media.make("outlasted.mkv", "-i", numbered_clip(media, seconds=3), "-i", cues)
    result = daemon.cli.json("run", source, tmp_path / "a.mp4", "--audio", music(media))
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(3, abs=0.3)
    assert "ends with the video" in " ".join(result["notes"])


@pytest.mark.parametrize("flag", ["--subtitles", "--burn-subtitles"])
def test_cues_that_all_lie_past_the_end_are_warned_of(daemon, media, tmp_path, flag):
    (tmp_path / "hour.srt").write_text("1\n01:00:01,000 --> 01:00:02,000\nLate\n")
    done = daemon.cli("run", media.clip(), tmp_path / "a.mp4", flag, tmp_path / "hour.srt")
    assert b"first cue is at 3601.0 s" in done.stderr and b"TRACK_DROPPED" in done.stderr


def test_an_mp4_whose_index_is_larger_than_its_media(daemon, media, cues, tmp_path):
    source = media.make("blank.mp4", "-f", "lavfi", "-i", "color=s=16x16:r=1:d=3", "-bsf:v",
                        "filter_units=remove_types=6")
    daemon.cli("run", source, tmp_path / "a.mp4", "--codec", "copy", "--subtitles", cues)
    assert cue_times(tmp_path / "a.mp4") == [1]


def test_numbers_in_a_cue_are_not_taken_for_its_times(daemon, media, tmp_path):
    (tmp_path / "in.srt").write_text("1\n00:00:00,100 --> 00:00:00,500\n1969\n20/07/1969 20:17:40\n"
                                     "1970\n1970 -> 1980\n1971\n16.07.1971 - 24.07.1971\n"
                                     "\n0800 123 456 789\n\n4... 3... 2... 1...\n")
    daemon.cli("run", media.clip(), tmp_path / "a.srt", "--subtitles", tmp_path / "in.srt")
    assert "20:17:40" in (tmp_path / "a.srt").read_text()


@pytest.mark.parametrize("name", ["a.srt", "a.mp4"])
def test_webvtt_text_is_converted_as_it_is_shown(daemon, media, tmp_path, name):
    (tmp_path / "in.vtt").write_text("WEBVTT\n\n00:00.100 --> 00:00.500\n"
                                     "it&#39;s &quot;caf&#xE9;&quot; {x} &amp;#39; &#38; &#0;\n")
    daemon.cli("run", media.clip(), tmp_path / name, "--subtitles", tmp_path / "in.vtt")
    assert '''it's "café" {x} &#39; & &#0;'''.encode() in (tmp_path / name).read_bytes()


def test_they_come_from_the_clients_disk_or_a_url(start_daemon, web, media, cues, tmp_path):
    web.script = lambda request: request.reply(200, music(media, seconds=3).read_bytes())
    daemon = start_daemon("--allow-host", web.host, roots=[])
    source = numbered_clip(media, seconds=2)
    daemon.cli("run", source, tmp_path / "a.mkv", "--audio", f"{web.url}/m.mp3?key=hush",
               "--subtitles", cues, "--clip", "0-", "--clip", f"{source}@1-2", "--overlay",
               f"{dot(media)},at=top-left,margin=0,to=0.5")
    assert numbers(tmp_path / "a.mkv")[1:] == [1, 2, 3, 2, 3]
    assert (pitch(tmp_path / "a.mkv"), cue_times(tmp_path / "a.mkv")[0]) == (
        600, pytest.approx(1, abs=0.2))
    assert rgb_frames(tmp_path / "a.mkv")[0, 4, 4].tolist() == pytest.approx([255, 0, 0], abs=30)
    assert "hush" not in daemon.log()


def test_they_are_held_to_the_main_inputs_rules(start_daemon, web, media, tmp_path):
    source = shutil.copy(numbered_clip(media, seconds=2), tmp_path)
    daemon = start_daemon(roots=[tmp_path])
    for verb in "run", "submit":
        done = daemon.cli(verb, source, tmp_path / "a.mp4", "--audio", f"{web.url}/m.mp3?key=hush",
                          "--json", status=None)
        assert b"HOST_NOT_ALLOWED" in done.stdout and b"hush" not in done.stdout + done.stderr
    assert not web.requests

    def reason(*chunks, **further):
        start = dict(input_path=str(source), inputs=[dict(name="logo", **further)],
                     spec=dict(overlays=[dict(input="logo")]))
        messages = [api.pb.TranscodeRequest(start=start),
                    *(api.pb.TranscodeRequest(input=chunk) for chunk in chunks)]
        with pytest.raises(api.grpc.RpcError) as error:
            list(daemon.stub.Transcode(iter(messages), timeout=PATIENCE))
        assert "logo" in error.value.details()
        return api.failure(error.value)[1]
    assert reason(path=str(dot(media))) == "PATH_NOT_ALLOWED"
    assert reason(path=str(tmp_path / "none.png")) == "INPUT_NOT_FOUND"
    assert reason(b"abc", upload_size=2) == reason(b"a", upload_size=2) == "INVALID_SPEC"
    assert reason() == "INVALID_SPEC" and reason(upload_size=0) == "BAD_INPUT"


def test_two_hundred_files_are_joined(daemon, media, tmp_path):
    source = numbered_clip(media, seconds=2, audio=True)
    pieces = []
    for n in range(200):
        os.link(source, tmp_path / f"{n}.mp4")
        pieces += ["--clip", f"{n}.mp4@{n % 4 / 2}-{n % 4 / 2 + 0.5}"]
    daemon.cli("run", source, "out.mkv", *pieces, "--preset", "fastest", cwd=tmp_path)
    assert numbers(tmp_path / "out.mkv") == [0, 1, 2, 3] * 50


@pytest.mark.parametrize("changed", [False, True])
def test_an_edit_survives_a_killed_daemon(start_daemon, cleanup, media, cues, tmp_path,
                                          tmp_path_factory, changed):
    logo = shutil.copy(dot(media), cues.with_name("logo.png"))

    def arguments(folder):
        return [numbered_clip(media, seconds=400, rate=1), folder / "a.mkv", "--clip", "200-400",
                "--clip", "0-200", "--overlay", f"{logo},width=30%", "--burn-subtitles", cues,
                "--fade", 3, "--audio", music(media, seconds=20), "--loudness", -18,
                "--preset", "fastest",
                "--also", folder / "t.vtt", "--sprites", 50, "--also", folder / "%d.mp4",
                "--by", 300, "--preset", "fastest"]
    state = ("--state-dir", tmp_path_factory.mktemp("state"))
    idle = start_daemon(*state, "--max-running-jobs", 0)
    job_id = idle.cli("submit", *arguments(tmp_path / "job")).stdout.decode().strip()
    idle.stop()
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*.2/1-*[0-9]", 3)
    daemon = start_daemon(*state, env=calls.env, wait=False)
    cleanup.callback(resume, daemon)
    wait_until_stopped(daemon)
    kill(daemon)
    if changed:
        ffmpeg("-f", "lavfi", "-i", "color=blue:s=16x16", "-frames:v", 1, logo)
    again = start_daemon(*state)
    job = jobs_of(again).end_of(job_id)
    assert (state_of(job), job.attempts) == ("SUCCEEDED", 2)
    assert ("resuming with" in again.log()) != changed

    again.cli("run", *arguments(tmp_path / "whole"), "--no-split")
    for name in "a.mkv", "t-sheet-001.jpg", "1.mp4", "2.mp4":
        made, wanted = (rgb_frames(tmp_path / folder / name) for folder in ("job", "whole"))
        assert made.shape == wanted.shape and min(map(decibels, made, wanted)) > 30
    assert loudness(tmp_path / "job/a.mkv")[0] == pytest.approx(-18, abs=0.3)
    assert job.result.loudness[0].output_lufs == pytest.approx(-18, abs=0.3)
