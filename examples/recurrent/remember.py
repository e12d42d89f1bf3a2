"""Balances CartPole without seeing any velocity, by a policy whose memory the daemon holds.

A GRU learns, in some seconds, to imitate a controller that sees everything. Needs torch, onnxscript and Gymnasium.
"""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np
import predictd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

ENVS, MEMORY, STEPS = 64, 32, 48
VISIBLE = [0, 2]  # the cart's position and the pole's angle
SPREAD = [0.3, 0.03]  # of those two
TEACHER = np.array([0.1, 0.3, 5.0, 1.0])  # pushes right if its product with the whole state is positive


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell, self.scores = nn.GRUCell(len(VISIBLE), MEMORY), nn.Linear(MEMORY, 2)

    def forward(self, seen: Tensor, memory: Tensor) -> dict[str, Tensor]:
        memory = self.cell(seen, memory)
        return {"logits": self.scores(memory), "next_memory": memory}


def watch(model: predictd.Model, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Lets the policy act. Returns the states that it met, and where a row had just started afresh."""
    envs = gym.make_vec("CartPole-v1", ENVS)
    state, _ = envs.reset(seed=seed)
    is_new, has_ended = np.zeros((2, ENVS), bool)
    states, starts = [], []
    with model.episode(ENVS, seed=seed) as episode:
        for _ in range(STEPS):
            states.append(state)
            starts.append(is_new)
            actions, _log_probs = episode.step(state[:, VISIBLE])
            state, _, terminated, truncated, _ = envs.step(actions)
            # Gymnasium resets an environment on the step after the one that ended it.
            is_new, has_ended = has_ended, terminated | truncated
            episode.reset(is_new)
    return np.array(states), np.array(starts)


def imitate(policy: Policy, optimizer: torch.optim.Optimizer, states: NDArray[Any], starts: NDArray[Any]) -> None:
    seen = torch.tensor(states[..., VISIBLE] / SPREAD).float()
    wanted = torch.tensor(states @ TEACHER * 10).sigmoid().float()
    memory, logits = torch.zeros(ENVS, MEMORY), []
    for row, is_kept in zip(seen, torch.tensor(~starts), strict=True):
        scores, memory = policy(row, memory * is_kept[:, None]).values()
        logits.append(scores[:, 1] - scores[:, 0])
    optimizer.zero_grad()
    torch.autograd.backward(nn.functional.binary_cross_entropy_with_logits(torch.stack(logits), wanted))
    optimizer.step()


def play(model: predictd.Model, seed: int) -> float:
    env = gym.make("CartPole-v1")
    state, _ = env.reset(seed=seed)
    total, has_ended = 0.0, False
    with model.episode() as episode:
        while not has_ended:
            state, reward, terminated, truncated, _ = env.step(episode.step_one(state[VISIBLE]))
            total, has_ended = total + float(reward), terminated or truncated
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=150)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)

    policy = Policy()
    optimizer = torch.optim.Adam(policy.parameters(), 0.02)
    agent = predictd.Agent(
        head="categorical", normalize=predictd.Normalize(std=SPREAD), state={"memory": "next_memory"}
    )
    with predictd.serve(policy, example=(torch.zeros(2, len(VISIBLE)), torch.zeros(2, MEMORY)), agent=agent) as server:
        model = server.model()
        for iteration in range(options.iterations):
            imitate(policy, optimizer, *watch(model, iteration))
            model.publish(policy)
        print(f"mean return {np.mean([play(model, seed) for seed in range(10)]):.0f} in 10 episodes")


if __name__ == "__main__":
    main()
