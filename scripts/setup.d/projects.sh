# shellcheck shell=bash
# fpm as a peer, and the outside libraries and tools that the manual's recipes use.
debian_packages pkg-config liblapack-dev libopenmpi-dev openmpi-bin libhdf5-dev libnetcdff-dev autoconf automake
conda_package fpm fpm=0.13
ln -sf "${tools:?}/fpm/bin/fpm" "$tools/bin/"
