name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install the wheel and use it
        run: |
          python -m venv .venv
          export PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"
          python -m pip install . --constraint .ci/constraints.txt
          python tests/journey.py

  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      UV_NO_SYNC: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # Tests mount folders.
          python -m pip install 'uv>=0.13,<0.14'
          uv venv
          uv pip install --editable . --group dev --constraints .ci/constraints.txt
      - run: uv run ruff check . && uv run ruff format --check .
      - run: uv run mypy && uv run lint-imports
      - name: Test, skipping what needs tools or data that are not here
        run: env -u CI uv run pytest
