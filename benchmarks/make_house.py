"""Copies a finished run into the package as `house`, without its training state. The run came from:

tutee train --env tutee/ObjectNav-v0 --algo promptable --seed 10 --out RUN
"""

import shutil
import sys

import tutee
from tutee.runs.board import BOARD
from tutee.runs.policy import HOUSE

policy = tutee.load(sys.argv[1])
policy.run.checkpoint = policy.run.checkpoint._replace(state={})
shutil.rmtree(HOUSE, ignore_errors=True)
policy.save(HOUSE)
shutil.rmtree(HOUSE / BOARD)
