name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  # Lints, all tiers on Mesa's software Vulkan, and the page in Chrome.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default --no-self-update
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: scripts/test-browser

  # Metal on the runner's virtual GPU, and DX12 on WARP with each of its compilers. The tiers that
  # are named must be there, so a runner without an adapter fails.
  native:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: macOS, os: macos-latest, backend: metal, compiler: auto, features: "" }
          - { name: Windows with FXC, os: windows-latest, backend: dx12, compiler: fxc, features: "" }
          - { name: Windows with DXC, os: windows-latest, backend: dx12, compiler: staticdxc, features: static-dxc }
    env:
      WGPU_ATTN_TIERS: base
      WGPU_BACKEND: ${{ matrix.backend }}
      WGPU_DX12_COMPILER: ${{ matrix.compiler }}
      FEATURES: ${{ matrix.features }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo run --locked --features "$FEATURES" -- check --device gpu
      - run: cargo test --locked --features "$FEATURES" --no-fail-fast
