"""The learning half of ppo.py. It knows nothing of predictd."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn


def perceptron(outputs: int, last_gain: float) -> nn.Module:
    layers = [nn.Linear(4, 64), nn.Linear(64, 64), nn.Linear(64, outputs)]
    for layer, gain in zip(layers, (2**0.5, 2**0.5, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


class ActorCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.actor, self.critic = perceptron(2, 0.01), perceptron(1, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations), self.critic(observations).squeeze(1)


class Learner:
    def __init__(self, seed: int, learning_rate: float, clip: float, epochs: int) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        self.network, self.clip, self.epochs = ActorCritic(), clip, epochs
        self.optimizer = torch.optim.Adam(self.network.parameters(), learning_rate, eps=1e-5, fused=True)

    def learn(self, *batch: NDArray[Any]) -> None:
        observations, actions, old_log_probs, advantages, returns = map(torch.from_numpy, batch)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        for _ in range(self.epochs):
            logits, values = self.network(observations)
            ratios = (-nn.functional.cross_entropy(logits, actions, reduction="none") - old_log_probs).exp()
            gain = torch.min(ratios * advantages, ratios.clamp(1 - self.clip, 1 + self.clip) * advantages).mean()
            self.optimizer.zero_grad()
            torch.autograd.backward(0.5 * nn.functional.mse_loss(values, returns) - gain)
            nn.utils.clip_grad_norm_(self.network.parameters(), 0.5)
            self.optimizer.step()
