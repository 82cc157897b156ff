name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # The MPICH of Ubuntu 24.04 starts every rank as a job of its own, so this runs on Debian.
    runs-on: ubuntu-latest
    container: python:3.15-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
