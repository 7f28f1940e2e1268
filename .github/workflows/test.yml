name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --disable-pip-version-check --editable '.[dev]'
      - name: Lint
        if: runner.os == 'Linux'
        run: make lint
      - name: The tests that are written for every system
        # On Windows, the workspace and the home folder are on different drives only on some runners.
        run: |
          if [ "$RUNNER_OS" = Windows ] && [ "${RUNNER_TEMP::1}" != "${USERPROFILE::1}" ]; then
            export SO_TEST_OTHER_DRIVE=$RUNNER_TEMP
          fi
          python -m pytest -q -n auto tests/windows
      - name: The tests that need a POSIX system
        if: ${{ !cancelled() && runner.os != 'Windows' }}
        run: python -m pytest -q -n auto --ignore tests/windows
