name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  linux-and-macos:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: pypa/cibuildwheel@v4.4.0
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  # Their compiler and libstdc++ are older than those that built the wheel.
  try-on-older-linux:
    needs: linux-and-macos
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
      - run: pip install ./*-cp311-*.whl && python tests/try_linking.py

  # With the same Clang as `python dev.py platforms`, which is the compiler that has been tried.
  windows:
    strategy:
      fail-fast: false
      matrix:
        python: &pythons ["3.11", "3.12", "3.13", "3.14", "3.15"]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v3
      - run: python dev.py platforms windows --build-only
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-windows-${{ matrix.python }}
          path: dist/*.whl

  try-on-windows:
    needs: windows
    strategy:
      fail-fast: false
      matrix:
        python: *pythons
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: wheels-windows-${{ matrix.python }}
      - run: pip install ./*.whl && python tests/readme_example.py
        shell: bash

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: source
          path: dist/*.tar.gz
