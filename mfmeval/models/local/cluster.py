"""Joins or starts a Ray cluster, and divides its machines among replicas."""

import logging
import math
import os
import re
import signal
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mfmeval.core.errors import InputError, StopRunError

_ADDRESS = re.compile(r"local|auto|(?P<host>[\w.-]{1,255}|\[[\da-fA-F:]{2,45}\]):(?P<port>\d{1,5})")
_CONNECT_SECONDS = 10
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

_users: list[str] = []
"""A process has one Ray connection. If we opened it, this lists the models that use it."""


@dataclass(frozen=True, slots=True)
class Placement:
    """The node that a replica runs on, and its share of that node."""

    node: str
    gpus: float
    threads: int

    def start(self, actor: type, *args: Any) -> Any:
        """GPUs are reserved, but cores are not: replicas may outnumber them."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        place = NodeAffinitySchedulingStrategy(self.node, soft=True)  # elsewhere, if it is gone
        options = {"num_cpus": 0, "num_gpus": self.gpus, "scheduling_strategy": place}
        return ray.remote(actor).options(**options).remote(*args)


def place_replicas(
    nodes: Mapping[str, Mapping[str, float]], workers: int, *, gpus: bool
) -> list[Placement]:
    """Spread replicas over the nodes by their GPUs, or by their cores where there are none."""
    resource = "GPU" if gpus and any(node.get("GPU") for node in nodes.values()) else "CPU"
    sizes = {name: node[resource] for name, node in nodes.items() if node.get(resource)}
    if not sizes:
        raise StopRunError("no node of the Ray cluster offers a CPU or a GPU.")
    taken = dict.fromkeys(sizes, 0)
    order = []
    for _ in range(workers):
        name = max(sizes, key=lambda name: sizes[name] / (taken[name] + 1))
        taken[name] += 1
        order.append(name)
    # Equal shares, so that a model which fits one replica fits all.
    share = _gpu_share(min(sizes[name] / taken[name] for name in order)) if resource == "GPU" else 0
    threads = {name: max(1, int(nodes[name].get("CPU", 1) // taken[name])) for name in order}
    return [Placement(name, share, threads[name]) for name in order]


def _gpu_share(gpus: float) -> float:
    """Ray gives whole GPUs, or a part of one."""
    return math.floor(gpus) if gpus >= 1 else math.floor(1000 / math.ceil(1 / gpus - 1e-9)) / 1000


def check_address(address: str) -> None:
    found = _ADDRESS.fullmatch(address)
    if not found or int(found["port"] or 0) > 65535:
        raise InputError(f"--ray {address[:100]} should be local, auto or the head's HOST:PORT.")


@contextmanager
def connection(address: str) -> Iterator[dict[str, Mapping[str, float]]]:
    """The resources of each node. A connection that the caller's program made is used as it is."""
    import ray

    ours = bool(_users) or not ray.is_initialized()
    if not ray.is_initialized():
        _connect(address)
    if ours:
        _users.append(address)
    try:
        nodes: Sequence[Mapping[str, Any]] = ray.nodes()
        yield {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}
    finally:
        if ours:
            _users.pop()
            if not _users:
                ray.shutdown()


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes started inside listen on loopback alone, and make no request to any other host.

    Ray has no setting for the second: with the dashboard and usage statistics both off, it still
    starts the dashboard's process, which asks the clouds' metadata addresses where it runs.
    """
    from unittest.mock import patch

    with (
        patch.dict(os.environ, _LOOPBACK),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _connect(address: str) -> None:
    import ray

    # Workers' prints would land in standard output, among the results.
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address == "local":
            with loopback_only():
                ray.init("local", include_dashboard=False, **quiet)
            return
        if (head := _ADDRESS.fullmatch(address)) and head["host"]:  # Ray would try for minutes
            place = head["host"].strip("[]"), int(head["port"])
            socket.create_connection(place, _CONNECT_SECONDS).close()
        ray.init(address, **quiet)
    except Exception as error:
        raise StopRunError(
            f"cannot use Ray at {address}: {str(error).rstrip('.')}. "
            "Check `ray status`, and run this command on one of the cluster's machines."
        ) from error
    finally:
        # Ray's own handler would exit in the middle of whatever is being done.
        if callable(on_sigterm) and signal.getsignal(signal.SIGTERM) is not on_sigterm:
            signal.signal(signal.SIGTERM, on_sigterm)
