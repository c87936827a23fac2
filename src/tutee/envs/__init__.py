"""Simulators behind one batched interface."""
