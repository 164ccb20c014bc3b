"""A real Ray cluster of two nodes on loopback. `python -m` runs it until its input closes."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mfmeval.models.local.cluster import loopback_only


@contextmanager
def two_nodes():
    """Gives the head's address, and a function that kills the other node.

    Each node has one core and declares two GPUs.
    """
    command = [sys.executable, "-m", "tests.support.ray_cluster"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:"), address
        yield address, lambda: print("kill", file=cluster.stdin, flush=True)


def _serve():
    from ray.cluster_utils import Cluster

    os.environ["RAY_prestart_worker_first_driver"] = "0"  # noqa: SIM112 (Ray's spelling)
    node = {"num_gpus": 2, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
    with loopback_only():
        cluster = Cluster()
        try:
            cluster.add_node(**node, include_dashboard=False, no_monitor=True)
            other = cluster.add_node(**node)
            print(cluster.address, flush=True)
            for _ in sys.stdin:
                cluster.remove_node(other, allow_graceful=False)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    _serve()
