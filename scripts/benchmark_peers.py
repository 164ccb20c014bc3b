"""Runs mfmeval beside Inspect AI and lmms-eval, on the same cases and the same loopback server.

Each peer needs an environment of its own; docs/performance.md says how to make them.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from scripts.measuring import MFMEVAL, calls_to, measure, served

PEERS = Path(__file__).resolve().parent / "peers"
IN_FLIGHT = 64
FRAMES = 8
WORKLOADS = {  # media, cases, latency
    "images": ("images", 2000, 0.2),
    "video": ("clips", 100, 0.2),
    "slow": ("images", 2000, 2.0),
}
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "WANDB_MODE": "disabled"}


def mfmeval(_, cases, out):
    settings = ["--concurrency", IN_FLIGHT, "--frames", FRAMES, "--out", out]
    return [*MFMEVAL, "run", cases, "-m", "openai:test", *settings], {}


def bare_sdk(_, cases, out):
    return [sys.executable, PEERS / "sdk_loop.py", cases, IN_FLIGHT], {}


def inspect(environment, cases, out):
    command = [environment / "bin/inspect", "eval", "inspect_task.py", "-T", f"cases={cases}"]
    command += ["--model", "openai/test", "-M", "responses_api=false"]
    command += ["--max-connections", IN_FLIGHT, "--log-dir", out]
    return [*command, "--no-log-images", "--no-log-realtime", "--display", "none"], {}


def lmms(environment, cases, out):
    command = [environment / "bin/python", "-m", "lmms_eval", "--model", "openai", "--model_args"]
    command += [f"model=test,num_concurrent={IN_FLIGHT},max_frames_num={FRAMES}"]
    command += ["--tasks", "peer", "--include_path", PEERS, "--output_path", out, "--log_samples"]
    return command, {"LMMS_IMAGE_ENCODE_FORMAT": "JPEG", "HF_HOME": str(out / "cache")}


def race(name, tools, data):
    kind, count, latency = WORKLOADS[name]
    folder = data / kind
    if not folder.exists():
        measure([sys.executable, PEERS / "workloads.py", kind, folder, count])
    for tool, environment in (({bare_sdk: None} if kind == "images" else {}) | tools).items():
        with served(latency) as url, tempfile.TemporaryDirectory() as out:
            command, env = tool(environment, folder / "cases.jsonl", Path(out))
            env |= {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": "unused"}
            found = measure(command, cwd=PEERS if tool is inspect else folder, env=env | OFFLINE)
            if (calls := calls_to(url)) != count:
                sys.exit(f"{tool.__name__} made {calls} calls for {count} cases:\n{found.output}")
        used = count * latency / IN_FLIGHT / found.wall
        print(f"| {name} | {tool.__name__} | {found} | {used:.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inspect", type=Path, help="the virtual environment of Inspect AI")
    parser.add_argument("--lmms", type=Path, help="the virtual environment of lmms-eval")
    parser.add_argument("--keep", type=Path, help="write the media here, or use those it holds")
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    given = parser.parse_args()
    peers = {inspect: given.inspect, lmms: given.lmms}
    tools = {mfmeval: None} | {tool: path.resolve() for tool, path in peers.items() if path}
    print("| Workload | Tool | Wall s | CPU s | Peak MiB | Of the server's capacity |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only or WORKLOADS:
            race(name, tools, (given.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
