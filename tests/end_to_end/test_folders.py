"""submit FOLDER FOLDER, with someone's only copies."""

import json
import os
import shutil
import signal

import pytest

from harness import PATIENCE, wait_until
from harness.jobs import FASTEST, jobs_of, short_clip, wait_until_only
from harness.numbered import numbers


def contents(folder):
    """All but the hidden files."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*")
            if path.is_file() and "/." not in f"/{path.relative_to(folder)}"}


def states(summary):
    return {file["input"]: file["state"] for file in summary["files"]}


class Library:
    def __init__(self, daemon, media, folder):
        self.daemon, self.media = daemon, media
        self.source, self.out = folder / "in", folder / "out"
        self.source.mkdir()

    def add(self, name, content=8):
        """So many frames, or that text."""
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str)
                         else short_clip(self.media, content).read_bytes())
        return path

    def run(self, *flags, wait=True, status=0):
        """Returns the summary, having checked that no source was touched."""
        before = contents(self.source)
        summary = self.daemon.cli.json("submit", self.source, self.out, *FASTEST, *flags,
                                       *["--wait"] * wait, status=status)
        assert before.items() <= contents(self.source).items()
        return summary

    def run_plainly(self, *flags):
        """As a script for the first release does."""
        summary = self.daemon.cli.json("submit", self.source, self.out, *FASTEST, *flags)
        for job in summary["jobs"]:
            jobs_of(self.daemon).end_of(job["id"])
        return summary["queued"], summary["done"], summary["ignored"]

    def frame_counts(self):
        return {name: len(numbers(self.out / name)) for name in contents(self.out)}


@pytest.fixture
def library(daemon, media, tmp_path):
    return Library(daemon, media, tmp_path)


def test_wait_sums_up_and_names_each_failure(library):
    videos = [library.add(name) for name in ("A.MP4", "été à/b c.mov", "x.avi", "x.mkv")]
    sidecars = ["A.de.srt", "été à/b c.nfo", "art/poster.JPG", "x.chapters.txt"]
    for name in *sidecars, "bad.mp4", "notes.doc", ".hidden.mov":
        library.add(name, name)
    summary = library.run("--keep-metadata", status=1)
    made = ["A.mp4", "été à/b c.mp4", "x.avi.mp4", "x.mkv.mp4"]
    out = contents(library.out)
    assert sorted(out) == sorted(made + sidecars)
    assert all(out[name] == name.encode() for name in sidecars)
    for copy, original in [*zip(made, videos), (sidecars[0], library.source / sidecars[0])]:
        assert (library.out / copy).stat().st_mtime_ns == original.stat().st_mtime_ns
    assert [(one["input"], one["reason"]) for one in summary["failures"]] == [
        ("bad.mp4", "BAD_INPUT")]
    assert summary["saved_bytes"] == (sum(video.stat().st_size for video in videos)
                                      - sum(len(out[name]) for name in made))
    assert (summary["converted"], summary["ignored_files"]) == (4, ["notes.doc"])
    assert summary["hidden_files"] == [".hidden.mov"]

    text = library.daemon.cli("submit", library.source, library.out, *FASTEST, "--keep-metadata",
                              "--wait", status=1).stderr.decode()
    assert "1 queued, 0 under way, 4 done already" in text and " became " in text
    assert text.splitlines()[-2].startswith("failed: bad.mp4: ")


def test_other_settings_redo_a_file_only_when_forced(library):
    library.add("a.mov")
    library.run()
    first = contents(library.out)
    assert states(library.run("--priority", 5)) == {"a.mov": "done"}
    summary = library.run("--height", 32)
    assert (summary["changed"], summary["queued"], contents(library.out)) == (1, 0, first)
    assert "--force" in summary["files"][0]["note"]
    assert states(library.run("--height", 32, "--force")) == {"a.mov": "converted"}
    assert contents(library.out) != first
    assert states(library.run("--height", 32)) == {"a.mov": "done"}
    assert states(library.run()) == {"a.mov": "changed"}
    assert states(library.run("--force")) == {"a.mov": "converted"}
    assert contents(library.out) == first


def test_force_replaces_a_job_that_is_under_way(start_daemon, media, tmp_path):
    library = Library(start_daemon("--max-running-jobs", 0), media, tmp_path)
    library.add("a.mov")
    [first] = library.run(wait=False)["jobs"]
    other = library.run("--height", 32, "--keep-metadata", wait=False)
    assert [job["id"] for job in other["jobs"]] == [first["id"]] and "--force" in other["notes"][0]
    [second] = library.run("--height", 32, "--force", wait=False)["jobs"]
    assert [library.daemon.cli.json("jobs", job["id"])["state"] for job in (first, second)] == [
        "CANCELLED", "QUEUED"]


@pytest.mark.parametrize("flags", [("--skip-codec", "h264"),
                                   ("--only-if-smaller", "--quality", 1, "--height", 512)])
def test_a_skipped_video_is_copied_and_not_tried_again(library, flags):
    library.add("a.mov")
    library.add("b.mp4")
    first = library.run(*flags, wait=False)
    assert "next run" in str(first["notes"])
    for job in first["jobs"]:
        jobs_of(library.daemon).end_of(job["id"])
    for forget in True, False:
        summary = library.run(*flags)
        assert (summary["skipped"], summary["queued"], summary["saved_bytes"]) == (2, 0, 0)
        assert contents(library.out) == contents(library.source)
        for job in first["jobs"] if forget else ():
            library.daemon.cli("delete", job["id"])
    assert library.run("--force")["converted"] == 2


def test_an_output_outlives_its_job_and_a_move_of_both_folders(library, tmp_path):
    library.add("a.mov")
    [job] = library.run("--keep-metadata", wait=False)["jobs"]
    jobs_of(library.daemon).end_of(job["id"])
    library.daemon.cli("delete", job["id"])
    with open(library.out / ".transcoded-folder", "a") as record:
        record.write("\noutput\ta.mp4\tcut sho")
    library.source = library.source.rename(tmp_path / "in2")
    library.out = library.out.rename(tmp_path / "out2")
    [file] = library.run("--keep-metadata")["files"]
    assert file["state"] == "done" and "warnings are not known" in file["note"]
    assert states(library.run()) == {"a.mov": "changed"}
    library.add("a.mov", 4)
    library.run()
    assert library.frame_counts() == {"a.mp4": 4}
    os.truncate(library.out / "a.mp4", 100)
    text = library.daemon.cli("submit", library.source, library.out, *FASTEST, "--wait").stderr
    assert b"unchecked: a.mov: its output has been changed" in text


@pytest.mark.parametrize("out", ["out", "in/out"])
def test_a_run_without_library_flags_does_as_the_first_release_did(library, tmp_path, out):
    library.out = tmp_path / out
    library.add("a.mov", 4)
    library.add("a.srt", "cues")
    library.out.mkdir()
    for name in "a.mp4", "b.mp4":
        shutil.copy(short_clip(library.media, 6), library.out / name)
    os.utime(library.out / "a.mp4", (1, 1))
    os.utime(library.out / "b.mp4", (2**32, 2**32))
    library.add("b.mov")
    assert library.run_plainly() == (1, 1, 1)
    assert library.run_plainly("--height", 32) == (0, 2, 1)
    assert library.frame_counts() == {"a.mp4": 4, "b.mp4": 6}
    text = library.daemon.cli("submit", library.source, library.out, "--height", 32).stderr
    assert b"changed: a.mov" in text and b"no record of their settings; --force" in text
    wait_until_only(library.out, ["a.mp4", "b.mp4"])
    (library.source / "a.mov").unlink()
    library.add("a.mkv")
    assert library.run_plainly() == (1, 1, 1)
    assert library.frame_counts() == {"a.mp4": 8, "b.mp4": 6}


def test_a_library_run_takes_over_from_one_that_kept_no_record(library):
    library.add("a.mov")
    library.add("b.mov", 4)
    library.run_plainly()
    library.add("b.mov", 6)
    summary = library.run()
    assert states(summary) == {"a.mov": "done", "b.mov": "converted"}
    assert summary["output_bytes"] == sum(map(len, contents(library.out).values()))
    assert library.frame_counts() == {"a.mp4": 8, "b.mp4": 6}


def test_what_another_source_became_is_kept(library):
    gone = library.add("a.avi", 4)
    library.run()
    library.add("a.mov", 6)
    assert states(library.run()) == {"a.avi": "done", "a.mov": "converted"}
    gone.unlink()
    (library.source / "a.mov").unlink()
    library.add("a.mkv", 8)
    library.run_plainly()
    library.run("--force")
    assert library.frame_counts() == {"a.mp4": 4, "a.mov.mp4": 6, "a.mkv.mp4": 8}


def test_a_name_that_a_camera_uses_again_loses_nothing(library):
    video = library.add("IMG_1.MOV", 4)
    library.add("IMG_1.JPG", "first photo")
    library.run()
    first = contents(library.out)
    os.utime(video, (1, 1))
    assert library.run()["notes"] == []
    library.add("IMG_1.MOV", 6)
    library.add("IMG_1.JPG", "other photo")
    assert ".transcoded-replaced" in library.run()["notes"][0]
    assert contents(library.out / ".transcoded-replaced/1") == first
    assert len(numbers(library.out / "IMG_1.mp4")) == 6


def test_names_that_differ_in_case_stay_apart_where_case_is_ignored(library):
    library.add("É.avi", 4)
    library.run()
    # On such a disk, the record can be found by this name too.
    (library.out / ".TRANSCODED-FOLDER").symlink_to(".transcoded-folder")
    library.add("é.mov", 6)
    library.run()
    assert library.frame_counts() == {"É.mp4": 4, "é.mov.mp4": 6}


def test_wait_tells_of_files_that_change_or_come_meanwhile(start_daemon, media, tmp_path):
    library = Library(start_daemon(), media, tmp_path)
    library.add("a.mov")
    sidecar = library.add("a.srt", "half")
    library.daemon.cli("pause")
    waiting = library.daemon.cli.start("submit", library.source, library.out, "--wait", "--json")
    wait_until((library.out / "a.srt").exists, "the copy")
    sidecar.write_text("half and whole")
    library.add("late.mov")
    library.daemon.cli("resume")
    summary = json.loads(waiting.communicate(timeout=PATIENCE)[0])
    assert (waiting.returncode, summary["ignored_files"]) == (1, ["late.mov"])
    assert states(summary) == {"a.mov": "converted", "a.srt": "failed"}


def test_a_file_that_no_run_made_is_replaced_only_when_forced(library):
    library.out.mkdir()
    for name in "a.mp4", "a.srt":
        (library.out / name).write_text("mine")
        os.utime(library.out / name, (1, 1))
    library.add("a.mov")
    library.add("a.srt", "cues")
    assert states(library.run(status=1)) == {"a.mov": "failed", "a.srt": "failed"}
    assert set(contents(library.out).values()) == {b"mine"}
    library.run("--force")
    library.add("a.srt", "better cues")
    library.run()
    assert (library.out / "a.srt").read_text() == "better cues"
    (library.out / "a.srt").write_text("edited")
    library.run("--force")
    assert (library.out / "a.srt").read_text() == "edited"


@pytest.mark.parametrize("layout", ["out in in", "in in out", "linked file", "linked folder"])
def test_no_source_is_replaced_even_when_forced(library, tmp_path, layout):
    name = {"in in out": "in/a.mov", "linked folder": "sub/a.mov"}.get(layout, "a.mov")
    library.add(name, 4)
    library.add("good.mov", 4)
    victim = library.add({"out in in": "sub/a.mp4", "in in out": "a.mp4"}.get(layout, "z/a.mp4"))
    os.utime(victim, (1, 1))
    library.out = {"out in in": victim.parent, "in in out": tmp_path}.get(layout, library.out)
    library.out.mkdir(exist_ok=True)
    if layout == "linked file":
        (library.out / "a.mp4").symlink_to(victim)
    if layout == "linked folder":
        (library.out / "sub").symlink_to(victim.parent)
    summary = library.run("--force", status=1)
    assert [failure["input"] for failure in summary["failures"]] == [name]
    assert states(summary)["good.mov"] == "converted"


def test_watch_takes_a_file_once_it_is_whole(library, media):
    whole = short_clip(media).read_bytes()
    watching = library.daemon.cli.start("submit", library.source, library.out, *FASTEST, "--watch",
                                        "--json")
    library.add("first.mov", 4)
    library.add("first.srt", "cues")
    with open(library.source / "slow.mov", "wb", buffering=0) as slow:
        def grow():
            if slow.tell() < len(whole) - 1:
                slow.write(whole[slow.tell():][:1])
            return (library.out / "first.mp4").exists()
        wait_until(grow, "the first file")
        slow.write(whole[slow.tell():])
    wait_until(lambda: {"slow.mp4", "first.srt"} <= set(os.listdir(library.out)), "the others")
    watching.send_signal(signal.SIGINT)
    summary = json.loads(watching.communicate(timeout=PATIENCE)[0])
    assert (watching.returncode, summary["queued"], summary["failures"]) == (0, 2, [])
    assert numbers(library.out / "slow.mp4") == list(range(8))


def test_a_dry_run_writes_nothing_and_one_file_takes_no_folder_flags(library, tmp_path):
    video = library.add("a.mov")
    library.add("a.srt", "cues")
    assert library.run("--dry-run", "--force", wait=False)["queued"] == 1
    assert not library.out.exists()
    library.run("--dry-run", status=2)
    library.daemon.cli("submit", video, tmp_path / "a.mp4", "--force", status=2)
    shutil.rmtree(library.source)
    library.daemon.cli("submit", library.source, library.out, "--watch", status=2)
