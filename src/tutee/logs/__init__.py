"""Learning from logs with rewards. Nothing here steps a simulator."""
