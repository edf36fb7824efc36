"""A network namespace with loopback and nothing else, for TensorFlow's servers.

They listen on every interface, whatever they are told.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--map-root-user", "--net"]


def is_isolated():
    outside = os.environ.get("FUNCGRAPH_BENCH_PARENT_NET")
    return outside is not None and outside != os.readlink("/proc/self/ns/net")


def can_isolate():
    return bool(shutil.which("unshare")) and not subprocess.run([*UNSHARE, "true"]).returncode


def rerun_isolated(script):
    environment = {**os.environ, "FUNCGRAPH_BENCH_PARENT_NET": os.readlink("/proc/self/ns/net")}
    return subprocess.run([*UNSHARE, sys.executable, script], env=environment).returncode


def bring_up_loopback():
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH14x", b"lo", up))
