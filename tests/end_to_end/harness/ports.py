"""Ports on loopback for a program that will listen later, or again."""

import itertools
import os
import random
import socket

# Linux gives any outgoing connection a port from 32768 up, so one of those may not stay free.
FIRST, END = 10000, 32000


def _own_ports():
    """Round and round those that no other worker of this pytest run uses."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(FIRST + worker, END, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))
    # Two runs on one machine must not walk in step.
    random.SystemRandom().shuffle(ports)
    return itertools.cycle(ports)


_OWN_PORTS = _own_ports()


def free_port():
    """One that neither TCP nor UDP uses."""
    for port in itertools.islice(_OWN_PORTS, END - FIRST):
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                tcp.bind(("127.0.0.1", port))
                udp.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise OSError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
