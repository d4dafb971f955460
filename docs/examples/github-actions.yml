# Builds a wheel, compares it with the last build of main, and fails if a budget is broken.
name: wheel
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  wheel:
    runs-on: ubuntu-latest
    env:
      CMAKE_CUDA_ARCHITECTURES: "80;90"
      KERNSHARD_REPORT_DIR: report
      PIP_FIND_LINKS: wheels # holds Kernshard's wheel, since it is not on PyPI
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: kernshard-baseline-${{ github.sha }}
          restore-keys: kernshard-baseline-
      - run: pip install wheels/kernshard-*.whl
      - run: pip wheel --no-deps --wheel-dir dist .
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          baseline=()
          if [ -f baseline.json ]; then baseline=(--baseline baseline.json); fi
          kernshard report --format markdown "${baseline[@]}" >> "$GITHUB_STEP_SUMMARY"
          cp report/report.json baseline.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: build-report
          path: report
      - uses: actions/cache/save@v4
        if: github.ref == 'refs/heads/main'
        with:
          path: baseline.json
          key: kernshard-baseline-${{ github.sha }}
