"""A real Ray cluster of two nodes, on the loopback interface."""

import ipaddress
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import cli, make_dataset, visible

pytest.importorskip("ray")

NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
for options in ({"include_dashboard": False}, {}):
    cluster.add_node(num_cpus=1, num_gpus=1, node_ip_address="127.0.0.1", object_store_memory=80 << 20, **options)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
METHOD = """
import os, pathlib, time
note = pathlib.Path(f"worker-{os.getpid()}")
note.write_text(os.environ.get("RAY_RAYLET_PID", "") + " " + os.environ.get("CUDA_VISIBLE_DEVICES", ""))

def enhance(image):
    for name, victim in (("kill-actor", os.getppid()), ("kill-worker", os.getpid())):
        try:
            os.unlink(name)
        except FileNotFoundError:
            continue
        os.kill(victim, 9)
        time.sleep(60)
    time.sleep(0.1)
    return image * 3
"""


@pytest.fixture
def address():
    private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NODES], env=os.environ | private, **pipes) as cluster:
        found = cluster.stdout.readline().strip()
        assert found.startswith("127.0.0.1:")
        yield found


def test_two_nodes_give_the_same_results_although_workers_are_killed(address, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    make_dataset("d", {name: {} for name in "abcd"})
    Path("mine.py").write_text(METHOD)
    words = "bench", "d", "--enhancer", "python:mine.py:enhance", "--segmenter", "none", "--metrics", "psnr,ssim"
    for name in ("kill-actor", "kill-worker"):
        Path(name).touch()
    result = cli(*words, "-o", "there", "--ray", address, timeout=300)
    assert result.returncode == 0 and "its worker was lost" in result.stderr and not list(Path().glob("kill-*"))
    workers = [note.read_text().split() for note in Path().glob("worker-*")]
    assert len(workers) <= 4 and len({node for node, _ in workers}) == 2 and {gpu for _, gpu in workers} == {"0"}

    assert cli(*words, "-o", "here").returncode == 0
    here, there = ([Path(name).read_bytes() for name in visible(f"{side}/enhanced")] for side in ("here", "there"))
    scores = [
        json.loads(Path(side, "results.json").read_text())["enhancement"][0]["overall"] for side in ("here", "there")
    ]
    assert len(here) == 24 and here == there and scores[0] == scores[1]


def test_a_local_cluster_runs_a_tree_and_listens_on_loopback_alone():
    make_dataset("d")
    script = "import olives; failed = olives.enhance('d/low', 'out', method='none', ray='local').failed\n"
    script += "print(len(failed), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        failures, family = job.stdout.readline(), [top := psutil.Process(job.pid), *top.children(recursive=True)]
        hosts = {c.laddr.ip for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"}
        job.communicate(b"\n")
    assert int(failures) == 0 and len(visible("out/a")) == 6
    assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
