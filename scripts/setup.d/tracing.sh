#!/usr/bin/env bash
# For the tests and benchmarks that count system calls.
debian_packages strace
