"""What `serve` does about dead, hung and busy workers, and about being told to stop."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from tritonclient.utils import InferenceServerException

from ernie_cli.arguments import DEMO_REPOSITORY
from ernie_client import Client, OverloadedError
from tests.support.calls import HttpCalls
from tests.support.commands import ERNIE_TRITON, build_pipeline, run
from tests.support.servers import (
    at_once,
    batch_counts,
    documents,
    door_server,
    held,
    is_gone,
    logged,
    metric,
    paused,
    piled_up,
    piling_up,
    private_server,
    serve_command,
    wait_until,
    with_constants,
    worker,
)
from tests.support.texts import FOOD, SONG, close_to, sentences

LONG = FOOD * 1150


def answers(addresses):
    return HttpCalls(addresses.http_url).ask("ernie_slu", {}, 1).status == 200


@pytest.mark.parametrize(
    ("victim", "fault"),
    [("model", signal.SIGKILL), ("postprocess", signal.SIGSTOP), ("triton", signal.SIGKILL)],
    ids=["killed worker", "stopped worker", "killed server"],
)
@pytest.mark.slow
def test_service_comes_back(slu_repository, victim, fault):
    with serve_command(slu_repository) as server:
        old = [triton := worker(server.pid, "triton"), *triton.children()]
        worker(server.pid, victim).send_signal(fault)
        # Callers keep asking, as they would: that must not look like progress.
        wait_until(lambda: answers(server.addresses), seconds=30)
        assert all(map(is_gone, old))
        logged(server, "restarting")
        assert metric(server.addresses, "ernie_restarts_total") == 1
        assert run("probe", "--url", server.addresses.http_url).stdout == "ernie_slu: answers\n"


@pytest.mark.slow
def test_serve_fails_when_it_cannot_recover(slu_repository):
    with serve_command(slu_repository) as server:
        (slu_repository / "ernie_slu_model/1/model.onnx").write_bytes(b"damaged")
        worker(server.pid, "model").kill()
        assert server.wait(60) == 1
        assert "model.onnx was written over" in server.stderr.read().decode()


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_probe_sees_what_tritons_health_does_not(slu_repository, protocol):
    with private_server(slu_repository) as server:
        url = getattr(server.addresses, f"{protocol}_url")
        run("probe", "--url", url)
        worker(server.pid, "model").kill()
        assert server.calls.call("/v2/health/ready").status == 200
        assert "ernie_slu" in run("probe", "--url", url, status=1).stderr
    run("probe", "--url", url, status=1)


@pytest.mark.slow
def test_a_long_call_is_busy_and_not_dead(tmp_path):
    """One call outlasts the stall limit, so only the encoder's own runs show its progress."""
    limits = {"max_characters": 400_000, "max_windows": 4500}
    build_pipeline(DEMO_REPOSITORY / "ernie_tokencls", tmp_path, **limits)
    program = with_constants(
        "launch.health.STALL_SECONDS=2.0",
        "launch.triton._CHECK_SECONDS=0.1",
        "door.admission._LEAST_TURN_SECONDS=1e4",
    )
    with serve_command(tmp_path, "--num-threads=1", program=program) as server:
        assert documents(server.addresses.grpc_url, "model", [LONG * 12])[0]
        assert metric(server.addresses, "ernie_restarts_total") == 0


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_sigterm_answers_what_was_accepted(slu_repository, protocol):
    with serve_command(slu_repository) as server, ThreadPoolExecutor(4) as pool:
        addresses = server.addresses
        url = getattr(addresses, f"{protocol}_url")
        with socket.create_connection((addresses.host, addresses.http_port)) as idle:
            idle.sendall(b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\n\r\n")
            with paused(server.pid):
                texts = [SONG, SONG, FOOD * 40, FOOD * 50]
                jobs = [pool.submit(documents, url, "ernie_slu", [text]) for text in texts]
                wait_until(lambda: held(addresses) == 4)
                server.terminate()
                wait_until(lambda: server.calls.call("/v2/health/ready").status == 503)
                assert server.calls.ask("ernie_slu", {}, 5).status == 503
            assert all(job.result()[0]["intent"] for job in jobs)
            assert server.wait(15) == 0


def test_sigterm_ends_a_server_whose_traffic_never_does(slu_repository):
    def keep_asking(url):
        answered = 0
        while True:
            try:
                answered += len(documents(url, "ernie_slu", [SONG] * 8))
            except InferenceServerException as error:
                return answered, error.status()

    with serve_command(slu_repository) as server, ThreadPoolExecutor(8) as pool:
        jobs = [pool.submit(keep_asking, server.addresses.grpc_url) for _ in range(8)]
        wait_until(lambda: batch_counts(server.addresses, "ernie_slu_model")[0] > 500)
        server.terminate()
        assert {job.result()[1] for job in jobs} == {"StatusCode.UNAVAILABLE"}
        assert server.wait(15) == 0


@pytest.fixture(scope="module")
def short_queue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short_queue")
    build_pipeline(DEMO_REPOSITORY / "ernie_slu", folder, "ernie_slu", max_queue=4)
    with door_server(folder) as server:
        yield server


def test_the_excess_is_refused_and_the_rest_get_their_own_answers(short_queue, demo):
    texts = [text * 4 for text in sentences("ernie_slu", 60)]
    outcomes = piled_up(short_queue, "ernie_slu", [[text] for text in texts])
    refused = [each for each in outcomes if isinstance(each, Exception)]
    assert {each.status() for each in refused} == {"StatusCode.UNAVAILABLE"} and len(refused) < 60
    for text, outcome in zip(texts, outcomes, strict=True):
        if outcome not in refused:
            assert [json.loads(outcome.as_numpy("OUTPUT")[0])] == close_to(
                documents(demo.grpc_url, "ernie_slu", [text])
            )


@pytest.mark.parametrize("protocol", ["http", "grpc"])
@pytest.mark.slow
def test_the_sdk_names_a_refusal_and_retries_it(short_queue, protocol):
    url, texts = getattr(short_queue.addresses, f"{protocol}_url"), [LONG[:6000]] * 16
    with Client(url, retries=0) as hasty, Client(url) as patient, ThreadPoolExecutor(16) as pool:
        assert hasty.understand(SONG) == patient.understand(SONG)  # both now know the pipeline
        with piling_up(short_queue, len(texts)):
            jobs = [pool.submit(hasty.understand, text) for text in texts]
        assert {type(job.exception()) for job in jobs} == {type(None), OverloadedError}
        with piling_up(short_queue, len(texts)):
            found = pool.map(patient.understand, texts)
        assert len({each.intent for each in found}) == 1


def test_a_stock_tritons_queues_are_bounded(tmp_path):
    build_pipeline(DEMO_REPOSITORY / "ernie_slu", tmp_path, max_queue=4)
    with private_server(tmp_path) as server:
        outcomes = at_once(server.addresses, "model", [[LONG[:5000]]] * 30)
    refused = [each.status() for each in outcomes if isinstance(each, Exception)]
    assert set(refused) == {"StatusCode.UNAVAILABLE"} and len(refused) < 30


def in_namespace(mounts, *command):
    """Run a command among mounts of its own."""
    script = f'{mounts} && exec "$@"'
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", *command],
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.slow
def test_the_largest_requests_fit_in_64_mb_of_shared_memory(tmp_path):
    (tmp_path / "texts.txt").write_text(f"{LONG}\n" * 12, "utf-8")
    words = ["predict", "ernie_slu", "--file", tmp_path / "texts.txt", "--json"]
    done = in_namespace("mount -t tmpfs -o size=64m shm /dev/shm", *ERNIE_TRITON, *words)
    assert (done.returncode, done.stdout.count('"result"')) == (0, 12), done.stderr


@pytest.mark.slow
def test_a_read_only_repository_is_served(slu_repository):
    mounts = f"cd {slu_repository} && mount --bind -o ro . . && ! touch $PWD/x 2>/dev/null"
    done = in_namespace(
        mounts, *ERNIE_TRITON, "predict", "ernie_slu", SONG, "--repository", slu_repository
    )
    assert "music.play" in done.stdout, done.stderr
