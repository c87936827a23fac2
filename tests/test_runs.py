import gc
import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from probes import Drift, assert_same_arrays, clone, demonstrate, drift_expert

import tutee
from tutee.imitation.adversarial import Adversarial
from tutee.imitation.cloning import Cloner
from tutee.runs.run import exclusive


def everything(folder):
    return tutee.load(folder).run.checkpoint[:2]


@pytest.fixture
def copied_run(car_run, tmp_path):
    return shutil.copytree(car_run, tmp_path / "run")


@pytest.mark.parametrize(
    ("algo", "half", "whole"),
    [("bc", 100, 200), ("bc", 70, 130), ("gail", 4096, 8192), ("gail", 3000, 7000), ("gail-trpo", 3000, 5000)],
)
def test_resuming_equals_never_stopping(car_demos, tmp_path, algo, half, whole):
    for name, steps in (("halves", half), ("whole", whole)):
        tutee.imitate(car_demos, "MountainCar-v0", algo, steps=steps).save(tmp_path / name)
    assert tutee.resume(tmp_path / "halves", whole).steps == whole
    assert_same_arrays(everything(tmp_path / "halves"), everything(tmp_path / "whole"))


def test_a_run_from_an_env_function_resumes_with_that_function(tmp_path):
    for name, steps in (("halves", 3000), ("whole", 5000)):
        tutee.train(Drift, steps=steps, out=tmp_path / name)
    with pytest.raises(tutee.InputError, match="names no environment"):
        tutee.resume(tmp_path / "halves", 5000)
    tutee.resume(tmp_path / "halves", 5000, env=Drift)
    assert_same_arrays(everything(tmp_path / "halves"), everything(tmp_path / "whole"))


@pytest.mark.parametrize("algo", ["bc", "gail"])
def test_a_few_steps_are_run_exactly(car_demos, algo):
    one, few = (tutee.imitate(car_demos, "MountainCar-v0", algo, steps=steps) for steps in (1, 7))
    assert (one.steps, few.steps) == (1, 7)
    assert not np.array_equal(*(p.run.checkpoint.policy["weights"]["layers"][0]["kernel"] for p in (one, few)))


SELF_STOPPING = [
    "imitate",
    "demos.npz",
    "--env",
    "probes:Drift-v0",
    "--set",
    "check_every=8192",
    "--set",
    "max_steps=65536",
]


def start(folder, out):
    """A command, once it has made its run folder."""
    process = subprocess.Popen(
        [sys.executable, "-m", "tutee", *SELF_STOPPING, "--out", out], cwd=folder, stderr=subprocess.PIPE, text=True
    )
    while not (folder / out).exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    np.savez(folder / "demos.npz", **demonstrate("Drift-v0", drift_expert, 4))
    start(folder, "whole").communicate()
    return folder


@pytest.mark.parametrize(("sent", "delay"), [(signal.SIGKILL, 0), (signal.SIGINT, 1.0), (signal.SIGTERM, 0.3)])
def test_an_interrupted_run_opens_and_ends_as_if_undisturbed(undisturbed, sent, delay):
    process = start(undisturbed, sent.name)
    time.sleep(delay)
    process.send_signal(sent)
    assert "Traceback" not in process.communicate()[1]
    assert tutee.load(undisturbed / sent.name).act([0.0]).shape == (1,)
    resumed = tutee.resume(undisturbed / sent.name)
    assert_same_arrays(everything(undisturbed / sent.name), everything(undisturbed / "whole"))
    assert tutee.evaluate(resumed) == tutee.evaluate(undisturbed / "whole")


def test_a_full_disk_keeps_the_last_checkpoint(copied_run, command):
    before = everything(copied_run)
    limit = "import resource, tutee.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); c.main()"
    line = [sys.executable, "-c", limit, "resume", copied_run, "--steps", "8192"]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "last checkpoint is intact" in result.stderr and "Traceback" not in result.stderr
    assert_same_arrays(before, everything(copied_run))
    assert max(row["steps"] for row in tutee.load(copied_run).metrics) == 4096
    assert tutee.resume(copied_run, 8192).steps == 8192


def test_divergence_stops_with_a_finite_checkpoint(tmp_path):
    with pytest.raises(tutee.DivergedError, match="learning rate"):
        tutee.train(Drift, settings={"rate": 1e38}, out=tmp_path / "run")
    assert np.isfinite(tutee.load(tmp_path / "run").act([0.3])).all()


def test_a_fresh_process_gives_identical_actions(tmp_path):
    seen = np.random.default_rng(0).normal(1000, 1, (100, 2))
    policy = clone({"obs": seen, "action": seen[:, :1] - 1000}, steps=100)
    policy.save(tmp_path / "run")
    code = f"import tutee; print(tutee.load({str(tmp_path / 'run')!r}).act({seen.tolist()}).tolist())"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == policy.act(seen).tolist()


def test_a_run_is_never_overwritten(car_demos, copied_run):
    before = everything(copied_run)
    with pytest.raises(tutee.InputError, match="already exists"):
        tutee.imitate(car_demos, out=copied_run)
    with pytest.raises(tutee.InputError, match="already exists"):
        clone(car_demos, steps=1).save(copied_run)
    with pytest.raises(tutee.InputError, match="already run 4,096"):
        tutee.resume(copied_run, 100)
    with exclusive(copied_run), pytest.raises(tutee.InputError, match="Another process"):
        tutee.resume(copied_run, 8192)
    assert tutee.resume(copied_run).steps == 4096
    assert_same_arrays(before, everything(copied_run))


def test_a_loaded_run_saves_whole(car_run, tmp_path):
    tutee.load(car_run).save(tmp_path / "copy")
    assert_same_arrays(everything(car_run), everything(tmp_path / "copy"))
    assert tutee.resume(tmp_path / "copy", 4100).steps == 4100


def test_the_plan_records_settings_and_versions(car_run):
    plan = json.loads((car_run / "run.json").read_text())
    assert (plan["format"], plan["env"], plan["settings"]["discount"]) == (1, "MountainCar-v0", 0.99)
    assert plan["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("run.json", '{"format": 99}', "Upgrade tutee"),
        ("run.json", "{", "damaged"),
        ("checkpoint.safetensors", "", "damaged"),
    ],
)
def test_an_unreadable_run_is_explained(copied_run, file, content, message):
    (copied_run / file).write_text(content)
    with pytest.raises(tutee.InputError, match=message):
        tutee.load(copied_run)


def test_init_starts_from_another_policy(car_demos):
    parent = clone(car_demos, "MountainCar-v0")
    child = tutee.train("MountainCar-v0", init=parent, steps=2048)
    assert (child.act(car_demos["observations"]) == parent.act(car_demos["observations"])).mean() > 0.95
    with pytest.raises(tutee.InputError, match="hidden comes from the --init policy"):
        tutee.train("MountainCar-v0", init=parent, settings={"hidden": [8]})
    with pytest.raises(tutee.InputError, match=r"shape \(4,\).*shape \(2,\)"):
        tutee.train("CartPole-v1", init=parent)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"rat": 1}}, "Did you mean rate"),
        ({"settings": {"rate": -1}}, "rate cannot be -1"),
        ({"settings": {"rate": float("inf")}}, "finite"),
        ({"settings": {"hidden": [10**9]}}, "hidden cannot be"),
        ({"settings": {"envs": 60_000, "horizon": 60_000}}, "too large for memory"),
        ({"steps": 0}, "steps cannot be 0"),
        ({"seed": -1}, "seed cannot be"),
        ({"algo": "bc"}, "belongs to tutee imitate"),
        ({"config": "absent.toml"}, "Could not read absent.toml"),
        ({"env_args": {"colour": 1}}, "colour"),
    ],
)
def test_bad_options_stop_before_a_folder_is_made(tmp_path, options, message):
    with pytest.raises(tutee.InputError, match=message):
        tutee.train("CartPole-v1", out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("algo", ["gail", "gail-trpo"])
def test_a_cloned_mixture_goes_on_learning_online(algo):
    demos = demonstrate("Drift-v0", drift_expert, 8)
    policy = tutee.imitate(demos, "Drift-v0", algo, init=clone(demos), steps=6144)
    assert policy.run.plan.network.modes == 4
    assert tutee.evaluate(policy)["mean_return"] > -3  # standing still scores about −12


@pytest.mark.parametrize(("algo", "learner"), [("bc", Cloner), ("gail", Adversarial)])
def test_an_update_is_traced_once(car_demos, monkeypatch, algo, learner):
    traces, update = [], learner.update
    monkeypatch.setattr(learner, "update", lambda *arguments: traces.append(1) or update(*arguments))
    for seed in (0, 1):
        tutee.imitate(car_demos, "MountainCar-v0", algo, seed=seed, steps=4150, settings={"hidden": [7]})
    assert len(traces) == 1


def test_an_interrupt_during_garbage_collection_still_stops_the_run(tmp_path):
    def interrupt_once(*_):
        gc.callbacks.remove(interrupt_once)
        raise KeyboardInterrupt

    class Interrupted(Drift):
        def step(self, action):
            if self.age == 3:
                gc.callbacks.append(interrupt_once)
                gc.collect(0)  # a full one takes a second late in the suite
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        tutee.train(Interrupted, steps=4096, out=tmp_path / "run")
    assert tutee.load(tmp_path / "run").steps == 2048
