# Runs .ci/run. The recordings that it replays are not in this repository: set the variable
# RECORDINGS_REPOSITORY to the owner/name of one that has `drupal/` and `llm/` at its root, and for a
# private one the secret RECORDINGS_TOKEN. Without the variable, each run warns that they were not replayed.
# It leaves out `just test-real-data`, whose data is not in this repository either.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container:
      image: rust:1.95-bookworm
      # The fault and container tests mount file systems and create namespaces.
      options: --privileged --init
    env:
      RECORDINGS: ${{ vars.RECORDINGS_REPOSITORY && 'recordings' || 'none' }}
      REAL_DATA: none
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check out the recordings
        if: env.RECORDINGS != 'none'
        uses: actions/checkout@v5
        with:
          repository: ${{ vars.RECORDINGS_REPOSITORY }}
          token: ${{ secrets.RECORDINGS_TOKEN || github.token }}
          path: ${{ env.RECORDINGS }}
          persist-credentials: false

      - name: Warn that there are no recordings
        if: env.RECORDINGS == 'none'
        run: echo "::warning title=Recordings not replayed::RECORDINGS_REPOSITORY is not set, so this run leaves out just test-recordings."

      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none

      - name: Install Python, clippy and rustfmt
        run: |
          apt-get update --quiet
          apt-get install --yes --quiet --no-install-recommends python3-venv
          rustup component add clippy rustfmt

      # The checkout belongs to the runner's user, and scripts/archive reads it as root.
      - name: Let Git read the checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - run: .ci/run
