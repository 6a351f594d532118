# shellcheck shell=bash
# For `fortmod make`: Autotools, and the oldest and the newest GNU Make that it is tested with.

debian_packages autoconf automake libtool tcsh
conda_package make-oldest make=4.2.1
conda_package make-newest make=4.4
ln -sf "${tools:?}/make-oldest/bin/make" "$tools/bin/make-oldest"
ln -sf "$tools/make-newest/bin/make" "$tools/bin/make-newest"
