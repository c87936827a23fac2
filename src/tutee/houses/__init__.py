"""A house simulator with rewards for several objectives, in JAX."""
