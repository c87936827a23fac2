"""Training seconds that `imitation`'s DAgger needs to reach a return, at its defaults with standardised inputs.

usage: dagger_peer.py TASK DEMOS.npz TARGET CAP_SECONDS SEED, in its venv. Its Gymnasium has only the v4 tasks.
"""

import json
import sys
import tempfile
import time

import numpy as np
import torch
from imitation.algorithms import bc, dagger
from imitation.data.types import Trajectory
from imitation.policies.base import FeedForward32Policy, NonTrainablePolicy, NormalizeFeaturesExtractor
from imitation.util import logger
from imitation.util.util import make_vec_env
from published import expert
from stable_baselines3.common.evaluation import evaluate_policy


class Expert(NonTrainablePolicy):
    def _choose_action(self, observation: np.ndarray) -> np.ndarray:
        return expert(observation)


task, demos, (target, cap, seed) = sys.argv[1], np.load(sys.argv[2]), map(int, sys.argv[3:])
torch.manual_seed(seed)
torch.set_num_threads(1)
rng, quiet = np.random.default_rng(seed), logger.configure(tempfile.mkdtemp(), [])
env, held = (make_vec_env(f"{task}-v4", n_envs=count, rng=rng) for count in (1, 10))
spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
policy = FeedForward32Policy(**spaces, lr_schedule=lambda _: 1, features_extractor_class=NormalizeFeaturesExtractor)
cloner = bc.BC(**spaces, rng=rng, policy=policy, custom_logger=quiet)
shown = Trajectory(np.vstack([demos["observations"], demos["next_observations"][-1]]), demos["actions"], None, False)
trainer = dagger.SimpleDAggerTrainer(
    venv=env,
    scratch_dir=tempfile.mkdtemp(),
    expert_policy=Expert(**spaces),
    rng=rng,
    expert_trajs=[shown],
    bc_trainer=cloner,
    custom_logger=quiet,
)
seconds, score = 0.0, -np.inf
while seconds < cap and score < target:
    began = time.perf_counter()
    trainer.train(1, bc_train_kwargs={"progress_bar": False, "log_rollouts_venv": None})  # one round
    seconds += time.perf_counter() - began
    score = float(evaluate_policy(trainer.policy, held, 10)[0])
print(json.dumps({"seconds": seconds, "rounds": trainer.round_num, "return": score}))
