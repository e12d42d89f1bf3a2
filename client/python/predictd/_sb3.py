"""Takes a Stable-Baselines3 model apart into a network and an Agent, which together act as its predict() does."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, dqn, sac, td3
from stable_baselines3.common import distributions
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel, BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize, VecTransposeImage

from predictd._agent import Agent, Bounds, Head, Normalize
from predictd._errors import ModelError, SettingError
from predictd._export import Hints

_ONLY_INPUT = "obs"


class Parts(NamedTuple):
    network: torch.nn.Module
    hints: Hints
    agent: Agent


class _Network(torch.nn.Module):
    """The part of a policy that acts, up to where the head takes over."""

    def __init__(self, actor: Any, channels_last: tuple[str, ...]) -> None:
        super().__init__()
        self.actor, self.channels_last = actor, channels_last
        self.training = False  # it has no mode of its own

    def forward(self, obs: Any) -> Any:
        if isinstance(obs, dict):
            return self.act({key: self._as_trained(key, value) for key, value in obs.items()})
        return self.act(self._as_trained(_ONLY_INPUT, obs))

    def _as_trained(self, name: str, value: torch.Tensor) -> torch.Tensor:
        return value.permute(0, 3, 1, 2) if name in self.channels_last else value

    def act(self, obs: Any) -> Any:
        raise NotImplementedError

    def describe(self) -> tuple[Head | None, list[str]]:
        """The head, and the names of the outputs."""
        raise NotImplementedError


class _ActorCritic(_Network):
    def act(self, obs: Any) -> Any:
        policy = self.actor
        features = BaseModel.extract_features(policy, obs, policy.pi_features_extractor)
        scores = policy.action_net(policy.mlp_extractor.forward_actor(features))
        if policy.use_sde:
            return scores.tanh() if policy.squash_output else scores
        if isinstance(policy.action_space, spaces.Box):
            return scores, policy.log_std.expand_as(scores)
        if isinstance(policy.action_space, spaces.MultiBinary):
            return torch.stack([torch.zeros_like(scores), scores], 2).flatten(1)  # a pair of logits for each switch
        return scores

    def describe(self) -> tuple[Head | None, list[str]]:
        space = self.actor.action_space
        match type(self.actor.action_dist):
            case distributions.StateDependentNoiseDistribution:
                return None, ["action"]  # its noise is kept over many steps, which no head does
            case distributions.DiagGaussianDistribution:
                return Head("gaussian", log_std="log_std"), ["mean", "log_std"]
            case distributions.CategoricalDistribution:
                return Head("categorical"), ["logits"]
            case distributions.MultiCategoricalDistribution:
                return Head("multi_discrete", sizes=space.nvec), ["logits"]
            case distributions.BernoulliDistribution:
                return Head("multi_discrete", sizes=[2] * space.shape[0]), ["logits"]
        raise _refuse(f"the distribution {type(self.actor.action_dist).__name__}")


class _SoftActor(_Network):
    def act(self, obs: Any) -> Any:
        mean, log_std, _ = self.actor.get_action_dist_params(obs)
        return mean.tanh() if self.actor.use_sde else (mean, log_std)

    def describe(self) -> tuple[Head | None, list[str]]:
        if self.actor.use_sde:
            return None, ["action"]
        return Head("squashed_gaussian", log_std="log_std"), ["mean", "log_std"]


class _Deterministic(_Network):
    def act(self, obs: Any) -> Any:
        return self.actor(obs)

    def describe(self) -> tuple[Head | None, list[str]]:
        return None, ["action"]


class _Greedy(_Deterministic):
    def describe(self) -> tuple[Head | None, list[str]]:
        return Head("epsilon_greedy"), ["q_values"]


def take_apart(model: Any, vec_normalize: Any, example: Any, earlier_example: Any) -> Parts:
    """`vec_normalize` is None for the model's own, or False for none."""
    policy = model if isinstance(model, BasePolicy) else model.policy
    if policy is not model and type(model).predict not in (BaseAlgorithm.predict, DQN.predict):
        raise _refuse(f"{type(model).__name__}, which has a predict() of its own")
    kind, actor = _find_actor(policy)
    inputs = _by_input(policy.observation_space)
    channels_last = tuple(_find_channels_last(model, inputs, earlier_example if example is None else example))
    network = kind(actor, channels_last)
    bounds = _find_bounds(policy)
    head, outputs = network.describe()
    normalize = _read_statistics(_find_vec_normalize(model, vec_normalize), inputs, channels_last)
    batch = {name: _make_batch(space, name in channels_last) for name, space in inputs.items()}
    hints = Hints(batch if isinstance(policy.observation_space, spaces.Dict) else batch[_ONLY_INPUT], outputs)
    return Parts(network, hints, Agent(head=head, normalize=normalize, action=bounds))


def _refuse(what: str) -> ModelError:
    return ModelError(f"cannot serve {what}; it would not act as in Stable-Baselines3")


def _check_inherits(instance: object, base: type, *methods: str) -> None:
    for method in methods:
        if getattr(type(instance), method) is not getattr(base, method):
            raise _refuse(f"{type(instance).__name__}, which has a {method}() of its own")


def _find_actor(policy: Any) -> tuple[type[_Network], Any]:
    _check_inherits(policy, BasePolicy, "predict", "obs_to_tensor", "unscale_action")
    if isinstance(policy, ActorCriticPolicy):
        _check_inherits(policy, ActorCriticPolicy, "_predict", "get_distribution", "_get_action_dist_from_latent")
        return _ActorCritic, policy
    if isinstance(policy, sac.policies.SACPolicy):
        _check_inherits(policy, sac.policies.SACPolicy, "_predict")
        _check_inherits(policy.actor, sac.policies.Actor, "forward")
        return _SoftActor, policy.actor
    if isinstance(policy, td3.policies.TD3Policy):
        _check_inherits(policy, td3.policies.TD3Policy, "_predict")
        return _Deterministic, policy.actor
    if isinstance(policy, dqn.policies.DQNPolicy):
        _check_inherits(policy, dqn.policies.DQNPolicy, "_predict")
        _check_inherits(policy.q_net, dqn.policies.QNetwork, "_predict")
        return _Greedy, policy.q_net
    raise _refuse(f"the policy {type(policy).__name__}")


def _find_bounds(policy: Any) -> Bounds | None:
    space = policy.action_space
    if len(space.shape) != (not isinstance(space, spaces.Discrete)):
        raise _refuse(f"the action space {space}, which is not flat")
    return Bounds(space.low, space.high, policy.squash_output) if isinstance(space, spaces.Box) else None


# ---- Observations ----


def _by_input(value: Any) -> dict[str, Any]:
    return dict(value.items()) if isinstance(value, dict | spaces.Dict) else {_ONLY_INPUT: value}


def _make_batch(space: Any, is_channels_last: bool) -> Any:
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise _refuse(f"the observation space {space}")
    is_index = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    dtype = np.int64 if is_index else np.uint8 if is_image_space(space) else np.float32
    batch = np.zeros((2, *(space.shape or ())), dtype)
    return batch.transpose(0, 2, 3, 1).copy() if is_channels_last else batch


def _find_channels_last(model: Any, inputs: dict[str, Any], example: Any) -> Iterator[str]:
    """The images that the environment gives as [height, width, channels], and that training transposed."""
    if example is not None:
        shapes = {name: np.shape(value)[-3:] for name, value in _by_input(example).items()}
    else:
        env: Any = getattr(model, "env", None)
        while isinstance(env, VecEnvWrapper) and not isinstance(env, VecTransposeImage):
            env = env.venv
        given = _by_input(env.venv.observation_space) if isinstance(env, VecTransposeImage) else {}
        shapes = {name: space.shape for name, space in given.items()}
    for name, space in inputs.items():
        if len(space.shape or ()) == 3 and space.shape != shapes.get(name) == (*space.shape[1:], space.shape[0]):
            yield name


def _find_vec_normalize(model: Any, given: Any) -> VecNormalize | None:
    if given is False or isinstance(given, VecNormalize):
        return given or None
    if given is not None:
        raise SettingError(f"vec_normalize must be a VecNormalize or False, not {type(given).__name__}")
    own = model.get_vec_normalize_env() if isinstance(model, BaseAlgorithm) else None
    if own is None and _was_normalized(model):
        raise ModelError(
            "the model was trained under a VecNormalize; pass it as vec_normalize=, "
            "or False if the observations will come normalised"
        )
    return own


def _was_normalized(model: Any) -> bool:
    """A saved model keeps no environment, but it does keep a raw observation and one as the policy saw it.

    An on-policy model notes the raw one only under a VecNormalize. The others always do, so it shows only where
    normalising has taken an observation out of its space.
    """
    if not isinstance(model, BaseAlgorithm) or model._last_original_obs is None:
        return False
    if isinstance(model, OnPolicyAlgorithm):
        return True
    raw, seen = _by_input(model._last_original_obs), _by_input(model._last_obs)
    return model._last_obs is not None and any(
        isinstance(space, spaces.Box) and _fits(raw[name], space) and not _fits(seen[name], space)
        for name, space in _by_input(model.observation_space).items()
    )


def _fits(batch: Any, space: spaces.Box) -> bool:
    return bool(batch.dtype == space.dtype and ((space.low <= batch) & (batch <= space.high)).all())


def _read_statistics(wrapper: Any, inputs: dict[str, Any], channels_last: tuple[str, ...]) -> dict[str, Normalize]:
    if wrapper is None or not wrapper.norm_obs:
        return {}
    _check_inherits(wrapper, VecNormalize, "normalize_obs", "_normalize_obs")
    result = {}
    for name, statistics in _by_input(wrapper.obs_rms).items():
        mean, std = statistics.mean, np.sqrt(statistics.var + wrapper.epsilon)
        if name not in inputs or mean.shape != inputs[name].shape:
            raise _refuse(f'a VecNormalize whose statistics for "{name}", of shape {mean.shape}, fit no observation')
        if name in channels_last:
            mean, std = mean.transpose(1, 2, 0), std.transpose(1, 2, 0)
        result[name] = Normalize(mean, std, wrapper.clip_obs)
    return result
