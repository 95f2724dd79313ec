"""How jobs start and end, badly too. The ranks are started here, as torchrun kills survivors."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

WAITS = ["all_reduce", "work", "backward", "recv", "send"]
on_one_node_and_two = pytest.mark.parametrize("layout", ["1x2", "2x1"])


@pytest.fixture
def run(tmp_path):
    def run_ranks(scenario, *arguments, layout="1x2", statuses=(0, 0)):
        settings = {"STRATA_LAYOUT": layout, "STRATA_INTERFACE": "lo", "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, Path(__file__).with_name("endings.py"), scenario]
        ranks = [subprocess.Popen([*command, tmp_path / "store", rank, "2", *arguments],
                                  env=os.environ | settings) for rank in "01"]
        try:
            assert tuple(rank.wait(90) for rank in ranks) == statuses
        finally:
            for rank in ranks:
                rank.kill()

    return run_ranks


@on_one_node_and_two
@pytest.mark.parametrize("kind", ["all_reduce", "backward", "recv", "send"])
def test_a_death_is_named(run, kind, layout):
    run("death", kind, layout=layout, statuses=(0, -signal.SIGKILL))


@pytest.mark.parametrize("kind", WAITS)
def test_ctrl_c_ends_a_wait(run, kind):
    run("interrupt", kind)


@pytest.mark.parametrize("kind", ["all_reduce", "backward"])
def test_a_handler_that_returns_lets_the_call_go_on(run, kind):
    run("handled_signal", kind)


@on_one_node_and_two
def test_an_exception_ends_the_job(run, layout):
    run("exception", layout=layout, statuses=(0, 1))


@on_one_node_and_two
@pytest.mark.parametrize("destroy", ["destroy", "forget"])
def test_a_rank_may_finish_early(run, destroy, layout):
    run("early_exit", destroy, layout=layout)


@on_one_node_and_two
@pytest.mark.parametrize("scenario", ["exit_with_work_pending", "start_again", "beside_gloo"])
def test_clean_exits(run, scenario, layout):
    run(scenario, layout=layout)


@pytest.mark.parametrize(
    "scenario", ["absent_at_start", "interrupt_at_start", "bad_setting", "debug_wrapper"])
def test_start_up(run, scenario):
    run(scenario)
