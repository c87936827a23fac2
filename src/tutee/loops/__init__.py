"""The training loops and the driver that runs them. Nothing here knows an algorithm."""
