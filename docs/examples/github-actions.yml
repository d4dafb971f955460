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
      KERNSHARD_CACHE_SIZE: 2G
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
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/kernshard/store
          key: kernshard-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kernshard-store-
      - run: pip install wheels/kernshard-*.whl
      - run: pip wheel --no-deps --wheel-dir dist .
        timeout-minutes: 330 # less than the job may take, so that the store is still saved
      - uses: actions/cache/save@v4
        if: ${{ always() }}
        with:
          path: ~/.cache/kernshard/store
          key: kernshard-store-${{ github.run_id }}-${{ github.run_attempt }}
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
