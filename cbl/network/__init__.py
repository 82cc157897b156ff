"""The communication network: a mixing matrix A, its spectral gap δ, and β = ‖I − A‖₂."""

from cbl.network.model import Network
