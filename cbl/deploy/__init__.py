"""Agents as real processes: one `Agent` at a time, or many to a rank in `cbl.deploy.mpi`."""

from cbl.deploy.agent.agent import Agent
from cbl.deploy.agent.frame import DeliveryError
