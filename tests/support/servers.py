"""Real servers, and plain tritonclient calls to them."""

import json
import queue
import re
import select
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import tritonclient.grpc
import tritonclient.http

from ernie_server.errors import UserError
from ernie_server.launch.addresses import Addresses
from ernie_server.launch.process import Process
from ernie_server.launch.scratch import Scratch
from ernie_server.launch.server import Server
from tests.support.calls import HttpCalls
from tests.support.commands import ERNIE_TRITON


class StockTriton:
    """Triton with no door, as those run it who bring their own. Its steps can be called."""

    def __init__(self, repository, only):
        self.addresses = at = Addresses.private()
        self.calls = HttpCalls(at.http_url)
        self._options = [f"--model-repository={Path(repository).resolve()}", *port_options(at)]
        self._options += [f"--{service}-address={at.host}" for service in at.ports]
        if only:
            self._options += ["--model-control-mode=explicit"]
            self._options += [f"--load-model={name}" for name in only]

    def __enter__(self):
        self._scratch = Scratch()
        self._process = process = Process(self._scratch, self._options)
        self.pid = process.pid
        wait_until(lambda: process.poll() is not None or self._is_ready(), 240)
        if process.poll() is None:
            return self
        self.__exit__()
        if "epoll_wait" in (cause := process.log.cause_of_exit()):  # about one start in 200
            return self.__enter__()
        raise UserError(f"Triton did not start: {cause}")

    def __exit__(self, *_):
        self._process.kill()
        self._scratch.close()

    def _is_ready(self):
        return self.calls.call("/v2/health/ready").status == 200


def private_server(repository, *only):
    return StockTriton(repository, only)


def door_server(repository, *only):
    """What `serve` runs, without its banner."""
    return Server(repository, Addresses.private(), only)


def port_options(addresses):
    return [f"--{service}-port={port}" for service, port in addresses.ports.items()]


@contextmanager
def serve_command(*options, env=None, program=ERNIE_TRITON):
    """Run `ernie-triton serve` in a process group of its own, as a terminal would."""
    addresses = Addresses.private()
    command = [*program, "serve", *port_options(addresses), *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, env=env, start_new_session=True, bufsize=0
    ) as process:
        try:
            process.addresses, process.banner = addresses, ""
            process.calls = HttpCalls(addresses.http_url)
            while "Ready" not in process.banner:
                assert select.select([process.stdout], [], [], 120)[0], "the server did not start"
                line = process.stdout.readline().decode()
                assert line, process.stderr.read().decode()
                process.banner += line
            yield process
        finally:
            process.terminate()
            process.wait(60)
            print(process.stderr.read().decode(errors="replace"))  # pytest shows it on a failure


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def triton_client(url):
    scheme, address = url.split("://")
    protocol = getattr(tritonclient, scheme)
    return protocol, protocol.InferenceServerClient(address)


def as_inputs(protocol, tensors):
    inputs = []
    for name, values in tensors.items():
        if isinstance(values, list):
            values = np.array([[v.encode() if isinstance(v, str) else v] for v in values], object)
        kind = tritonclient.utils.np_to_triton_dtype(values.dtype)
        inputs.append(protocol.InferInput(name, list(values.shape), kind))
        inputs[-1].set_data_from_numpy(values)
    return inputs


def infer(url, model, parameters=None, **tensors):
    protocol, client = triton_client(url)
    with client:
        return client.infer(model, as_inputs(protocol, tensors), parameters=parameters)


def documents(url, model, texts, **others):
    return [
        json.loads(each) for each in infer(url, model, INPUT=texts, **others).as_numpy("OUTPUT")
    ]


def served_logits(url, pipeline, sides, encoder=None):
    """Call a pipeline's first two steps by themselves, for one text or pair."""
    columns = dict(zip(("INPUT", "INPUT_PAIR"), ([side] for side in sides), strict=False))
    windows = infer(url, f"{pipeline}_tokenizer", **columns)
    tensors = {name: windows.as_numpy(name) for name in ("input_ids", "lengths")}
    result = infer(url, encoder or f"{pipeline}_model", **tensors)
    found = {name: result.as_numpy(name) for name in ("class_logits", "token_logits")}
    return tensors["input_ids"][0].tolist(), {k: v[0] for k, v in found.items() if v is not None}


def at_once(addresses, model, requests):
    """Send each list of texts as a request of its own, without waiting in between."""
    protocol, client = triton_client(addresses.grpc_url)
    arrived = queue.Queue()
    with client:
        for index, texts in enumerate(requests):
            inputs = as_inputs(protocol, {"INPUT": texts})
            client.async_infer(
                model, inputs, lambda result, error, i=index: arrived.put((i, error or result))
            )
        outcomes = dict(arrived.get(timeout=60) for _ in requests)
    return [outcomes[index] for index in range(len(requests))]


def batch_counts(addresses, model):
    with triton_client(addresses.grpc_url)[1] as client:
        (stats,) = client.get_inference_statistics(model).model_stats
    return np.array([stats.inference_count, stats.execution_count])


def shared_memory(processes):
    return {
        Path(m.path) for p in processes for m in p.memory_maps() if m.path.startswith("/dev/shm/")
    }


def worker(pid, stage):
    """The process of a step, such as `model`, or with `triton` the server's own."""
    mark = "--model-repository=" if stage == "triton" else f"_{stage}/"
    for each in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if mark in " ".join(each.cmdline()):
                return each
    return None


def private_folder(pid):
    (option,) = (each for each in worker(pid, "triton").cmdline() if "--model-repository=" in each)
    return Path(option.partition("=")[2]).parent


def metric(addresses, name, **labels):
    """The sum of the series that have these labels."""
    page = HttpCalls(addresses.metrics_url).call().body
    return sum(
        float(value)
        for own, value in re.findall(rf"^{name}({{.*}})? (\S+)$", page, re.MULTILINE)
        if all(f'{key}="{wanted}"' in own for key, wanted in labels.items())
    )


def logged(server, words):
    """Read the log of a `serve_command` up to the line with these words, and give that."""
    while words not in (line := server.stderr.readline().decode()):
        assert line, f"the server ended without saying {words!r}"
    return line


def with_constants(*assignments):
    """The command, with other values for constants of ernie_server, such as its time limits."""
    modules = {each.partition("=")[0].rpartition(".")[0] for each in assignments}
    lines = [f"import ernie_server.{module}" for module in modules]
    lines += [f"ernie_server.{each}" for each in assignments]
    return [sys.executable, "-c", "; ".join([*lines, "import ernie_cli.__main__"])]


@contextmanager
def paused(pid):
    """Stop a server's Triton, so that requests stay in the door however fast the machine is."""
    triton = worker(pid, "triton")
    triton.suspend()
    try:
        yield
    finally:
        triton.resume()


def held(addresses):
    return metric(addresses, "ernie_waiting_requests")


@contextmanager
def piling_up(server, count, seconds=0):
    """Triton is stopped until the door has had `count` more requests, and for `seconds` after.

    A mere burst builds a queue only on a machine where Triton is slower than the sender.
    """

    def arrived():
        # From one page, since each waits for the stopped Triton's part until it times out.
        return metric(server.addresses, "ernie_(?:requests_total|waiting_requests)")

    wait_until(lambda: not held(server.addresses))
    before = arrived()
    with paused(server.pid):
        yield
        wait_until(lambda: arrived() >= before + count)
        time.sleep(seconds)


def piled_up(server, model, requests, seconds=0):
    """`at_once`, with nothing answered until all have arrived."""
    with ThreadPoolExecutor(1) as pool, piling_up(server, len(requests), seconds):
        sending = pool.submit(at_once, server.addresses, model, requests)
    return sending.result()
