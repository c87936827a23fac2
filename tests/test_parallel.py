import json
import os
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from probes import demonstrate, drift_expert
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tutee
from tutee.core.settings import parse_lists
from tutee.sweeps.sweep import _interquartile_mean, _interval

SMALL = ["--set", "envs=8", "--set", "horizon=16", "--set", "minibatch=32"]
# Each process checks the shared update against its own on the joined batch.
SAME_UPDATE = """
import sys, jax, numpy as np, tutee
tutee.join(sys.argv[1], 2, int(sys.argv[2]))
from jax.experimental.multihost_utils import process_allgather
from probes import Drift, demonstrate, drift_expert
from tutee.core.trees import named
from tutee.loops.on_policy import _update
from tutee.loops.team import Team

shared, gaps = Team.update, []
def compared(self, learner, state, lesson, bits):
    result = shared(self, learner, state, lesson, bits)
    parts = process_allgather(lesson.agent)
    assert not np.array_equal(*parts.observation)
    joined = jax.tree.map(lambda both: np.concatenate(both, 1), parts)
    alone = named(_update(learner, state, lesson._replace(agent=joined), bits)[0])
    gaps.append(max(np.abs(array - alone[name]).max() for name, array in named(result[0]).items()))
    return result
Team.update = compared
settings = {"envs": 8, "horizon": 16, "minibatch": 32}
policy = tutee.imitate(demonstrate("Drift-v0", drift_expert, 2), Drift, steps=201, settings=settings)
assert len(gaps) == 2 and max(gaps) < 1e-4 and policy.steps == 201, gaps
"""


def pair(line, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return [subprocess.Popen([sys.executable, *line(address, str(rank))], **options) for rank in range(2)]


def saved_steps(folder):
    """Waits for the first checkpoint after the start."""
    for _ in range(2400):
        if (folder / "run.json").exists() and (steps := tutee.load(folder).steps):
            return steps
        time.sleep(0.1)
    pytest.fail("No checkpoint was saved.")


def test_two_processes_make_the_update_that_one_makes_on_the_joined_batch(tmp_path):
    for process in pair(lambda address, rank: ["-c", SAME_UPDATE, address, rank], tmp_path):
        errors = process.communicate(timeout=240)[1]
        assert process.returncode == 0, errors


def test_a_lost_process_gives_an_error_and_a_run_that_resumes(tmp_path):
    line = ["-m", "tutee", "train", "--env", "probes:Buffet", "--algo", "promptable", "--out", "run", *SMALL]
    line += ["--steps", "100000000", "--processes", "2"]
    leader, other = pair(lambda address, rank: [*line, "--coordinator", address, "--process-id", rank], tmp_path)
    with leader, other:
        try:
            saved_steps(tmp_path / "run")
            other.kill()
            errors = leader.communicate(timeout=120)[1]
        finally:
            leader.kill()
            other.kill()
    assert leader.returncode == 1 and "Contact with another process was lost" in errors and "Traceback" not in errors
    steps = tutee.load(tmp_path / "run").steps + 200
    assert tutee.resume(tmp_path / "run", steps).steps == steps


@pytest.mark.slow
def test_two_devices_give_the_policy_that_one_does(command, tmp_path):
    two = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    line = ["train", "--env", "CartPole-v1", "--steps", 384, "--out", "run", "--set", "devices=2", *SMALL]
    assert command(*line, env=two).returncode == 0
    alone = tutee.train("CartPole-v1", steps=384, settings={"envs": 8, "horizon": 16, "minibatch": 32})
    kernels = [
        one.run.checkpoint.policy["weights"]["layers"][-1]["kernel"] for one in (alone, tutee.load(tmp_path / "run"))
    ]
    np.testing.assert_allclose(*kernels, atol=1e-5)
    with pytest.raises(tutee.InputError, match="JAX sees 1"):
        tutee.train("CartPole-v1", settings={"devices": 2})


def test_a_sweep_survives_a_lost_worker_and_continues_when_repeated(command, tmp_path):
    np.savez(tmp_path / "demos.npz", **demonstrate("Drift-v0", drift_expert, 4))
    line = ["sweep", "imitate", "demos.npz", "--env", "probes:Drift-v0", "--algo", "bc", "--out", "all", "--json"]
    line += ["--grid", "rate=2e-3,1e-9", "--set", "hidden=[8]", "--set", "minibatch=16", "--episodes", 4]
    line += ["--steps", 1_000_000, "--seeds"]  # it must outlast the wait for its first checkpoint
    seen = {}

    def lose_the_workers():
        seen["steps"] = saved_steps(tmp_path / "all" / "case-0-seed-0")
        lines = {
            one: " ".join(one.cmdline())
            for one in psutil.Process().children(recursive=True)
            if one.status() != "zombie"
        }
        seen["server"] = any("dashboard.py" in text for text in lines.values())
        for process in (one for one, text in lines.items() if text.startswith("ray::work")):
            process.kill()

    (killer := threading.Thread(target=lose_the_workers)).start()
    first = command(*line, 1)
    killer.join()
    assert first.returncode == 0 and "continues from its last checkpoint" in first.stderr, first.stderr
    good, bad = json.loads(first.stdout)["table"]
    assert good["settings"] == {"rate": 2e-3} and good["iqm"] > bad["iqm"] and not seen["server"]
    assert tutee.load(tmp_path / "all" / "case-0-seed-0").steps == 1_000_000 > seen["steps"]
    assert "rate=0.002" in (tmp_path / "all" / "report.html").read_text()
    assert command(*line, 1).stdout == first.stdout
    np.savez(tmp_path / "demos.npz", **demonstrate("Drift-v0", lambda seen: -drift_expert(seen), 4))
    assert "other settings" in command(*line, 1).stderr


def test_a_bad_sweep_is_refused_before_ray_starts(tmp_path):
    for options, message in [
        ({"grid": {"rate": [1e-3, -1]}}, "rate cannot be -1"),
        ({"grid": {"algo": ["ppo", "bc"]}}, "belongs to tutee imitate"),
        ({"grid": {"rate": [1] * 200, "clip": [1] * 200}}, "120,000 runs"),
        ({"grid": {"algo": ["ppo", "mpc"]}}, "use dqn, mcts or ppo"),
        ({"seeds": 0}, "seeds cannot be 0"),
    ]:
        with pytest.raises(tutee.InputError, match=message):
            tutee.sweep("train", env="CartPole-v1", out=tmp_path / "all", **options)
    assert not (tmp_path / "all").exists()


def test_a_grid_is_read_as_people_type_it():
    typed = ["rate=1e-3, 3e-4", "algo=ppo,trpo", "hidden=[8,8],[16]", "memory=[true, false]", "clip=0.1", "clip=0.2"]
    assert list(parse_lists(typed, "--grid").values()) == [
        [1e-3, 3e-4],
        ["ppo", "trpo"],
        [[8, 8], [16]],
        [True, False],
        [0.1, 0.2],
    ]


def test_a_sweeps_summary_ignores_the_outer_quarters():
    assert _interquartile_mean([100, 0, 2, 1]) == 1.5 and _interquartile_mean([0, 1, 5]) == 2
    assert _interval([3.0, 7.0]) == [3, 7]


def test_tensorboard_reads_the_metrics_of_a_resumed_run(tmp_path):
    tutee.imitate(demonstrate("Drift-v0", drift_expert, 2), steps=250, out=tmp_path / "run")
    metrics = tutee.resume(tmp_path / "run", 500).metrics
    events = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload().Scalars("loss")
    assert [(one.step, one.value) for one in events] == [(row["steps"], row["loss"]) for row in metrics]
