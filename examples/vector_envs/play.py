"""Plays a vector of CartPole environments, with one request for all their actions. Needs Gymnasium."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
import predictd

POLICY = Path(__file__).absolute().parents[1] / "cartpole" / "policy.onnx"


def play(model: predictd.Model, count: int) -> list[float]:
    """Returns what the first episode of each environment earned."""
    envs = gym.make_vec("CartPole-v1", count)
    observations, _ = envs.reset(seed=0)
    returns, is_playing = np.zeros(count), np.ones(count, bool)
    while is_playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(model.predict(observations))
        returns += rewards * is_playing
        is_playing &= ~(terminated | truncated)
    return list(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default=POLICY, help="a model that scores each of the two actions")
    parser.add_argument("--envs", type=int, default=16)
    options = parser.parse_args()

    # With a head, the daemon answers with actions, not scores.
    with predictd.serve(options.policy, agent=predictd.Agent(head="argmax")) as server:
        returns = play(server.model(), options.envs)
    print(f"mean return {np.mean(returns):.0f} in {len(returns)} environments")


if __name__ == "__main__":
    main()
