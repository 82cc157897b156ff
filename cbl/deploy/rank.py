"""One rank's agents, in step with the other ranks'."""

import numpy as np

from cbl.deploy import post
from cbl.deploy.split import Region
from cbl.deploy.team import Team
from cbl.kernel.loop import Block
from cbl.kernel.monitor import CONVERGED, DIVERGED, Monitor, record, watch
from cbl.rules.base import RowProcess


class RankProcess:
    """A `RowProcess` that swaps messages across its borders before each step.

    Its monitor keeps the history and the bits of these agents alone, but stops with all the others.
    """

    def __init__(
        self, team: Team, region: Region, own: RowProcess, monitor: Monitor, everyone: int
    ) -> None:
        self.team, self.borders, self.own, self.state = team, region.borders, own, own.state
        status, m, n = monitor.status[0], own.crew.m, len(own.state)
        self.target, self.by_distance = float(status["target"]), bool(status["by_distance"])
        self.share = n / everyone
        # Under a monitor that has already stopped, the kernel takes one step and returns.
        self.pacer = Monitor.create(m, monitor.optimal, outcome=CONVERGED)
        # What these agents must meet if the whole network is to. For beliefs it is also enough.
        allowed = self.target / self.share if self.by_distance else self.target
        self.probe = Monitor.create(
            m, monitor.optimal, target=allowed, by_distance=self.by_distance
        )
        self.doubter = 0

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

    def watch(self, monitor: Monitor) -> bool:
        """Give the monitor the whole network's verdict, as a target that is met or is not there."""
        if self.target:
            met, status = self._target_is_met(), monitor.status[0]
            status["target"] = np.inf if met else 0.0
            status["met_since"] = status["met_since"] if met else -1
        return watch(monitor, self.state)

    def _target_is_met(self) -> bool:
        """Ask the rank that failed last time first: a test that passes reads every row."""
        team = self.team
        if team.largest(team.rank == self.doubter and self._falls_short()):
            return False
        if (doubter := team.largest(team.rank if self._falls_short() else -1)) >= 0:
            self.doubter = int(doubter)
            return False
        if not self.by_distance:
            return True
        record(self.probe, self.state)
        return team.total(self.share * self.probe.history["error"][0]) < self.target

    def _falls_short(self) -> bool:
        watch(self.probe, self.state)
        return bool(self.probe.status["met_since"][0] < 0)
