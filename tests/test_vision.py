"""The `vision` extra, with real pretrained weights from the Hugging Face hub."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from probes import Match, clone

import tutee
from tutee.nets import pretrained

transformers = pytest.importorskip("transformers", reason="the vision extra is not installed")
MODEL = "facebook/dinov2-small"


def stripes(upright, rng):
    wave = np.sin(np.arange(32) * rng.uniform(0.6, 1.2) + rng.uniform(0, 6))[:, None] * np.ones(32)
    return np.uint8(127 + 120 * (wave.T if upright else wave))[..., None].repeat(3, 2)


@pytest.fixture(scope="module")
def pictures():
    rng, labels = np.random.default_rng(0), np.arange(32) % 2
    return np.array([stripes(label, rng) for label in labels]), labels


@pytest.mark.slow
def test_a_frozen_encoder_clones_caches_and_exports(pictures, tmp_path, monkeypatch):
    images, labels = pictures
    data = {"obs": images[:24], "action": labels[:24]}
    clone(data, steps=100, encoder=MODEL).save(tmp_path / "run")
    assert tutee.load(tmp_path / "run").act(images[24:]).tolist() == labels[24:].tolist()
    tutee.export(tmp_path / "run", tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(None, {"observation": np.float32(images[24:])})[0].tolist() == labels[24:].tolist()
    monkeypatch.delattr(pretrained.PretrainedEncoder, "__call__")
    assert clone(data, steps=1, encoder=MODEL).steps == 1


@pytest.fixture(scope="module")
def small_clip(tmp_path_factory):
    """CLIP's own architecture in a folder, small and untrained."""
    folder, size = (
        tmp_path_factory.mktemp("clip"),
        {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2},
    )
    transformers.set_seed(0)
    config = transformers.CLIPConfig(text_config=size, vision_config=size | {"image_size": 32, "patch_size": 8})
    transformers.CLIPModel(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"crop_size": 32, "image_mean": [0.5, 0.5, 0.5]}')
    return str(folder)


class Striped(gym.ObservationWrapper):
    observation_space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def observation(self, observation):
        return stripes(observation, self.np_random)


def test_an_encoder_from_a_folder_serves_online_learning(pictures, small_clip, tmp_path):
    def make():
        return Striped(Match(gym.spaces.Discrete(2), gym.spaces.Discrete(2), lambda x: x))

    data = {"obs": pictures[0], "action": pictures[1], "done": np.ones(32)}
    settings = {"encoder": small_clip, "envs": 4, "horizon": 16}
    tutee.imitate(data, make, steps=64, settings=settings, out=tmp_path / "run")
    policy = tutee.resume(tmp_path / "run", 128, env=make)
    assert tutee.evaluate(policy)["mean_return"] > -0.5  # guessing scores −1
    assert tutee.record(policy, episodes=1).observation_shape == (32, 32, 3)


def test_an_unusable_encoder_is_explained(pictures, tmp_path):
    with pytest.raises(tutee.InputError, match="Could not load the image encoder"):
        clone({"obs": pictures[0], "action": pictures[1]}, encoder=str(tmp_path))
    with pytest.raises(tutee.InputError, match="these have none"):
        clone({"obs": pictures[1], "action": pictures[1]}, encoder=MODEL)
