"""A person's weights for a promptable policy, inferred from what they show, pick and say."""
