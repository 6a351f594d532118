#!/usr/bin/env bash
# The linter for .github/workflows.
conda_package actionlint actionlint
# shellcheck disable=SC2154 # scripts/setup sets $tools.
ln -sf "$tools/actionlint/bin/actionlint" "$tools/bin/"
