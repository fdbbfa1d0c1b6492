name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: make test
      - run: make test-slow
        if: matrix.python == '3.13'

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    env:
      CALIBRANT_ADMIN_TOKEN: for-this-run-only
      COMPOSE_FILE: docker/compose.yaml
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --wait
      - name: Calibrate through the container
        run: >-
          docker compose exec -T -e CALIBRANT_TOKEN="$CALIBRANT_ADMIN_TOKEN" calibrant
          calibrant demo --url http://127.0.0.1:8000
      - run: docker compose logs
        if: failure()
