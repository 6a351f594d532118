# shellcheck shell=bash
# Debian's cargo-web is linked to a libgit2 that is too old for it, and so cannot install from git.
if [[ $(dpkg-query -S "$(realpath "$(command -v cargo)")" 2>/dev/null) = cargo-web:* ]]; then
  conda_package rust "rust=$(rustc --version | grep -Eo '1\.[0-9]+' | head -n 1)"
  ln -sf "${tools:?}/rust/bin/cargo" "$tools/bin/cargo-with-git"
else
  printf '#!/bin/sh\nexec cargo "$@"\n' | install /dev/stdin "$tools/bin/cargo-with-git"
fi
