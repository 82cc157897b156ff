"""Agents as real processes: one `Agent` at a time, or many to a rank in `cbl.deploy.mpi`."""

from cbl.deploy.agent import Agent
from cbl.deploy.frame import DeliveryError

__all__ = ["Agent", "DeliveryError"]
