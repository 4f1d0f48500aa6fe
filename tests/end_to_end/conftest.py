"""Fixtures of the end-to-end tests. docs/development.md describes them."""

import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness.browser import chromium  # noqa: E402
from harness.cli import Cli  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.live import Peers  # noqa: E402
from harness.machine import Machine  # noqa: E402
from harness.media import Media  # noqa: E402
from harness.scripted_server import ScriptedServer  # noqa: E402
from harness.web import ScriptedWeb  # noqa: E402


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    return Media(tmp_path_factory.mktemp("media"))


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def web(cleanup):
    return cleanup.enter_context(contextlib.closing(ScriptedWeb()))


@pytest.fixture
def peers(cleanup):
    return cleanup.enter_context(contextlib.closing(Peers()))


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def _new_machine(stack, folders, gpus="", env=None):
    machine = Machine(folders.mktemp("machine"), gpus, env)
    stack.callback(machine.check)
    return machine


def _start_daemon(stack, folders, *flags, gpus="", env=None, machine=None, roots=None, wait=True,
                  self_test=False, **options):
    machine = machine or _new_machine(stack, folders, gpus, env)
    flags += () if self_test else ("--no-self-test",)
    for root in [folders.getbasetemp()] if roots is None else roots:
        flags += ("--media-root", root)
    daemon = Daemon(folders.mktemp("daemon"), machine, flags, **options)
    stack.callback(daemon.close)
    if wait:
        daemon.wait_until_ready()
    return daemon


@pytest.fixture
def new_machine(cleanup, tmp_path_factory):
    """new_machine(gpus="l4,t4", env={...}). A violation on it fails the test."""
    return lambda *args, **kwargs: _new_machine(cleanup, tmp_path_factory, *args, **kwargs)


@pytest.fixture
def start_daemon(cleanup, tmp_path_factory):
    """start_daemon(*flags, gpus="", env=None, machine=None, roots=None, wait=True,
    self_test=False, program=DAEMON).

    Unless `roots` says otherwise, `tmp_path` and the files of `media` are under a media root.
    The self-test is off, since it would take faults and sessions that are meant for the jobs.
    """
    return lambda *args, **kwargs: _start_daemon(cleanup, tmp_path_factory, *args, **kwargs)


@pytest.fixture(scope="session")
def _shared_daemons():
    with contextlib.ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def shared_daemon(_shared_daemons, cleanup, tmp_path_factory):
    """shared_daemon(gpus=""): one daemon for all tests that neither harm it nor count on it."""
    stack, daemons = _shared_daemons

    def get(gpus=""):
        if gpus not in daemons:
            daemons[gpus] = _start_daemon(stack, tmp_path_factory, "--http", "127.0.0.1:0",
                                          gpus=gpus, self_test=True)
        cleanup.callback(daemons[gpus].machine.check)
        cleanup.callback(daemons[gpus].cli.close)
        return daemons[gpus]
    return get


@pytest.fixture
def daemon(shared_daemon):
    """The shared daemon that has no GPU."""
    return shared_daemon()


@pytest.fixture
def slow_daemon(start_daemon):
    """Its gpu:0 is slow enough for a job to be caught while it runs."""
    return start_daemon(gpus="t4", env={"SIM_SPEED": 0.0005})


@pytest.fixture
def private_cli(cleanup, new_machine, tmp_path_factory):
    """private_cli(gpus=""): a client that starts its own daemon. It has `machine` and `tmpdir`."""
    def make(gpus="", env=None):
        machine, tmpdir = new_machine(gpus, env), tmp_path_factory.mktemp("tmpdir")
        cli = Cli("private", {**machine.env, "TMPDIR": str(tmpdir)})
        cli.machine, cli.tmpdir = machine, tmpdir
        cleanup.callback(cli.close)
        return cli
    return make


@pytest.fixture
def server():
    """A ScriptedServer, which echoes until it is given another script."""
    with contextlib.closing(ScriptedServer()) as scripted:
        yield scripted
