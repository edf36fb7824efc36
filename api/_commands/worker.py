"""`funcgraph worker`."""

from __future__ import annotations

import argparse
import gc
import re

import funcgraph
from funcgraph._commands.cluster_flags import parse_jobs
from funcgraph.executor.remote.transport.credentials import Credentials
from funcgraph.executor.remote.transport.server_def import make_server_def, parse_server_def
from funcgraph.executor.remote.transport.tf_config import from_tf_config
from funcgraph.executor.remote.worker.process import WorkerProcess
from funcgraph.graph.errors import InvalidArgumentError
from funcgraph.graph.util.text import read_text
from funcgraph.protos.cluster_pb2 import ServerDef

SUMMARY = "serve one task of a cluster"


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run)
    add = parser.add_argument_group(
        "cluster", "With neither source, TF_CONFIG is read."
    ).add_argument
    add("--cluster", action="append", metavar="JOB=HOST:PORT,...", help="one job; may be repeated")
    add("--server-def", metavar="FILE", help="a ServerDef in text format")
    add("--job", help="this worker's job (default: the only one, or the one that the source names)")
    add("--task", type=int, help="its index in the job (default: 0, or as the source says)")
    add("--bind", metavar="HOST[:PORT]", help="listen here instead of on the task's address")

    add = parser.add_argument_group(
        "security",
        "Without a token or client certificates, only this user is served. "
        "Beyond loopback, one of them is required, and so is TLS.",
    ).add_argument
    add("--token-file", metavar="FILE", help="the cluster's token (default: $FUNCGRAPH_TOKEN)")
    add("--tls-cert", metavar="PEM", help="this worker's certificate")
    add("--tls-key", metavar="PEM", help="its private key")
    add("--tls-ca", metavar="PEM", help="who signs the certificates of other workers and clients")
    add("--require-client-cert", action="store_true", help="take only clients that the CA signed")
    add("--open-health", action="store_true", help="answer anyone's health checks")
    add("--insecure", action="store_true", help="do without such protection, even beyond loopback")
    add("--insecure-collectives", action="store_true", help="allow Gloo beyond loopback")

    add = parser.add_argument_group("running").add_argument
    add("--import", dest="imports", action="append", default=[], metavar="MODULE", help="load ops")
    add(
        "--memory-limit",
        type=_size,
        metavar="SIZE",
        help="for tensors, such as 8GiB (default 75%%)",
    )
    add(
        "--drain-timeout", type=float, default=20, metavar="SECONDS", help="on SIGTERM (default 20)"
    )
    add("--log-level", choices=("debug", "info", "warning", "error"), default="info")
    add("--supervised", action="store_true", help=argparse.SUPPRESS)


def _size(text: str) -> int:
    match = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:([KMGT])(I?))?B?\s*", text.upper())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512MiB or 8GB")
    base = 1024 if match[3] else 1000
    return int(float(match[1]) * base ** " KMGT".index(match[2] or " "))


def _server_def(arguments: argparse.Namespace) -> ServerDef:
    if arguments.cluster and arguments.server_def:
        raise InvalidArgumentError("Give --cluster or --server-def, not both.")
    if arguments.server_def:
        server_def = parse_server_def(read_text(arguments.server_def, "ServerDef file"))
    elif arguments.cluster:
        server_def = make_server_def(parse_jobs(arguments.cluster), "", 0)
    else:
        server_def = from_tf_config()
    jobs = [job.name for job in server_def.cluster.job]
    server_def.job_name = (
        arguments.job or server_def.job_name or (jobs[0] if len(jobs) == 1 else "")
    )
    if not server_def.job_name:
        raise InvalidArgumentError(f"Say with --job which of these this worker is in: {jobs}.")
    if arguments.task is not None:
        if not 0 <= arguments.task < 2**31:
            raise InvalidArgumentError(f"--task cannot be {arguments.task}.")
        server_def.task_index = arguments.task
    return server_def


def _run(arguments: argparse.Namespace) -> None:
    process = WorkerProcess(arguments.log_level, arguments.supervised)
    credentials = Credentials(
        token_file=arguments.token_file,
        tls_ca=arguments.tls_ca,
        tls_cert=arguments.tls_cert,
        tls_key=arguments.tls_key,
        require_client_cert=arguments.require_client_cert,
        insecure=arguments.insecure,
        insecure_collectives=arguments.insecure_collectives,
    )
    server = funcgraph.Server(
        _server_def(arguments),
        bind=arguments.bind,
        credentials=credentials,
        memory_limit=arguments.memory_limit,
        open_health=arguments.open_health,
    )
    process.load(arguments.imports)
    gc.freeze()  # Or each full collection, during which no request is served, walks every module.
    process.serve(server, arguments.drain_timeout)
