"""--clip joins pieces of one file or several."""

import os
import random
from fractions import Fraction

import numpy as np
import pytest

from harness.jobs import jobs_of, state_of
from harness.media import container, ffmpeg, ffprobe, streams, video
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.pictures import rgb_frames
from harness.sound import loudness, pitch, samples
from harness.splitting import CARDS, contents


def clips(*pieces):
    return [word for piece in pieces for word in ("--clip", piece)]


def with_sound(media, picture, formula, name="sound.mp4", rate=48000, layout="mono"):
    return media.make(name, "-i", picture, "-f", "lavfi", "-i",
                      f"aevalsrc='{formula}':s={rate}:c={layout}", "-shortest", "-c:v", "copy",
                      "-c:a", "aac")


@pytest.mark.parametrize("gpus, name", [("", "a.mp4"), ("l4", "a.mkv"), ("h100", "a.ts")])
def test_pieces_are_exact_to_the_frame(shared_daemon, media, tmp_path, gpus, name):
    source = numbered_clip(media, name, seconds=10, rate="30000/1001", gop=40,
                           x264="bframes=3:open-gop=1")
    result = shared_daemon(gpus).cli.json("run", source, tmp_path / "out.mp4",
                                          *clips("5-5.5", "-0.2", "0:09.8-", "1.001-1.1"))
    wanted = [*range(150, 165), *range(6), *range(294, 300), *range(30, 33)]
    assert timed_numbers(tmp_path / "out.mp4") == [(n * Fraction(1001, 30000), shown)
                                                   for n, shown in enumerate(wanted)]
    assert result["frames"] == len(wanted) and not result["warnings"]


@pytest.mark.parametrize("gpus", ["", "l4"])
def test_any_mix_takes_the_main_inputs_shape(shared_daemon, media, tmp_path, gpus):
    def red(name, size, rate, *options):
        return media.make(name, "-f", "lavfi", "-i", f"color=0xC02020:s={size}:r={rate}:d=1",
                          "-pix_fmt", "yuv420p", *options)
    bt709 = ["-vf", "scale=out_color_matrix=bt709,setparams=colorspace=bt709"]
    main = with_sound(media, red("main.mp4", "320x180", 10, *bt709), "0.2*sin(3000*t)")
    full_range = red("été, 2.MOV", "640x360", 25, "-c:v", "mjpeg", "-pix_fmt", "yuvj420p")
    turned = with_sound(media, red("turned.mp4", "320x180", 4, "-bsf:v",
                                   "h264_metadata=display_orientation=insert:rotate=90"),
                        "0.2*sin(3000*t)", rate=22050, layout="5.1")
    out = tmp_path / "out.mp4"
    shared_daemon(gpus).cli("run", main, out, *clips(full_range, "0-", f"{turned}@0.5-1"))
    shown = rgb_frames(out).astype(int)
    assert shown.shape == (25, 180, 320, 3)
    assert abs(shown[:, 90, 160] - [0xC0, 0x20, 0x20]).max() <= 6
    assert [frame[90, 20, 0] > 100 for frame in shown] == [True] * 20 + [False] * 5
    heard = samples(out)
    assert [abs(heard[int(t * 48000):][:4800]).max() > 0.05 for t in (0.5, 1.5, 2.2)] == [
        False, True, True]
    assert streams(out, "audio")[0]["channels"] == 1


def test_hdr_beside_sdr_is_tone_mapped(daemon, media, tmp_path):
    hdr = media.clip("hdr.mp4", "-pix_fmt", "yuv420p10le", "-vf",
                     "setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc")
    hevc = ["--codec", "hevc", "--preset", "fastest"]
    daemon.cli("run", hdr, tmp_path / "a.mp4", *hevc, *clips("0-0.2", "0.6-0.8"))
    daemon.cli("run", hdr, tmp_path / "b.mp4", *hevc, *clips("0-0.2", f"{media.clip()}@0-0.2"))
    assert [video(tmp_path / name)["color_transfer"] for name in ("a.mp4", "b.mp4")] == [
        "smpte2084", "bt709"]


def test_two_hundred_pieces_neither_click_nor_drift(daemon, media, tmp_path):
    # A tone, and over each picture whose number is a multiple of 50, a louder one.
    picture = numbered_clip(media, seconds=20, rate="30000/1001", gop=10)
    source = with_sound(media, picture, "(0.2+0.5*lt(mod(t*30/1.001,50),1))*sin(2*PI*300*t)",
                        rate=44100)
    rng = random.Random(1)
    starts = [rng.uniform(0, 19) for _ in range(199)]
    out = tmp_path / "out.mkv"
    daemon.cli("run", source, out, *clips(*(f"{t:.3f}-{t + 0.11:.3f}" for t in starts), "9.9-10.2"),
               "--preset", "fastest", "--also", tmp_path / "out.wav")
    shown, heard = timed_numbers(out), samples(tmp_path / "out.wav", 44100)
    assert len(heard) / 44100 == pytest.approx(len(shown) * 1.001 / 30, abs=0.001)
    assert abs(np.diff(heard, 2)).max() < 0.2 and np.sort(abs(np.diff(heard, 2)))[-200] < 0.02
    last = [time for time, number in shown if number == 300][-1] - shown[0][0]
    loud = np.flatnonzero(abs(heard[-13000:]) > 0.45)[0] + len(heard) - 13000
    assert loud / 44100 == pytest.approx(float(last), abs=0.003)


@pytest.mark.parametrize("flags", [[], ["--fps", 3], ["--keyframe-interval", 4, "--start", 3]])
def test_a_split_join_is_the_same_as_a_whole_one(shared_daemon, media, tmp_path, flags):
    source = numbered_clip(media, rate=5, gop=12, x264="bframes=3", audio=True)
    other = numbered_clip(media, "other.mkv", rate=2, seconds=30)
    pieces = clips("31.3-55", f"{other}@3-20.2", "2-19")
    daemon = shared_daemon(CARDS)
    assert daemon.cli.json("run", source, tmp_path / "a.mp4", *pieces, *flags)["parts"] > 1
    daemon.cli("run", source, tmp_path / "b.mp4", *pieces, *flags, "--no-split")
    assert contents(tmp_path / "a.mp4", False) == contents(tmp_path / "b.mp4", False)


def test_every_kind_of_output_is_made_of_the_pieces(daemon, media, tmp_path):
    source = with_sound(media, numbered_clip(media, seconds=20), "0.02*sin(3000*t)")
    job = daemon.cli("submit", source, tmp_path / "a.m3u8", *clips("10-12", "2-4"), "--poster-at",
                     2.6, "--also", tmp_path / "%d.png", "--fps", 1, "--also", tmp_path / "a.flac",
                     "--loudness", -20).stdout.decode().strip()
    assert state_of(jobs_of(daemon).end_of(job)) == "SUCCEEDED"
    assert numbers(tmp_path / "a.m3u8") == [20, 21, 22, 23, 4, 5, 6, 7]
    assert numbers(tmp_path / "a-poster.jpg") + numbers(tmp_path / "%d.png") == [5, 20, 22, 4, 6]
    assert loudness(tmp_path / "a.flac")[0] == pytest.approx(-20, abs=0.3)


def test_subtitles_and_chapters_follow(daemon, media, tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\none\n\n"
                                    "2\n00:00:06,000 --> 00:00:07,000\ntwo\n")
    (tmp_path / "chapters").write_text(";FFMETADATA1\n" + "".join(
        f"[CHAPTER]\nTIMEBASE=1/1\nSTART={t}\nEND={t + 5}\ntitle=at {t}\n" for t in (0, 5)))
    source, out = tmp_path / "in.mkv", tmp_path / "out.mkv"
    ffmpeg("-i", numbered_clip(media, seconds=10), "-i", tmp_path / "a.srt", "-i",
           tmp_path / "chapters", "-map", 0, "-map", 1, "-map_chapters", 2, "-c", "copy", source)
    daemon.cli("run", source, out, "--subtitles", tmp_path / "a.srt",
               *clips("5.5-8", "2-4", f"{source}@6-6.5"))

    def cues(track):
        packets = ffprobe(out, "-select_streams", track, "-show_packets")["packets"]
        return [(float(cue["pts_time"]), float(cue["duration_time"])) for cue in packets]
    assert cues("s:0") == [(0.5, 1), (2.5, 1), (4.5, 0.5)] and cues("s:1")[:2] == cues("s:0")[:2]
    assert [(float(one["start_time"]), one["tags"]["title"])
            for one in ffprobe(out, "-show_chapters")["chapters"]] == [
        (0, "at 5"), (2.5, "at 0"), (4.5, "at 5")]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_copy_is_cut_at_keyframes_and_says_where(daemon, media, tmp_path, name):
    source = numbered_clip(media, name, seconds=20, gop=8, x264="bframes=2")
    result = daemon.cli.json("run", source, tmp_path / "out.mp4", "--codec", "copy",
                             *clips("9-13", f"{source}@0-4", "17-"))
    wanted = [*range(16, 32), *range(8), *range(32, 40)]
    assert timed_numbers(tmp_path / "out.mp4") == [(Fraction(n, 2), shown)
                                                   for n, shown in enumerate(wanted)]
    assert "piece 1 was cut at keyframes, from 8.000 s to 16.000 s" in result["notes"]


def test_a_copy_cannot_begin_from_a_hidden_keyframe(daemon, media, tmp_path):
    source = media.make("trimmed.mp4", "-ss", 1, "-i", numbered_clip(media, seconds=20, gop=8),
                        "-c", "copy")
    done = daemon.cli("run", source, tmp_path / "a.mp4", "--codec", "copy", "--clip", "0-2",
                      status=2)
    assert b"hides the keyframe" in done.stderr
    daemon.cli("run", source, tmp_path / "a.mp4", "--codec", "copy", "--clip", "3-7")
    assert numbers(tmp_path / "a.mp4") == list(range(8, 16))


def test_each_audio_track_goes_on_with_its_own_in_another_file(daemon, media, tmp_path):
    source = media.make("two.mp4", "-i", numbered_clip(media, seconds=2), "-f", "lavfi", "-i",
                        "sine=400:d=2", "-f", "lavfi", "-i", "sine=800:d=2,volume=0.1",
                        "-map", 0, "-map", 1, "-map", 2)
    pieces = clips("0-0.5", source)
    daemon.cli("run", source, tmp_path / "a.mp4", *pieces, "--loudness", -16, "--strict",
               "--also", tmp_path / "b.wav", "--audio-tracks", 1,
               "--also", tmp_path / "c.wav", "--audio-tracks", "0+1")
    assert [loudness(tmp_path / "a.mp4", n)[0] for n in (0, 1)] == pytest.approx([-16] * 2, abs=0.3)
    ffmpeg("-i", tmp_path / "c.wav", "-af", "pan=mono|c0=c1", tmp_path / "right.wav")
    assert pitch(tmp_path / "b.wav") == pitch(tmp_path / "right.wav") == 800


def test_a_pause_in_the_video_is_kept_without_its_sound(daemon, media, tmp_path):
    source = numbered_clip(media, seconds=40, rate=5, gop=500, audio=True,
                           retime="select='not(between(t,5,19.9))'")
    daemon.cli("run", source, tmp_path / "a.png", "--poster-at", 22, "--strict")
    daemon.cli("run", source, tmp_path / "b.mp4", "--clip", "22-25", "--audio", source)
    assert numbers(tmp_path / "a.png") == [110]
    assert numbers(tmp_path / "b.mp4") == list(range(110, 125))


def test_a_slide_show_keeps_its_times_without_its_sound(daemon, media, tmp_path):
    source = numbered_clip(media, seconds=76, rate=1, gop=500, audio=True,
                           retime="select='not(mod(n,15))'")
    daemon.cli("run", source, tmp_path / "a.mkv", "--audio-codec", "none", "--strict")
    daemon.cli("run", source, tmp_path / "a.png", "--poster-at", 50)
    assert float(container(tmp_path / "a.mkv")["duration"]) >= 75
    assert numbers(tmp_path / "a.png") == [45]


@pytest.mark.parametrize("name", ["slides.mp4", "slides.mkv"])
def test_a_slide_show_is_cut_with_its_sound(daemon, media, tmp_path, name):
    image = media.make("cover.jpg", "-f", "lavfi", "-i", "color=s=32x32", "-frames:v", 1)
    cover = ["-attach", image, "-metadata:s:t", "mimetype=image/jpeg"] * name.endswith(".mkv")
    source = media.make(name, "-f", "lavfi", "-i", "color=white:s=64x64:r=1:d=136", "-f", "lavfi",
                        "-i", "sine=d=136:r=8000", "-vf", "select='not(mod(n,15))'", "-fps_mode",
                        "vfr", "-c:v", "libx264", "-c:a", "aac", *cover)
    for out, seconds in ("a.wav", 10), ("a.mp4", 20), ("b.mp4", 60):
        daemon.cli("run", source, tmp_path / out, "--clip", f"0-{seconds}")
        heard = samples(tmp_path / out, 8000)
        assert len(heard) / 8000 == pytest.approx(seconds, abs=0.5)
        assert abs(heard[(seconds - 1) * 8000:]).max() > 0.1
    # In Matroska, all of this sound is stored before the first picture.
    for out in "c.mp4", "c.wav":
        daemon.cli("run", source, tmp_path / out, "--start", 50, "--duration", 20)
        assert len(samples(tmp_path / out, 8000)) / 8000 == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("piece", ["22-25", "3-8"])
def test_a_piece_is_refused_at_a_leap(daemon, media, tmp_path, piece):
    source = numbered_clip(media, seconds=90, rate=2, gop=500,
                           retime="select='not(between(t,5,19.9))'")
    done = daemon.cli("run", source, tmp_path / "a.mp4", "--clip", piece, status=3)
    assert b"the clock leaps" in done.stderr and not os.listdir(tmp_path)


def test_a_start_cuts_pieces_as_it_cuts_a_file(daemon, media, tmp_path):
    source = numbered_clip(media, seconds=2, rate=25)
    daemon.cli("run", source, tmp_path / "a.png", "--clip", "0-", "--start", 1.01, "--end", 1.2,
               "--also", tmp_path / "a.mp4", "--also", tmp_path / "b.png", "--poster-at", 0.05)
    assert numbers(tmp_path / "a.mp4") == [26, 27, 28, 29]
    assert numbers(tmp_path / "a.png") + numbers(tmp_path / "b.png") == [26, 27]


def test_sound_alone_is_joined(daemon, media, tmp_path):
    source = media.make("ramp.wav", "-f", "lavfi", "-i", "aevalsrc=t/10:s=8000:d=5")
    daemon.cli("run", source, tmp_path / "a.wav", *clips("3-4", "1-1.5", "1.5-2"))
    heard = samples(tmp_path / "a.wav", 8000)
    assert len(heard) == 16000
    assert heard[[4000, 10000, 12000]] == pytest.approx([0.35, 0.125, 0.15], abs=0.001)


@pytest.mark.parametrize("flags, status, words", [
    (clips("3-2"), 2, "piece 1 must end after"), (clips("0-1", "70-80"), 2, "piece 2: it has no"),
    (clips("0-1") + ["--audio-codec", "copy"], 2, "cannot be copied"),
    (clips("0-1", "other.mp4") + ["--codec", "copy"], 2, "piece 2 (other.mp4): its video is not"),
    (clips("0-1") + ["--codec", "copy", "--also", "b.mp4"], 2, "cannot also make other video"),
    (clips("0-1") + ["--also", "b.mp4"] + clips("2-3"), 2, "--clip holds for every output"),
    (clips("1:00-1:3x"), 2, "expected START-END"),
    (clips(*["1.1-1.2"] * 1000) + [word for n in range(12) for word in ("--also", f"{n}.mp4")], 2,
     "too many pieces"),
    (clips("13-30") + ["--codec", "copy"], 2, "open GOPs"),
    (clips("0-1", "text.mp4"), 3, "text.mp4: the input is not a video"),
    (clips("missing.mp4@0-1"), 3, "missing.mp4"), (clips("0-1") + ["--live"], 2, "live stream")])
def test_refusals_name_their_cause(daemon, media, tmp_path, flags, status, words):
    source = numbered_clip(media, "a.mkv", rate=1, gop=12, x264="bframes=3:open-gop=1", audio=True)
    (tmp_path / "other.mp4").symlink_to(media.clip())
    (tmp_path / "text.mp4").write_text("words " * 100)
    done = daemon.cli("run", source, "out.ts", *flags, status=status, cwd=tmp_path)
    assert words in done.stderr.decode() and len(os.listdir(tmp_path)) == 2
