import io
import zipfile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from probes import assert_same_dataset, clone

import tutee
from tutee.data.stored import load_dataset, save_dataset

ROWS = np.arange(60)


def test_a_one_step_episode_survives_storage(tmp_path):
    data = tutee.read({"observations": [[0.0], [1.0]], "actions": [1], "terminals": [True]})
    save_dataset(data, tmp_path / "data")
    assert_same_dataset(data, stored := load_dataset(tmp_path / "data"))
    assert stored.transitions().next_observation.tolist() == [[1]]


def test_no_transition_crosses_a_timeout():
    def pairs(**more):
        steps = tutee.read(
            {"obs": [0, 1, 2, 100, 101], "action": [0] * 5, "timeouts": [0, 0, 1, 0, 0], **more}
        ).transitions()
        return np.hstack([steps.observation, steps.next_observation]).tolist()

    assert pairs() == [[0, 1], [1, 2], [100, 101]]
    assert pairs(next_obs=[1, 2, 3, 101, 102]) == [[0, 1], [1, 2], [2, 3], [100, 101], [101, 102]]


def test_end_flags_are_made_consistent():
    data = tutee.read({"obs": [0, 1, 2], "action": [0] * 3, "terminals": [[1], [0], [0]], "timeouts": [1, 0, 0]})
    assert (data.terminated.tolist(), data.truncated.tolist()) == ([1, 0, 0], [0, 0, 1])


def test_the_step_limit_splits_data_without_timeouts():
    data = {"observations": np.zeros((450, 3)), "actions": np.zeros((450, 1)), "terminals": np.zeros(450)}
    assert clone(data, "Pendulum-v1", steps=1).run.data.lengths.tolist() == [200, 200, 50]


def test_an_unflagged_jump_is_reported():
    arrays = {"obs": 0.1 * ROWS + 20 * (ROWS >= 37), "action": ROWS % 2}
    (warning,) = tutee.inspect(arrays)["warnings"]
    assert "row 37: obs jumps from 3.6 to 23.7" in warning
    assert tutee.inspect(arrays | {"done": ROWS == 36})["warnings"] == []


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"obs": np.ones(60)}, "Constant observation columns"),
        ({"obs": 1.7e9 + ROWS * 0.1}, "too large to keep their small changes"),
        ({"action": ROWS % 3 * 1.0}, "--action-type discrete"),
        ({"action": ["go", "go.", "stop"] * 20}, "both 'go' and 'go.'"),
        ({"done": ROWS % 20 > 16}, "have a single step"),
        ({"done": ROWS == 7, "episode": ROWS // 30}, "row 7: an end flag is set inside an episode"),
    ],
)
def test_suspicious_data_is_reported(arrays, message):
    assert message in " ".join(tutee.inspect({"obs": np.sin(ROWS), "action": ROWS % 2} | arrays)["warnings"])


@pytest.mark.parametrize("bad", [1e300, np.nan, np.inf])
def test_a_bad_number_in_an_array_is_named(bad):
    seen = np.zeros((60, 3))
    seen[41, 2] = bad
    with pytest.raises(tutee.InputError, match=r"episode 2, row 41, column observations: .* \(entry 2\)"):
        tutee.read({"observations": seen, "actions": ROWS, "terminals": ROWS % 20 == 19})


def test_arrays_of_unequal_length_are_named():
    with pytest.raises(tutee.InputError, match="rewards has 59 rows, but actions has 60"):
        tutee.read({"observations": ROWS, "actions": ROWS, "rewards": ROWS[1:]})


SWING = np.stack([np.cos(ROWS), np.sin(ROWS), np.sin(ROWS)], 1)


@pytest.mark.parametrize(
    ("env", "arrays", "message"),
    [
        ("Pendulum-v1", {"actions": 20 * np.sin(ROWS)}, r"actions?: it ranges from -20 to .* bounds .* -2 to 2"),
        ("Pendulum-v1", {"observations": 30 * SWING}, r"column observation_\d: it ranges from"),
        ("CartPole-v1", {}, r"shape \(3,\), but CartPole-v1 has shape \(4,\)"),
        (
            "MountainCar-v0",
            {"observations": np.zeros((60, 2)), "actions": ROWS % 4},
            "row 3, column action: 3 is not one",
        ),
        ("Pendulum-v1", {"actions": ["left", "right"] * 30}, "has text in its actions"),
    ],
)
def test_data_that_does_not_fit_the_environment_is_refused(tmp_path, env, arrays, message):
    with pytest.raises(tutee.InputError, match=message):
        tutee.imitate({"observations": SWING, "actions": np.sin(ROWS)} | arrays, env, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_unclipped_actions_are_clipped_with_one_line(caplog):
    policy = clone({"observations": SWING, "actions": 3 * np.sin(ROWS)}, "Pendulum-v1", steps=1)
    assert np.abs(policy.run.data.actions).max() == 2
    assert ["were clipped" in message for message in caplog.messages] == [True]


def test_a_small_file_that_declares_a_huge_array_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**11, 10)})
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, h5py.File(tmp_path / "huge.hdf5", "w") as file:
        for key in ("observations", "actions"):
            archive.writestr(f"{key}.npy", header.getvalue())
            file.create_dataset(key, (10**11, 10), "f4", chunks=True)
    for name in ("huge.npz", "huge.hdf5"):
        with pytest.raises(tutee.InputError, match=r"too large for memory: 8\.0 TB"):
            tutee.read(tmp_path / name)


def test_pickles_are_never_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    traps = np.array([Trap()] * 60)
    np.savez(tmp_path / "aside.npz", observations=ROWS, actions=ROWS, infos=traps)
    np.savez(tmp_path / "within.npz", observations=traps, actions=ROWS)
    assert len(tutee.read(tmp_path / "aside.npz")) == 60
    with pytest.raises(tutee.InputError, match="never unpickles"):
        tutee.read(tmp_path / "within.npz")
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("suffix", [".npz", ".hdf5", ".parquet", ".jsonl", ".npy", ".pkl"])
def test_a_damaged_or_foreign_file_is_named(tmp_path, suffix):
    (tmp_path / f"log{suffix}").write_text("not data")
    with pytest.raises(tutee.InputError, match=f"log{suffix}"):
        tutee.read(tmp_path / f"log{suffix}")


def test_a_small_parquet_file_of_huge_text_is_refused(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), ["x" * 500_000])
    pq.write_table(
        pa.table({"obs": text, "action": np.zeros(10**6)}),
        tmp_path / "log.parquet",
        store_schema=False,
        write_statistics=False,
    )
    with pytest.raises(tutee.InputError, match="A text column is too large"):
        tutee.read(tmp_path / "log.parquet")
