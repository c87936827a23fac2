"""The ids of tutee's own tasks. This imports nothing heavy, since `import tutee` runs it."""

from types import ModuleType


def register(gymnasium: ModuleType) -> None:
    for task in ("ObjectNav", "FleeNav"):
        gymnasium.register(
            f"tutee/{task}-v0",
            entry_point="tutee.houses.environment:HouseEnv",
            vector_entry_point="tutee.houses.environment:HouseVectorEnv",
            disable_env_checker=True,  # its passive checks take a vector reward for a mistake
            kwargs={"task": task},
        )
    gymnasium.register("tutee/CartPole-v1", "tutee.envs.functional:CartPole", 475.0, max_episode_steps=500)
    gymnasium.register("tutee/Pendulum-v1", "tutee.envs.functional:Pendulum", max_episode_steps=200)
