"""The house tasks' ids. This imports nothing heavy, since `import tutee` runs it."""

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
