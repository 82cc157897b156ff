"""One rank's agents, in step with the other ranks'."""

from typing import Any

import numpy as np

from cbl.deploy import payloads
from cbl.deploy.mpi.communicator import world
from cbl.deploy.mpi.partition import Region
from cbl.kernel.loop import Block
from cbl.kernel.monitor import DISTANCE, DIVERGED, Monitor, error, judge
from cbl.rules.base import Stepper
from cbl.rules.row import RowStepper
from cbl.simulate import Simulation


class RankStepper(RowStepper):
    """It exchanges messages across its borders before each step.

    Its monitor keeps the history and the bits of these agents alone, but stops with all the others.
    """

    def __init__(self, share: Simulation, region: Region) -> None:
        rule = payloads.row_rule(share.rule)
        super().__init__(rule, region.part, share.first_beliefs(), share.keys, share.seed)
        self.world, self.borders, self.status = world(), region.borders, share.status
        self.witness = 0  # the rank that last missed the target
        if rule.operator.is_compiled:
            self.exposed = np.concatenate([border.senders for border in self.borders])

    def update(self, block: Block, s: int, t: int) -> int:
        outgoing = {rank: payloads.encoded(self, senders) for rank, senders in self.borders}
        messages, self.status["step_peak"] = self.world.exchange(outgoing, self.status["step_peak"])
        payloads.deliver(self, messages, first_slot=len(self.state))
        return super().update(block, s, t)

    def advance(self, block: Block, monitor: Monitor) -> None:
        try:
            Stepper.advance(self, block, monitor)
        except payloads.NotFinite:
            self.status["outcome"] = DIVERGED

    def total(self, value: Any) -> Any:
        return self.world.total(value)

    def watch(self, monitor: Monitor) -> bool:
        target = self.status["target"]
        return judge(monitor, self.beliefs, bool(target and self._error(monitor) < target))

    def _error(self, monitor: Monitor) -> float:
        """Ask the rank that failed last time first: a test that passes reads every row."""
        ranks, first = self.world, self.world.rank == self.witness
        own = error(monitor, self.beliefs) if first else 0.0
        if ranks.largest(own) == np.inf:
            return np.inf
        own = own if first else error(monitor, self.beliefs)
        if (witness := ranks.largest(ranks.rank if own == np.inf else -1)) >= 0:
            self.witness = int(witness)
            return np.inf
        return ranks.total(own) if self.status["criterion"] == DISTANCE else 0.0
