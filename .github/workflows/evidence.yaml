name: evidence

on: workflow_dispatch

permissions:
  contents: read

jobs:
  evidence:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
      - name: Remove the committed results, so that only this run's are archived
        run: rm -f docs/evidence/*.json
      - run: make evidence
      - uses: actions/upload-artifact@v4
        with:
          name: evidence-${{ github.sha }}
          path: docs/evidence/*.json
          if-no-files-found: error
