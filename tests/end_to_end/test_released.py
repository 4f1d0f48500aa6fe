"""Programs and scripts that were written against the latest release still work."""

import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, PATIENCE, SOURCE, api
from harness.media import video

RELEASE = re.search(r"^The latest release is commit `(\w+)`",
                    (SOURCE / "docs/development.md").read_text(), re.M)[1]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The release's source."""
    folder = tmp_path_factory.mktemp("released")
    if subprocess.run(["git", "-C", SOURCE, "archive", "-o", folder / "source.tar", RELEASE],
                      capture_output=True, timeout=PATIENCE).returncode != 0:
        pytest.skip(f"this copy has no commit {RELEASE}")
    subprocess.run(["tar", "-xf", "source.tar"], cwd=folder, check=True, timeout=PATIENCE)
    return folder


@pytest.mark.parametrize("command, words", [("stream", "frames on"), ("submit", "SUCCEEDED")])
def test_its_python_client_works_with_its_own_protos(released, daemon, media, tmp_path, command,
                                                     words):
    api.generate_into(tmp_path, released)
    done = subprocess.run(
        [sys.executable, released / "client/examples/python_client.py", command, media.clip(),
         tmp_path / "out.mp4", "--height", "64"], capture_output=True, text=True, timeout=PATIENCE,
        env={**os.environ, "PYTHONPATH": str(tmp_path), "TRANSCODE_SERVER": daemon.address})
    assert done.returncode == 0 and words in done.stdout, done.stderr
    assert video(tmp_path / "out.mp4")["height"] == 64


@pytest.mark.parametrize("program, sources, commands", [
    ("transcoded", ["server/config.cc"], [[]]),
    ("transcode-cli", ["client/cli/command_line.cc", "client/cli/run_flags.cc"],
     [[], ["run"], ["submit"], ["jobs"], ["drain"], ["doctor"]])])
def test_its_flags_are_all_still_there(released, program, sources, commands):
    text = "".join((released / name).read_text() for name in sources)
    flags = set(re.findall(r'"(?:-\w,)?(--[a-z][a-z0-9-]+)[",]', text))
    helps = "".join(subprocess.check_output([BUILD / "bin" / program, *command, "--help"],
                                            text=True, timeout=PATIENCE) for command in commands)
    assert len(flags) > 30 and flags <= set(re.findall(r"--[a-z0-9-]+", helps))
