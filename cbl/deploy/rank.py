"""One rank's agents, in step with the other ranks'."""

import numpy as np

from cbl.deploy import post
from cbl.deploy.split import Region
from cbl.deploy.team import Team
from cbl.kernel.loop import Block
from cbl.kernel.monitor import CONVERGED, DISTANCE, DIVERGED, Monitor, error, judge
from cbl.rules.base import Process, RowProcess


class RankProcess(Process):
    """A `RowProcess` that swaps messages across its borders before each step.

    Its monitor keeps the history and the bits of these agents alone, but stops with all the others.
    """

    def __init__(self, team: Team, region: Region, own: RowProcess, everyone: int) -> None:
        self.team, self.borders, self.own, self.state = team, region.borders, own, own.state
        self.everyone, self.witness = everyone, 0  # the rank that last missed the target
        # Under a monitor that has already stopped, the kernel takes one step and returns.
        self.pacer = Monitor.create(own.crew.m, np.zeros(0, np.int64), outcome=CONVERGED)

    def advance(self, block: Block, monitor: Monitor) -> None:
        status, own = monitor.status[0], self.own
        own.advance(block, self.pacer, listen=False)
        for s in range(len(block.index)):
            try:
                mail = {rank: post.encoded(own, speakers) for rank, speakers in self.borders}
            except OverflowError:
                status["outcome"] = DIVERGED
                return
            messages, status["step_peak"] = self.team.swap(mail, status["step_peak"])
            post.deliver(own, messages, first_slot=len(self.state))
            # Shown the next step too, an agent speaks into the spare box while its row is cached.
            own.advance(Block(block.rows, block.index[s : s + 2]), self.pacer, speak=False)
            own.crew = own.crew._replace(inbox=own.crew.spare, spare=own.crew.inbox)
            status["step"], status["bits"] = self.pacer.status[["step", "bits"]].item()
            if self.watch(monitor):
                return

    def settle(self) -> None:
        self.own.settle()

    def watch(self, monitor: Monitor) -> bool:
        target = monitor.status[0]["target"]
        return judge(monitor, self.state, bool(target and self._error(monitor) < target))

    def _error(self, monitor: Monitor) -> float:
        """Ask the rank that failed last time first: a test that passes reads every row."""
        team, first = self.team, self.team.rank == self.witness
        own = error(monitor, self.state, self.everyone) if first else 0.0
        if team.largest(own) == np.inf:
            return np.inf
        own = own if first else error(monitor, self.state, self.everyone)
        if (witness := team.largest(team.rank if own == np.inf else -1)) >= 0:
            self.witness = int(witness)
            return np.inf
        return team.total(own) if monitor.status[0]["criterion"] == DISTANCE else 0.0
