#!/usr/bin/env bash
# For the tests of the report's page.
debian_packages chromium
