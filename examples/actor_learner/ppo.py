"""Learns CartPole from nothing by PPO. The daemon samples every action, and gets new weights each iteration.

The actors are processes that know nothing of torch. Needs torch, onnxscript and Gymnasium.
"""

import argparse
import multiprocessing
import time
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import predictd
from numpy.typing import NDArray

ACTORS, ENVS, STEPS = 2, 4, 32  # each actor steps ENVS environments STEPS times in an iteration
GAMMA, LAMBDA, CLIP, EPOCHS, LEARNING_RATE = 0.98, 0.8, 0.2, 20, 1e-3
SOLVED, EVALUATIONS = 475, 10  # Gymnasium's threshold for the mean return, and the episodes to take it over

Array = NDArray[Any]


class Batch(NamedTuple):
    observations: Array
    actions: Array
    log_probs: Array
    advantages: Array
    returns: Array


def act(model: predictd.Model, seed: int, pipe: Any) -> None:
    """An actor's process. The handle came by pickling, and makes a connection of its own."""
    envs = gym.make_vec("CartPole-v1", ENVS)
    observations, _ = envs.reset(seed=seed)
    sampler = model.sampler(seed=seed)
    is_real = np.ones(ENVS, bool)  # false for the step on which Gymnasium resets an environment
    while pipe.recv():
        steps = []
        for _ in range(STEPS):
            actions, log_probs, values = sampler.sample(observations)
            following, rewards, terminated, truncated, _ = envs.step(actions)
            steps.append((observations, actions, log_probs, values, rewards, terminated, is_real))
            observations, is_real = following, ~(terminated | truncated)
        _, last_values = model.predict(observations)
        pipe.send(estimate_advantages(steps, last_values))


def estimate_advantages(steps: list[Any], next_values: Array) -> Batch:
    observations, actions, log_probs, values, rewards, terminated, is_real = map(np.array, zip(*steps, strict=True))
    advantages, later = np.zeros_like(values), 0
    for t in reversed(range(len(steps))):
        surprise = rewards[t] + GAMMA * next_values * ~terminated[t] - values[t]
        advantages[t] = (surprise + GAMMA * LAMBDA * later) * is_real[t]
        next_values, later = values[t], advantages[t]
    return Batch(*(array[is_real] for array in (observations, actions, log_probs, advantages, advantages + values)))


def evaluate(policy: Any) -> float:
    """The mean return of a function from observations to actions. It stops once SOLVED is out of reach."""
    envs = gym.make_vec("CartPole-v1", EVALUATIONS)
    observations, _ = envs.reset(seed=0)
    returns, is_playing = np.zeros(EVALUATIONS), np.ones(EVALUATIONS, bool)
    while is_playing.any() and np.where(is_playing, 500, returns).mean() >= SOLVED:
        observations, rewards, terminated, truncated, _ = envs.step(policy(observations))
        returns += rewards * is_playing
        is_playing &= ~(terminated | truncated)
    return float(returns.mean())


def train(seed: int) -> int:
    """Returns the iterations that it took."""
    from learner import Learner  # here, so that the actors do not load torch

    learner = Learner(seed, LEARNING_RATE, CLIP, EPOCHS)
    agent = predictd.Agent(head="categorical")
    with predictd.serve(learner.network, outputs=["logits", "value"], agent=agent) as server:
        model, context = server.model(), multiprocessing.get_context("spawn")
        pipes, far_ends = zip(*(context.Pipe() for _ in range(ACTORS)), strict=True)
        for index, far_end in enumerate(far_ends):
            context.Process(target=act, args=(model, seed * ACTORS + index, far_end), daemon=True).start()
            far_end.close()

        iterations = 0
        while evaluate(lambda observations: model.predict(observations)[0]) < SOLVED:
            for pipe in pipes:
                pipe.send(True)
            learner.learn(*map(np.concatenate, zip(*(pipe.recv() for pipe in pipes), strict=True)))
            model.publish(learner.network)
            iterations += 1
        for pipe in pipes:
            pipe.send(False)
    return iterations


def train_sb3(seed: int) -> int:
    """The same settings and test in Stable-Baselines3, for comparison."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    size, iterations = ACTORS * ENVS * STEPS, 0
    envs = make_vec_env("CartPole-v1", ACTORS * ENVS, seed)
    model = PPO("MlpPolicy", envs, LEARNING_RATE, STEPS, size, EPOCHS, GAMMA, LAMBDA, CLIP, seed=seed, device="cpu")
    while evaluate(lambda observations: model.predict(observations, deterministic=True)[0]) < SOLVED:
        model.learn(size, reset_num_timesteps=False)
        iterations += 1
    return iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sb3", action="store_true", help="train with Stable-Baselines3 instead")
    options = parser.parse_args()
    started = time.perf_counter()
    iterations = (train_sb3 if options.sb3 else train)(options.seed)
    print(f"solved in {iterations * ACTORS * ENVS * STEPS} steps and {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
