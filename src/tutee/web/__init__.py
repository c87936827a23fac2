"""The local page for steering a policy."""
