"""Loops, failures, objectives and sweeps, against a mock. Request 0 is the trial before each run."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest
from mock_daemon import Answer

LOOPS = [
    [],
    ["--connections=2", "--in-flight=3", "--wait=sleep"],
    ["--connections=7", "--threads=2", "--in-flight=4", "--think=100us"],
    ["--connections=5", "--rate=3k", "--arrivals=poisson"],
    ["--connections=5", "--rate=3k", "--in-flight=1", "--wait=sleep"],
]


@pytest.mark.parametrize("flags", LOOPS, ids=" ".join)
def test_every_request_that_the_daemon_saw_is_counted(load, mock, flags):
    daemon = mock(lambda number: Answer(delay=0.002 if number % 3 else 0.001))
    report = load.json(daemon.address, "--duration=0.2", *flags)
    assert report["requests"] == len(daemon.requests) - 1
    assert report["errors"] == 0
    latency = report["latency_us"]
    assert 998 <= latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"]


def test_even_arrivals_number_rate_times_duration(load, mock):
    report = load.json(mock().address, "--rate=2000", "--connections=4", "--threads=3")
    assert (report["requests"], report["connections"], report["threads"], report["rate"]) == (100, 4, 3, 2000)


def test_time_is_split_as_the_daemon_reports_it(load, mock):
    daemon = mock(lambda number: Answer(delay=0.001, queue_ns=200_000, compute_ns=300_000))
    report = load.json(daemon.address)
    split = report["split_us"]
    assert (split["queue"]["mean"], split["compute"]["mean"]) == (200, 300)
    assert split["carrier"]["mean"] == pytest.approx(report["latency_us"]["mean"] - 500, abs=0.01)


def test_mean_batch_counts_each_batch_once(load, mock):
    daemon = mock(lambda number: Answer(batch_rows=9 if number % 10 else 1))
    assert load.json(daemon.address, "--rate=2000")["mean_batch"] == 5
    assert load.json(daemon.address, "--untimed")["mean_batch"] is None


def test_failures_are_counted_by_cause_and_stay_in_the_tail(load, mock):
    codes = {1: "OVERLOADED", 2: "OVERLOADED", 3: "TIMED_OUT", 4: "BAD_INPUT", 5: "SYSTEM"}
    daemon = mock(lambda number: Answer(error=codes.get(number % 101)))
    report = load.json(daemon.address, "--rate=2000", "--timeout=30", status=1)
    causes = {cause: count for cause, count in report["errors_by_cause"].items() if count}
    assert causes == {"overloaded": 2, "timed_out": 1, "bad_input": 1, "other": 1}
    assert (report["requests"], report["errors"], report["latency_us"]["max"]) == (100, 5, 30e6)
    assert report["failure"] == "5 of 100 requests failed"
    assert "2 overloaded" in load.run(daemon.address, "--rate=2000", "--max-errors=5").stdout


def test_silence_is_a_time_out(load, mock):
    daemon = mock(lambda number: Answer(delay=60 if number == 3 else 0))
    report = load.json(daemon.address, "--rate=200", "--timeout=0.5", status=1)
    assert report["requests"] == 10
    assert report["errors"] == report["errors_by_cause"]["timed_out"] >= 1


@pytest.mark.parametrize("connections", [1, 4], ids=["scanned", "epoll"])
def test_lost_connections_are_made_again(load, mock, connections):
    daemon = mock(lambda number: Answer(hangs_up=number in (3, 9)))
    flags = [f"--connections={connections}", "--in-flight=1", "--rate=1000", "--wait=sleep"]
    report = load.json(daemon.address, *flags)
    assert (report["requests"], report["errors"], len(daemon.requests)) == (50, 0, 1 + 50 + 2)


def test_request_fails_once_its_three_tries_have_lost_the_connection(load, mock):
    daemon = mock(lambda number: Answer(hangs_up=number in (3, 4, 5)))
    report = load.json(daemon.address, "--in-flight=1", "--rate=1000", "--wait=sleep", status=1)
    assert (report["requests"], report["errors"], report["errors_by_cause"]["unavailable"]) == (50, 1, 1)


def test_reply_to_a_second_try_may_come_too_late(load, mock):
    daemon = mock(lambda number: Answer(hangs_up=number == 1, delay=0.3 * (number == 2)))
    report = load.json(daemon.address, "--rate=20", "--duration=0.5", "--timeout=0.2", "--wait=sleep", status=1)
    assert report["errors_by_cause"]["timed_out"] >= 1


def test_objective_sets_the_exit_status(load, mock):
    daemon = mock(lambda number: Answer(delay=0.002))
    assert "objective was met" in load.run(daemon.address, "--objective=p99=1min").stdout
    missed = load.run(daemon.address, "--objective=p99=1min", "--objective=p50=1ms", status=1)
    assert "over the objective of 1 ms" in missed.stderr


def test_sweep_finds_the_highest_load_and_reports_that_run(load, mock):
    """A step of rate R makes R / 100 requests; those of the fourth step and later are refused."""
    daemon = mock(lambda number: Answer(error="OVERLOADED" if number > 10 + 20 + 40 else None))
    report = load.json(daemon.address, "--sweep=rate", "--objective=p99=1min", "--duration=0.01")
    steps = [(step["load"], step["met"]) for step in report["sweep"]["steps"]]
    assert steps[:3] == [(1000, True), (2000, True), (4000, True)]
    assert steps[3:] == [(rate, False) for rate in (4125, 4250, 4500, 5000, 6000, 8000, 16000)]
    assert (report["sweep"]["best"], report["rate"], report["requests"]) == (4000, 4000, 40)


def test_sweep_that_meets_nothing_fails(load, mock):
    report = load.json(mock().address, "--sweep=connections", "--objective=p99=1ns", status=1)
    assert (report["sweep"]["best"], report["failure"]) == (None, "no load met the objective")


def test_interrupt_ends_the_run_with_a_report(load, mock):
    daemon = mock()
    with subprocess.Popen(load.command(daemon.address, "--duration=1min", "--json"), stdout=subprocess.PIPE) as run:
        while len(daemon.requests) < 10 and run.poll() is None:
            time.sleep(0.005)
        run.send_signal(signal.SIGINT)
        report = json.load(run.stdout)
    assert (run.returncode, report["failure"]) == (1, "the run was interrupted")
    assert report["requests"] == len(daemon.requests) - 1
    assert report["duration_s"] < 60


def test_progress_shows_on_a_terminal_only(load, mock):
    daemon = mock()
    screen, terminal = pty.openpty()
    with subprocess.Popen(load.command(daemon.address, "--duration=1min", "--rate=100"), stderr=terminal) as run:
        os.close(terminal)
        shown = b""
        while b"errors" not in shown:
            shown += os.read(screen, 1000)
        run.terminate()
    os.close(screen)
    assert b"of 60 s: " in shown
    assert load.run(daemon.address, "--duration=0.3", "--rate=100").stderr == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name one model"),
        (["m", "--connections=0"], "--connections: expected a number from 1"),
        (["m", "--duration=0"], "more than 0"),
        (["m", "--think=100"], "needs a unit"),
        (["m", "--think=1ms", "--rate=5"], "closed loop"),
        (["m", "--arrivals=poisson"], "needs --rate"),
        (["m", "--wait=spin"], 'expected auto, poll or sleep, not "spin"'),
        (["m", "--address=tcp:nowhere"], "--address"),
        (["m", "--sweep=rate"], "when to stop"),
        (["m", "--sweep=rate", "--up-to=10"], "below the sweep's first load"),
        (["m", "--up-to=10"], "needs --sweep"),
        (["--merge"], "needs the files"),
        (["--merge", "a.json", "--rate=5"], "takes no --rate"),
    ],
)
def test_wrong_usage_is_named(load, flags, message):
    assert message in load.raw(*flags, status=2).stderr


def test_absent_daemon_is_an_error(load):
    assert "no daemon listens" in load.run("unix:/nonexistent/socket", status=1).stderr


def test_help_and_version(load):
    assert "timed from when" in " ".join(load.raw("--help").stdout.split())
    assert load.raw("--version").stdout.startswith("predictload 0.")
