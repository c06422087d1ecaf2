# Builds and tests the wheels for a version's tag, and publishes them to PyPI. The project there must
# name this workflow and its environment as a trusted publisher.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:  # Builds and tests, but does not publish.

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.13" }
      - run: pip install "cibuildwheel>=3.2"
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with: { name: "wheels-${{ matrix.runner }}", path: dist }

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with: { name: sdist, path: dist }

  publish:
    if: github.event_name == 'push'
    needs: [wheels, sdist]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - uses: pypa/gh-action-pypi-publish@release/v1
