"""Stable-Baselines3 models, against their own predict()."""

import numpy as np
import predictd
import pytest

pytestmark = pytest.mark.framework


@pytest.fixture
def sb3(torch):
    import stable_baselines3

    return stable_baselines3


@pytest.fixture
def spaces():
    import gymnasium

    return gymnasium.spaces


def make_envs(observations, actions):
    import gymnasium
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Noise(gymnasium.Env):
        observation_space, action_space = observations, actions

        def reset(self, **_):
            return observations.sample(), {}

        def step(self, action):
            return observations.sample(), 0.0, False, False, {}

    observations.seed(0)
    return DummyVecEnv([Noise] * 32)


def normalized(envs, **options):
    from stable_baselines3.common.vec_env import VecNormalize

    wrapper = VecNormalize(envs, clip_obs=1.2, **options)
    wrapper.reset()
    return wrapper


def shake(torch, model):
    for parameter in model.policy.parameters():
        parameter.data += torch.randn_like(parameter) * parameter.shape[-1] ** -0.5


def assert_acts_alike(served, model, envs):
    raw, wrapper = envs.reset(), model.get_vec_normalize_env()
    expected = model.predict(wrapper.normalize_obs(raw) if wrapper else raw, deterministic=True)[0]
    assert len(np.unique(expected)) > 1
    np.testing.assert_allclose(served.predict(dict(raw) if isinstance(raw, dict) else raw), expected, atol=2e-5)


def test_ppo_with_vec_normalize_acts_alike_and_follows_training(torch, sb3, spaces, tmp_path):
    envs = make_envs(spaces.Box(3, 50, (5,)), spaces.Box(np.float32([-0.5, 0]), np.float32([1, 0.3])))
    model = sb3.PPO("MlpPolicy", normalized(envs), n_steps=2, n_epochs=1, seed=0)
    with predictd.serve(model, model.get_vec_normalize_env()) as server:
        served = server.model()
        assert_acts_alike(served, model, envs)
        shake(torch, model.learn(1))
        served.publish(model)
        assert_acts_alike(served, model, envs)

        raw = envs.reset()
        action, log_prob, raw_action = served.sample(raw)
        np.testing.assert_array_equal(action, raw_action.clip(envs.action_space.low, envs.action_space.high))
        distribution = model.policy.get_distribution(torch.tensor(model.env.normalize_obs(raw)))
        np.testing.assert_allclose(log_prob, distribution.log_prob(torch.tensor(raw_action)).detach(), atol=1e-4)

        model.save(tmp_path / "ppo")
        loaded = sb3.PPO.load(tmp_path / "ppo")
        with pytest.raises(predictd.ModelError, match="VecNormalize"):
            server.publish("loaded", loaded)
        served.publish(loaded, vec_normalize=model.env)
        assert_acts_alike(served, model, envs)


@pytest.mark.parametrize("algorithm", ["SAC", "TD3", "DQN"])
def test_off_policy_models_act_alike(torch, sb3, spaces, publish, algorithm):
    actions = spaces.Discrete(5) if algorithm == "DQN" else spaces.Box(np.float32([-2, 1]), np.float32([2, 5]))
    envs = make_envs(spaces.Discrete(9) if algorithm == "DQN" else spaces.Box(-2, 2, (3,)), actions)
    model = getattr(sb3, algorithm)("MlpPolicy", envs, buffer_size=64, seed=0, policy_kwargs={"net_arch": [16]})
    shake(torch, model)
    assert_acts_alike(publish(model), model, envs)


def test_a_loaded_off_policy_model_is_refused_if_it_shows_a_lost_vec_normalize(sb3, spaces, publish, tmp_path):
    def reloaded(envs):
        sb3.DQN("MlpPolicy", envs, buffer_size=64, policy_kwargs={"net_arch": []}).learn(1).save(tmp_path / "dqn")
        return sb3.DQN.load(tmp_path / "dqn")

    envs = make_envs(spaces.Box(3, 50, (5,)), spaces.Discrete(2))
    with pytest.raises(predictd.ModelError, match="VecNormalize"):
        publish(reloaded(normalized(envs)))
    plain, raw = reloaded(envs), envs.reset()
    np.testing.assert_array_equal(publish(plain).predict(raw), plain.predict(raw, deterministic=True)[0])


def test_a_dict_with_an_image_is_taken_as_the_environment_gives_it(torch, sb3, spaces, publish):
    parts = {"image": spaces.Box(0, 255, (36, 40, 3), np.uint8), "joints": spaces.Box(5, 9, (2,))}
    envs = make_envs(spaces.Dict(parts | {"cell": spaces.MultiDiscrete([3, 4])}), spaces.MultiDiscrete([3, 2, 4]))
    model = sb3.A2C("MultiInputPolicy", normalized(envs, norm_obs_keys=["joints"]), seed=0)
    shake(torch, model)
    assert_acts_alike(publish(model), model, envs)


def test_what_would_act_differently_is_refused_by_name(sb3, spaces, publish):
    class Moody(sb3.common.policies.ActorCriticPolicy):
        def _predict(self, observation, deterministic=False):
            return 1 - super()._predict(observation, deterministic)

    with pytest.raises(predictd.ModelError, match=r"Moody.*_predict"):
        publish(sb3.A2C(Moody, make_envs(spaces.Box(0, 1, (2,)), spaces.Discrete(2))))
    with pytest.raises(predictd.ModelError, match="action space"):
        publish(sb3.A2C("MlpPolicy", make_envs(spaces.Box(0, 1, (2,)), spaces.Box(0, 1, (2, 2)))))
