"""Warning codes, --strict, and the checks of a result before it is published."""

import os
import re
import shutil

import pytest

from harness import PATIENCE, SOURCE, wait_until
from harness.footage import H264, HEVC, MPEG2, X265_QUIET, beeps
from harness.jobs import FASTEST, jobs_of, state_of
from harness.media import ffmpeg, ffprobe
from harness.mp4 import Movie
from harness.numbered import numbered_clip

pytest_plugins = ["harness.media_fixtures"]


def cut_short(footage, name, *options, **picture):
    data = footage.with_sound(name, *options, **{"seconds": 4, **picture}).read_bytes()
    return footage.write(f"cut {picture} {name}", data[:len(data) * 2 // 3])


def damaged(footage):
    data = bytearray(footage.clip("whole.mp4", frames=50).read_bytes())
    at = data.index(b"mdat") + 2500
    data[at:at + 300] = bytes([0xFF]) * 300
    return footage.write("damaged.mp4", data)


def with_two_videos(footage):
    return footage.clip("two.mkv", inputs=("-f", "lavfi", "-i", "color=d=1"))


def with_chapters(footage):
    chapters = footage.write("chapter.txt",
                             b";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=1\n")
    return footage.make("chapters.mkv", "-i", footage.clip("in.mp4"), "-i", chapters, "-c", "copy")


LOSSES = [
    ("INPUT_CUT_SHORT", lambda footage: cut_short(footage, "in.mp4", "-movflags", "faststart"),
     "mp4"),
    ("INPUT_CUT_SHORT", lambda footage: cut_short(footage, "in.mkv"), "m3u8"),
    ("INPUT_CUT_SHORT", lambda footage: cut_short(footage, "in.wmv", "-c:a", "wmav2", seconds=20,
                                                  codec=("-c:v", "wmv2")), "mp4"),
    ("INPUT_DAMAGED", damaged, "mkv"),
    ("TRACK_DROPPED", with_two_videos, "mp4"),
    ("CHAPTERS_DROPPED", with_chapters, "ts")]


@pytest.mark.parametrize("code, make, to", LOSSES)
def test_a_loss_has_a_code_and_fails_a_strict_job(software, footage, code, make, to):
    assert code in software(make(footage), to=to).warnings
    assert code in software.refusal(make(footage), "--strict", to=to, status=3)
    failure = software.daemon.cli.json("run", make(footage), software.folder / f"no.{to}",
                                       "--strict", status=3)
    assert failure["error"]["reason"] == "CONTENT_LOST"


def test_the_codes_are_printed_and_foretold(software, footage):
    run = "run", with_two_videos(footage), software.folder / "out.mp4"
    assert b"warnings: TRACK_DROPPED\n" in software.daemon.cli(*run).stderr
    assert software.daemon.cli.json(*run, "--dry-run")["warnings"] == ["TRACK_DROPPED"]
    software.daemon.cli(*run, "--dry-run", "--strict", status=3)


def test_the_manual_lists_every_code():
    codes = re.findall(r'"([A-Z_]{8,})"', (SOURCE / "codec/plan/notes.cc").read_text())
    listed = re.findall(r"^\| `([A-Z_]+)` \|", (SOURCE / "docs/media.md").read_text(), re.MULTILINE)
    assert len(codes) > 10 and sorted(listed) == sorted(codes)


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv", "uneven.ts"])
@pytest.mark.parametrize("frames, seconds, flags, to", [
    (25, 4, (), "mp4"), (100, 1, (), "mp4"), (25, 4, ("--audio-codec", "none"), "mp4"),
    (100, 1, (), "m4a"), (25, 4, ("--fps", 1), "%d.jpg")])
def test_a_track_that_simply_ends_early_is_no_loss(software, footage, name, frames, seconds, flags,
                                                   to):
    source = footage.clip(name, "-c:a", "aac", frames=frames, inputs=beeps(seconds))
    assert software(source, "--strict", *flags, to=to).warnings == set()


@pytest.mark.parametrize("name", ["in.mkv", "in.ts", "in.m2ts", "in.flv", "in.asf"])
@pytest.mark.parametrize("flags, to", [(("--codec", "copy"), "mp4"), ((), "m4a")])
def test_a_hole_is_noticed_though_nothing_is_decoded(software, footage, name, flags, to):
    whole = footage.with_sound(name, "-bf", 0, seconds=12)
    assert "INPUT_DAMAGED" not in software(whole, *flags, to=to).warnings
    data = bytearray(whole.read_bytes())
    middle, size = len(data) // 2, len(data) // 10
    data[middle:middle + size] = bytes(size)
    assert "INPUT_DAMAGED" in software(footage.write(f"holed {name}", data), *flags, to=to).warnings


def with_pictures_overwritten(footage, codec, numbers, start=b""):
    """Those pictures become `start` and then zeros."""
    options = ("-x265-params", f"{X265_QUIET}:bframes=0") if codec == HEVC else ("-bf", 0)
    whole = footage.with_sound("whole.mp4", "-movflags", "faststart", *options, codec=codec,
                               seconds=4)
    data, packets = bytearray(whole.read_bytes()), pictures_of(whole)
    for number in numbers:
        at, size = int(packets[number]["pos"]), int(packets[number]["size"])
        data[at:at + size] = start.ljust(size, b"\0")
    return footage.write(f"overwritten {codec[1]} {numbers[0]} {len(numbers)} {start.hex()}.mp4",
                         data)


def pictures_of(path):
    return ffprobe(path, "-select_streams", "v", "-show_packets")["packets"]


@pytest.mark.parametrize("codec", [H264, HEVC], ids=["h264", "hevc"])
@pytest.mark.parametrize("blank, kept", [([30], 99), ([0], 88), (range(60, 100), 60)],
                         ids=["one", "the first", "the end"])
@pytest.mark.parametrize("to", ["ts", "mkv"])
def test_a_copy_does_not_count_zeros_as_pictures(software, footage, codec, blank, kept, to):
    source = with_pictures_overwritten(footage, codec, blank)
    output = software(source, "--codec", "copy", to=to)
    assert output.report["frames"] == len(pictures_of(output.path)) == kept
    assert "INPUT_DAMAGED" in output.warnings
    software.refusal(source, "--codec", "copy", "--strict", to=to, status=3)


@pytest.mark.parametrize("codec", [H264, HEVC], ids=["h264", "hevc"])
def test_a_copy_with_no_keyframe_left_is_refused(software, footage, codec):
    source = with_pictures_overwritten(footage, codec, range(0, 100, 12))
    assert "no picture" in software.refusal(source, "--codec", "copy", status=3)


@pytest.mark.parametrize("start", [b"\0\0\0\1", b"\0\0\0\0\x7f\xff\xff\xff\2\1"],
                         ids=["no unit", "a length that overruns"])
def test_a_copy_refuses_hevc_that_it_cannot_give_start_codes(software, footage, start):
    source = with_pictures_overwritten(footage, HEVC, [30], start)
    assert "too damaged" in software.refusal(source, "--codec", "copy", to="ts", status=3)


@pytest.mark.parametrize("name, codec", [
    ("h264.mp4", H264), ("h264.flv", H264), ("hevc.mp4", (*HEVC, "-x265-params", X265_QUIET))])
@pytest.mark.parametrize("to", ["ts", "mkv"])
def test_a_copy_keeps_the_pictures_before_one_that_is_cut(software, footage, name, codec, to):
    whole = footage.clip(name, "-movflags", "faststart", codec=codec, frames=100)
    pictures = pictures_of(whole)
    cut = footage.write(f"cut {name}", whole.read_bytes()[:int(pictures[51]["pos"]) - 7])
    output = software(cut, "--codec", "copy", to=to)
    assert output.report["frames"] == len(pictures_of(output.path)) == 50
    assert output.warnings == {"INPUT_DAMAGED", "INPUT_CUT_SHORT"}


# These formats state no duration, and libavformat may say nothing when their end is missing.
ENDLESS = {"endless.ts": ("-c:a", "aac"), "endless.m2ts": ("-c:a", "ac3"),
           "endless.ogv": ("-c:v", "libvpx", "-c:a", "libvorbis"),
           "endless.ogg": ("-vn", "-c:a", "libvorbis"),
           "endless.y4m": ("-an", "-c:v", "wrapped_avframe")}


@pytest.mark.parametrize("name", ENDLESS)
@pytest.mark.parametrize("missing", [1, 100, 701])
def test_a_cut_within_a_packet_is_noticed_without_a_duration(software, footage, name, missing):
    data = footage.with_sound(name, *ENDLESS[name], seconds=4).read_bytes()
    cut = footage.write(f"less {missing} {name}", data[:-missing])
    assert "INPUT_CUT_SHORT" in software(cut).warnings
    assert "INPUT_CUT_SHORT" in software.refusal(cut, "--strict", status=3)
    assert software(cut, "--duration", 1, "--strict").warnings == set()


def test_a_cut_between_the_ogg_pages_of_one_packet_is_noticed(software, footage):
    # Pictures of noise are too large for one page.
    data = footage.clip("noise.ogv", "-g", 1, "-b:v", "50M", frames=6, size="512x288",
                        filters="noise=alls=100:allf=t", codec=("-c:v", "libvpx")).read_bytes()
    cut = footage.write("cut noise.ogv", data[:data.rindex(b"OggS\0\1")])
    assert "INPUT_CUT_SHORT" in software(cut).warnings


@pytest.mark.parametrize("name", ENDLESS)
@pytest.mark.parametrize("padding", [0, 12, 500])
def test_padding_at_the_end_is_not_taken_for_a_cut(software, footage, name, padding):
    data = footage.with_sound(name, *ENDLESS[name], seconds=4).read_bytes()
    padded = footage.write(f"plus {padding} {name}", data + bytes(padding))
    assert "INPUT_CUT_SHORT" not in software(padded).warnings


def test_a_transport_stream_may_begin_within_a_packet(software, footage):
    data = footage.with_sound("endless.ts", *ENDLESS["endless.ts"], seconds=4).read_bytes()
    assert software(footage.write("late.ts", data[100:]), "--strict").warnings == set()


def test_a_hole_in_mxf_is_noticed(software, footage):
    data = bytearray(footage.with_sound("in.mxf", "-c:a", "pcm_s16le", seconds=4,
                                        codec=MPEG2).read_bytes())
    data[len(data) // 2:len(data) * 6 // 10] = bytes(len(data) * 6 // 10 - len(data) // 2)
    assert "INPUT_DAMAGED" in software(footage.write("holed.mxf", data), to="m4a").warnings


def test_what_follows_an_early_end_is_noticed(software, footage):
    whole = footage.with_sound("in.mp4", "-movflags", "empty_moov+frag_keyframe", seconds=4)
    assert software(whole, "--strict").warnings == set()
    data = bytearray(whole.read_bytes())
    at = data.index(b"moof", len(data) // 2) - 4
    data[at:at + 64] = bytes(64)
    assert "INPUT_DAMAGED" in software(footage.write("bad fragment.mp4", data)).warnings
    flv = footage.with_sound("in.flv", seconds=4)
    assert "INPUT_DAMAGED" in software(footage.joined("twice.flv", flv, flv)).warnings


@pytest.mark.parametrize("name", ["late.asf", "late.nut"])
def test_an_end_that_is_stated_as_a_duration_is_no_loss(software, footage, name):
    source = footage.with_sound(name, "-output_ts_offset", 10)
    assert "INPUT_CUT_SHORT" not in software(source).warnings


@pytest.mark.parametrize("start", [1, 5000])
def test_a_silent_mkv_that_starts_late_is_whole(software, footage, start):
    assert not software(footage.clip("late.mkv", "-output_ts_offset", start)).warnings


@pytest.mark.parametrize("name, start", [("late.mp4", 1), ("late.flv", 3), ("late.mkv", 5000)])
def test_a_late_start_excuses_no_loss(software, footage, name, start):
    whole = footage.clip(name, "-bf", 0, "-movflags", "faststart", "-output_ts_offset", start,
                         frames=100)
    end = int(ffprobe(whole, "-show_packets")["packets"][75]["pos"])
    output = software(footage.write(f"cut {name}", whole.read_bytes()[:end]))
    assert "INPUT_CUT_SHORT" in output.warnings


@pytest.mark.parametrize("flags", ["0", "no_metadata"])
def test_an_flv_that_starts_late_has_its_own_length(software, footage, flags):
    source = footage.clip("late.flv", "-bf", 0, "-output_ts_offset", 3, "-flvflags", flags,
                          frames=100)
    assert software.daemon.cli.json("probe", source)["duration"] == pytest.approx(4, abs=0.1)


def test_a_wav_that_was_written_to_a_pipe_is_whole(software, footage):
    source = footage.write("piped.wav", ffmpeg(*beeps(1), "-f", "wav", "-").stdout)
    assert software(source, "--strict", to="m4a").warnings == set()


def test_a_leap_of_the_clock_hides_no_loss(software, footage):
    data = footage.with_sound("whole.ts", seconds=30, rate=5, frames=150).read_bytes()
    sixth = len(data) // 188 // 6 * 188
    signal_lost = footage.write("signal lost.ts", data[:sixth] + data[-sixth:])
    assert software(signal_lost).warnings == {"TIMESTAMPS_REPAIRED", "INPUT_DAMAGED"}
    data = footage.clip("leap.mkv", frames=100, filters="setpts='PTS+gte(N,12)*60/TB'").read_bytes()
    software.refusal(footage.write("leap and cut.mkv", data[:len(data) * 2 // 3]), "--strict",
                     status=3)


@pytest.mark.parametrize("offset", [10, 5000])
def test_the_seam_of_two_recordings_is_no_loss(software, footage, offset):
    parts = [footage.with_sound("part.ts", "-output_ts_offset", each) for each in (10, offset)]
    output = software(footage.joined(f"seam {offset}.ts", *parts), "--strict")
    assert output.warnings == {"TIMESTAMPS_REPAIRED"}


def test_sound_that_only_pauses_is_no_loss(software, footage):
    source = footage.with_sound("pause.ts", "-af", "aselect='not(between(t,1,2))'", seconds=4)
    assert software(source, "--strict").warnings == set()


@pytest.mark.parametrize("start", [2, 7.1, 9.3])
@pytest.mark.parametrize("name", ["in.mpg", "in.dvd"])
def test_a_seek_into_a_frame_of_sound_is_no_loss(software, media, name, start):
    source = media.clip(name, "-c:a", "mp2", "-ar", 44100, *MPEG2, seconds=12)
    assert software(source, "--start", start, "--strict").warnings == set()


def test_the_delay_of_b_frames_in_flv_is_no_loss(software, footage):
    assert "INPUT_CUT_SHORT" not in software(footage.clip("slow.flv", rate=2)).warnings


def test_one_track_that_is_cut_short_is_named(software, footage):
    movie = Movie(footage.with_sound("in.mp4", seconds=4))
    chunks = movie.tracks[1]["mdia/minf/stbl/stco"]
    for chunk in range(chunks.word(1) // 2, chunks.word(1)):
        chunks.set_word(2 + chunk, 1 << 30)
    output = software(footage.write("half silent.mp4", bytes(movie)))
    assert "INPUT_CUT_SHORT" in output.warnings


def test_frames_that_a_decoder_passes_over_are_counted(transcode, footage):
    source = footage.make("keyless.mkv", "-i", footage.clip("in.mp4", "-bf", 0, frames=48),
                          "-c", "copy", "-bsf:v", "noise=amount=eq(n\\,12)")
    assert "INPUT_DAMAGED" in transcode(source, nvdec=None).warnings


@pytest.mark.parametrize("to, flags", [("mp4", ()), ("%d.jpg", ("--fps", 0.1))])
def test_a_split_job_warns_and_is_strict(start_daemon, footage, tmp_path, to, flags):
    cli = start_daemon(gpus="l4,l4").cli
    whole = footage.clip("long.mp4", "-movflags", "faststart", frames=240, rate=2).read_bytes()
    source = footage.write("long and cut.mp4", whole[:-400])
    run = "run", source, tmp_path / f"out.{to}", *flags, *FASTEST
    cli(*run, "--strict", status=3)
    assert not list(tmp_path.iterdir())
    assert {"INPUT_CUT_SHORT", "INPUT_DAMAGED"} & set(cli.json(*run)["warnings"])


def test_a_live_stream_cannot_be_strict(software, footage):
    assert "cannot be strict" in software.refusal(footage.clip("in.ts"), "--live", "--strict")


def grow(path):
    with path.open("ab") as file:
        file.write(bytes(1000))


def overwrite_as_cp_does(path):
    """With the same size, and the modification time put back."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(100))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    shutil.copy2(path, path.with_suffix(".new"))
    path.with_suffix(".new").rename(path)


def start_held_job(start_daemon, media, folder, *flags, **options):
    """A `run` whose task hangs, and goes on in a new worker once that one is killed."""
    daemon = start_daemon("--hang-timeout", 600, gpus="t4", **options)
    source = folder / "in.mp4"
    shutil.copy(numbered_clip(media), source)
    daemon.machine.set_faults("hang call=nvEncEncodePicture times=1")
    client = daemon.cli.start("run", source, folder / "out.mp4", *FASTEST, *flags)
    wait_until(lambda: daemon.machine.events("fault"), "the task to hang")
    return client, source, lambda: os.kill(daemon.devices()["gpu:0"].worker_pid, 9)


@pytest.mark.parametrize("change, roots", [(grow, None), (overwrite_as_cp_does, None),
                                           (replace, None), (grow, [])])
def test_an_input_that_changes_fails_its_job(start_daemon, media, tmp_path, change, roots):
    (tmp_path / "out.mp4").write_text("earlier")
    client, source, release = start_held_job(start_daemon, media, tmp_path, "--json", roots=roots)
    change(source)
    release()
    assert client.wait(PATIENCE) == 3 and b"INPUT_CHANGED" in client.stdout.read()
    assert (tmp_path / "out.mp4").read_text() == "earlier"


@pytest.mark.parametrize("change", [lambda path: path.chmod(0o600), lambda path: path.unlink(),
                                    lambda path: path.rename(path.with_name("done.mp4"))])
def test_an_input_that_is_only_moved_does_not(start_daemon, media, tmp_path, change):
    client, source, release = start_held_job(start_daemon, media, tmp_path)
    change(source)
    release()
    assert client.wait(PATIENCE) == 0


def test_a_durable_job_begins_again_with_the_whole_input(start_daemon, media, tmp_path):
    daemon = start_daemon("--hang-timeout", 600, gpus="t4")
    source, whole = tmp_path / "in.mp4", numbered_clip(media, seconds=20)
    shutil.copy(numbered_clip(media, seconds=4), source)
    daemon.machine.set_faults("hang call=nvEncEncodePicture times=1")
    jobs = jobs_of(daemon)
    job_id = jobs.submit(source, tmp_path / "out.mp4")
    wait_until(lambda: daemon.machine.events("fault"), "the task to hang")
    source.write_bytes(whole.read_bytes())
    os.kill(daemon.devices()["gpu:0"].worker_pid, 9)
    job = jobs.end_of(job_id)
    assert state_of(job) == "SUCCEEDED" and job.result.frames == 40 and job.attempts == 2
