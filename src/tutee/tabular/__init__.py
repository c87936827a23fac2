"""Exact answers for problems that fit in a table."""

from tutee.tabular.chain import Chain
from tutee.tabular.control import average_reward_iteration, policy_iteration, soft_value_iteration, value_iteration
from tutee.tabular.environment import TabularEnv
from tutee.tabular.inverse import match_occupancy, max_causal_entropy_irl
from tutee.tabular.mdp import MDP, policy_from_occupancy
from tutee.tabular.pomdp import POMDP, QMDP
from tutee.tabular.sources import from_counts, from_gymnasium, observed_occupancy
from tutee.tabular.transport import PartialTransport, partial_transport

__all__ = [
    "MDP",
    "POMDP",
    "QMDP",
    "Chain",
    "PartialTransport",
    "TabularEnv",
    "average_reward_iteration",
    "from_counts",
    "from_gymnasium",
    "match_occupancy",
    "max_causal_entropy_irl",
    "observed_occupancy",
    "partial_transport",
    "policy_from_occupancy",
    "policy_iteration",
    "soft_value_iteration",
    "value_iteration",
]
