#!/usr/bin/env bash
# For the report's page: a browser for its tests, a linter and a type checker.
debian_packages chromium
conda_package web biome=2.4 typescript=5.9
