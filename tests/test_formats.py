import json
import re
import warnings
from pathlib import Path

import av
import gymnasium as gym
import h5py
import minari
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from probes import Match, assert_same_dataset, clone

import tutee

FIXTURES = Path(__file__).parent / "fixtures"
PUBLIC = {  # episodes, steps, mean return, options
    "cs285_hopper.npz": (2, 2000, 3718, {}),
    "cs285_halfcheetah.npz": (2, 2000, 4035, {}),
    "minari": (25, 6729, 802.8, {}),
    "d3rlpy_cartpole.h5": (1582, 99_866, 99_866 / 1582, {}),
    "stable_baselines_pendulum.npz": (100, 20_000, -149.9, {}),
    "imitation_cartpole.npz": (57, 26_964, 473.1, {}),
    "lerobot_so101": (4, 1492, None, {}),
    "rllib_cartpole.json": (21, 4137, 197, {}),
    "human_peg.npz": (1, 2687, None, {}),
    "human_driving.csv": (1, 1535, None, {"obs": "speed", "action": "steering,throttle,brake"}),
    "open_bandit_bts.csv": (10_000, 10_000, 0.0069, {"obs": "user*,position", "action": "item_id", "reward": "click"}),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_data_loads_and_clones(public_data, name):
    episodes, steps, mean_return, options = PUBLIC[name]
    data = tutee.read(public_data / name, **options)
    summary = tutee.inspect(data)
    assert (summary["episodes"], summary["steps"]) == (episodes, steps)
    assert summary["mean_return"] == (mean_return and pytest.approx(mean_return, rel=5e-4))
    first, last = clone(data, steps=300).metrics[::2]
    assert last["loss"] < first["loss"]


def test_unclipped_public_actions_are_clipped(public_data, caplog):
    clone(public_data / "cs285_hopper.npz", "Hopper-v5", steps=1)
    assert [message[:3] for message in caplog.messages] == ["44%"]


def test_the_documented_lines_load_a_bare_array(public_data, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "data.md").read_text()
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", page, re.S) if ".npy" in block]
    monkeypatch.chdir(public_data)
    exec(code, names := {})
    assert names["demos"].episodes == names["demos"].terminated.sum() == 20
    assert tutee.evaluate(clone(names["demos"], "MountainCar-v0"))["mean_return"] > -160


def test_a_file_written_by_d3rlpy_2():
    """tests/fixtures/README.md has the lines that wrote it."""
    data = tutee.read(FIXTURES / "d3rlpy-2.8.1.h5")
    assert (data.format, data.action_space.values, data.observation_space.form) == ("d3rlpy", (0, 1, 2), "tuple")
    assert data.observations[:, 0].tolist() == list(range(24)) and data.lengths.tolist() == [2] * 12
    assert np.flatnonzero(data.terminated).tolist() == list(range(1, 24, 4))


COMPOSITE = spaces.Dict(
    camera=spaces.Box(0, 255, (32, 32, 3), np.uint8),
    rest=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 1, (2,))]),
)


def composite_env():
    return Match(COMPOSITE, spaces.MultiDiscrete([2, 3]), lambda x: np.array([0, 0]))


def write_minari(env, name, **options):
    collector = minari.DataCollector(env, **options)
    for episode in range(11):
        collector.reset(seed=episode)
        while not any(collector.step(collector.action_space.sample())[2:4]):
            pass
    with warnings.catch_warnings(action="ignore"):
        return collector.create_dataset(name)


@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize("make", [lambda: gym.make("CartPole-v1"), composite_env], ids=["box", "composite"])
def test_datasets_written_by_minari(request, storage, make):
    name = f"tests/{request.node.callspec.id}-v0"
    theirs = write_minari(make(), name, data_format=storage)
    data = tutee.read(name)
    assert_same_dataset(data, tutee.read(theirs.storage.data_path))
    assert data.lengths.tolist() == [len(episode) for episode in theirs]
    last = theirs[10].observations
    ours = data.next_observations[-1]
    np.testing.assert_array_equal(ours[-2:], (last["rest"][1] if isinstance(last, dict) else last)[-1, -2:])
    assert make().action_space.contains(clone(data, steps=1, minibatch=8).act(make().reset()[0]))


def test_a_minari_episode_without_its_last_observation_is_named():
    theirs = write_minari(gym.make("CartPole-v1"), "tests/short-v0")
    with h5py.File(Path(theirs.storage.data_path) / "main_data.hdf5", "a") as file:
        file["episode_3/observations"].resize(len(file["episode_3/actions"]), axis=0)
    with pytest.raises(tutee.InputError, match=r"episode_3 has (\d+) actions and \1 observations"):
        tutee.read("tests/short-v0")


def test_robomimic_is_split_by_demo_not_by_dones(tmp_path):
    with h5py.File(tmp_path / "lift.hdf5", "w") as file:
        for number in (10, 2):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"], demo["dones"], demo["states"] = np.zeros((4, 2)), [0, 1, 1, 1], np.zeros((4, 9))
            demo["obs/object"], demo["obs/eef"] = np.full((4, 3), number * 1.0), np.ones((4, 2))
    data = tutee.read(tmp_path / "lift.hdf5")
    assert (data.format, data.lengths.tolist(), data.observation_space.keys) == ("robomimic", [4, 4], ("eef", "object"))
    assert tutee.read(tmp_path / "lift.hdf5", obs="object").observations[[0, -1], 0].tolist() == [2, 10]


def write_video(path, shades):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=32, height=32)
        for shade in shades:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), shade, np.uint8), format="rgb24")))
        video.mux(stream.encode())


def write_parquet(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot_with_its_videos(tmp_path, version):
    rows, camera = np.arange(6), "observation.images.top"
    frame = pd.DataFrame({"observation.state": [[row, 1.0] for row in rows], "action": [[0.5]] * 6})
    frame = frame.assign(episode_index=rows // 3, frame_index=rows % 3, timestamp=rows % 3 / 10)
    features = {
        "observation.state": {"dtype": "float32", "shape": [2], "names": {"motors": ["pan", "lift"]}},
        camera: {"dtype": "video", "shape": [32, 32, 3], "names": ["height", "width", "channels"]},
    }
    if version == "v2.1":
        template = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
        for episode, part in frame.groupby("episode_index"):
            write_parquet(part, tmp_path / f"data/chunk-000/episode_{episode:06d}.parquet")
            write_video(
                tmp_path / template.format(episode_chunk=0, video_key=camera, episode_index=episode), 40 * part.index
            )
    else:
        template = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        write_parquet(frame, tmp_path / "data/chunk-000/file-000.parquet")
        write_video(tmp_path / template.format(video_key=camera, chunk_index=0, file_index=0), 40 * rows)
        places = {"chunk_index": 0, "file_index": 0, "from_timestamp": [0, 0.3]}
        listed = pd.DataFrame({"episode_index": [0, 1]} | {f"videos/{camera}/{key}": x for key, x in places.items()})
        write_parquet(listed, tmp_path / "meta/episodes/chunk-000/file-000.parquet")
    info = {"codebase_version": version, "fps": 10, "chunks_size": 1000, "video_path": template, "features": features}
    (tmp_path / "meta").mkdir(exist_ok=True)
    (tmp_path / "meta/info.json").write_text(json.dumps(info))
    plain = tutee.read(tmp_path)
    assert (plain.lengths.tolist(), plain.observation_space.names) == ([3, 3], ("pan", "lift"))
    policy = clone(plain, steps=1)
    assert policy.act({"lift": 1.0, "pan": 2.0}) == policy.act(frame.iloc[2]) == policy.act([2, 1])
    seen = tutee.read(tmp_path, obs=camera, shrink=2)
    assert seen.observation_shape == (16, 16, 3)
    np.testing.assert_allclose(seen.observations.mean(1), 40 * rows, atol=4)


def test_rllib_batches_are_joined_and_pickled_ones_refused(tmp_path):
    batches = [{"type": "SampleBatch", "eps_id": [7, 3], "obs": [[n], [n + 10]], "actions": [0, 1]} for n in (0, 1)]
    (tmp_path / "out.json").write_text("\n".join(map(json.dumps, batches)))
    assert tutee.read(tmp_path / "out.json").observations.ravel().tolist() == [10, 11, 0, 1]
    (tmp_path / "out.json").write_text(json.dumps(batches[0] | {"obs": "BCJNGGhA"}))
    with pytest.raises(tutee.InputError, match="never unpickles"):
        tutee.read(tmp_path / "out.json")


@pytest.mark.parametrize("name", ["more.npz", "more.hdf5", "more.parquet", "more.csv", "more-v0"])
def test_a_recording_reads_back_the_same(car_run, tmp_path, name):
    data = tutee.record(car_run, tmp_path / name, episodes=3)
    assert_same_dataset(tutee.read(tmp_path / name), data)
    assert data.returns.mean() == tutee.evaluate(car_run, episodes=3)["mean_return"]
    with pytest.raises(tutee.InputError, match="already exists"):
        tutee.record(car_run, tmp_path / name)


@pytest.mark.parametrize("name", ["more.npz", "more.hdf5", "more.parquet", "more-v0"])
def test_a_composite_recording_fits_its_environment_again(tmp_path, name):
    policy = tutee.train(composite_env, steps=4, settings={"envs": 2, "horizon": 2})
    data = tutee.record(policy, tmp_path / name, episodes=3, sample=True)
    assert_same_dataset(clone(tmp_path / name, composite_env, steps=1, minibatch=8).run.data, data)


def test_minari_opens_a_recording(car_run):
    data = tutee.record(car_run, minari.storage.get_dataset_path("mine/car-v0"), episodes=3)
    theirs = minari.load_dataset("mine/car-v0")
    assert (theirs.id, theirs.total_episodes, theirs.total_steps) == ("mine/car-v0", 3, len(data))
    assert theirs.recover_environment().spec.id == "MountainCar-v0"
    np.testing.assert_array_equal(theirs[0].observations[1:], data.next_observations[: data.lengths[0]])
