"""Learners that improve a policy from rewards."""
