"""Adds the API's modules to a build, and the protos that they come from to an sdist."""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
# An sdist has its own copy.
PROTOS = HERE / "proto" if (HERE / "proto").is_dir() else HERE / "../../proto"


class BuildWithApi(build_py):
    def run(self):
        super().run()
        folder = HERE / "src" if self.editable_mode else self.build_lib
        subprocess.run([sys.executable, HERE / "generate_api.py", PROTOS, folder], check=True)


class SdistWithProtos(sdist):
    def make_release_tree(self, base_dir, files):
        super().make_release_tree(base_dir, files)
        shutil.copytree(PROTOS / "transcode", Path(base_dir, "proto/transcode"), dirs_exist_ok=True)
        # setuptools would keep the link, which leads out of the sdist.
        Path(base_dir, "LICENSE").unlink(missing_ok=True)
        shutil.copyfile(HERE / "LICENSE", Path(base_dir, "LICENSE"))


setup(cmdclass={"build_py": BuildWithApi, "sdist": SdistWithProtos})
