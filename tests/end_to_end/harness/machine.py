"""A machine with simulated GPUs. See docs/simulator.md."""

import json
import os
import subprocess

from harness import BUILD, PATIENCE


class Machine:
    """Programs that run with its `env` see these GPUs, and never a real one."""

    def __init__(self, folder, gpus="", env=None):
        assert (BUILD / "sim/libcuda.so.1").exists(), "the simulated driver is not built"
        self.log = folder / "sim.log"
        self.expects_violations = False
        self._checked = 0
        foreign = ("SIM_", "TRANSCODE_", "CUDA_", "AWS_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.env.update(LD_LIBRARY_PATH=str(BUILD / "sim"), SIM_GPUS=gpus, SIM_LOG=str(self.log))
        # With no AWS_* and no ~/.aws, a daemon has no credentials and no service to ask for any.
        self.env.update(HOME=str(folder))
        self.env.update({name: str(value) for name, value in (env or {}).items()})

    def events(self, name=None):
        """The log so far, or its events of one name."""
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        events = [json.loads(line) for line in text.split("\n")[:-1]]
        return [event for event in events if name in (None, event["event"])]

    def gpus_with(self, name):
        """The numbers of the GPUs on which an event has happened."""
        return {event["gpu"] for event in self.events(name)}

    def set_faults(self, *lines):
        """Replaces the injected faults; with no lines, ends them."""
        draft = self.log.with_name("faults.draft")
        draft.write_text("".join(line + "\n" for line in lines))
        draft.rename(f"{self.log}.faults")

    def status(self):
        """What live processes hold, for each GPU."""
        text = subprocess.check_output([BUILD / "sim/sim-status"], env=self.env, timeout=PATIENCE)
        return json.loads(text)["gpus"]

    def check(self):
        """Fails on any violation since the last check."""
        violations = self.events("violation")
        new, self._checked = violations[self._checked:], len(violations)
        assert self.expects_violations or not new, f"the driver was misused: {new[:5]}"
