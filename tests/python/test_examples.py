"""The Python examples run as their guide says."""

import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_vector_of_environments_balances(start_python):
    script = EXAMPLES / "vector_envs/play.py"
    output, errors = start_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')").communicate()
    assert output == "mean return 500 in 16 environments\n", errors


@pytest.mark.framework
def test_ppo_solves_cartpole(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "actor_learner")
    import ppo

    assert 0 < ppo.train(seed=0) < 200


@pytest.mark.framework
def test_the_recurrent_policy_learns_to_remember(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES / "recurrent")
    monkeypatch.setattr("sys.argv", ["remember.py"])
    import remember

    remember.main()
    assert int(re.search(r"mean return (\d+)", capsys.readouterr().out)[1]) > 150  # untrained, about 10
