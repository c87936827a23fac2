"""What earlier releases wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from probes import drift_expert

import tutee

STORED = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED, SEEN = json.loads((STORED / "actions.json").read_text()), [[-0.5], [0.1]]


@pytest.mark.parametrize("name", ["bc", "gail", "iql", "promptable", "sac", "mpc", "airl", "dagger"])
def test_a_run_opens_and_resumes(tmp_path, name):
    policy = tutee.load(shutil.copytree(STORED / name, tmp_path / name))
    actions = policy.act(np.eye(3) if name == "promptable" else SEEN)
    np.testing.assert_allclose(actions.ravel(), EXPECTED[name], atol=1e-3 if name == "mpc" else 1e-5)
    assert tutee.resume(tmp_path / name, 300, expert=drift_expert if name == "dagger" else None).steps == 300


@pytest.mark.parametrize("name", ["drift.npz", "drift.hdf5", "drift.parquet", "drift.csv", "drift-v0"])
def test_a_recording_opens_whole(name):
    data = tutee.read(STORED / "datasets" / name)
    totals = [column.sum() for column in (data.observations, data.actions, data.rewards)]
    assert data.lengths.tolist() == [25, 25] and totals == pytest.approx(EXPECTED["datasets"], rel=1e-5)


def test_a_reward_opens():
    assert tutee.load_reward(STORED / "reward.safetensors")(SEEN) == pytest.approx(EXPECTED["reward"], abs=1e-5)
