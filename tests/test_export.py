import json

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from probes import Match, clone

import tutee
from tutee.nets.tracing import Graph

rng = np.random.default_rng(0)
X = rng.normal(1000, 5, (200, 2)).astype(np.float32)
IMAGES = rng.integers(256, size=(200, 20, 24, 3), dtype=np.uint8)


def exported(policy, folder):
    tutee.export(policy, folder / "policy.onnx")
    return onnxruntime.InferenceSession(folder / "policy.onnx")


def physical():
    return Match(spaces.Box(0, 2000, (2,)), spaces.Box(0, 100, (1,)), None)


CASES = {
    "physical units": (X, np.clip(50 + 8 * (X[:, :1] - 1000), 0, 100), physical),
    "labels with gaps": (X, np.array([-1, 2, 5])[np.digitize(X[:, 0], [998, 1002])], None),
    "text": (X, np.where(X[:, 0] > 1000, "<up>", "down"), None),
    "several choices": (X, (X > 1000) * [1, 3], None),
    "images": (IMAGES, IMAGES[:, 0, 0] / 255, None),
}


@pytest.mark.parametrize("case", CASES)
def test_onnx_gives_the_actions_of_act(tmp_path, case):
    seen, actions, env = CASES[case]
    policy = clone({"obs": seen, "action": actions}, env, steps=100, minibatch=32)
    session = exported(policy, tmp_path)
    for count in (1, 7):
        result, expected = (
            session.run(None, {"observation": seen[:count].astype(np.float32)})[0],
            policy.act(seen[:count]),
        )
        assert result.dtype == expected.dtype
        assert result == pytest.approx(expected, abs=1e-4)


def test_names_and_categories_travel_inside(tmp_path):
    light = np.where(X[:, 1] > 1000, "red", "green")
    table = {"obs_speed": X[:, 0], "obs_light": light, "action_pedal": X[:, 0] / 10, "action_horn": light}
    policy = clone(table, steps=200)
    session = exported(policy, tmp_path)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["observation_columns"] == ["obs_speed", "obs_light"]
    code = metadata["observation_categories"]["obs_light"].index("red")
    ((pedal, horn),) = session.run(None, {"observation": np.float32([[1001, code]])})[0]
    expected = policy.act({"obs_speed": 1001, "obs_light": "red"})
    assert [pedal, metadata["action_categories"]["action_horn"][int(horn)]] == [pytest.approx(expected[0]), "red"]


def test_history_is_a_second_input_and_output(tmp_path):
    policy = clone({"obs": X, "action": np.roll(X[:, 0], 2)}, steps=100, history=3)
    session = exported(policy, tmp_path)
    memory = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    for row in X[:5]:
        action, memory = session.run(None, {"observation": row[None], "memory": memory})
        np.testing.assert_allclose(action[0], policy.act(row), rtol=1e-6)


def test_a_model_that_disagrees_is_not_kept(car_run, tmp_path, monkeypatch):
    monkeypatch.setattr(Graph, "tanh", lambda graph, x: x * -1.0)
    with pytest.raises(tutee.TuteeError, match="differs from the policy"):
        tutee.export(car_run, tmp_path / "policy.onnx")
    assert not list(tmp_path.iterdir())
