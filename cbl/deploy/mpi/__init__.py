"""One run, with its agents split over the ranks of an MPI job."""

from cbl.deploy.mpi.running import run
