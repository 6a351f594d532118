# shellcheck shell=bash disable=SC2154 # scripts/setup sets $tools.
# What docs/recipes.md runs.
debian_packages ecbuild python3-dev vim
# R recommends its manuals, a toolchain and many packages.
command -v R >/dev/null || debian_packages --no-install-recommends r-base-core
# An environment of their own, as $tools/python has another CMake and Ninja than the tests run.
if [[ ! -e $tools/bin/pip-for-recipes ]]; then
  /usr/bin/python3 -m venv "$tools/recipes"
  "$tools/recipes/bin/pip" install --quiet --no-compile numpy scikit-build-core 'meson<1.13'
  ln -sf "$tools/recipes/bin/pip" "$tools/bin/pip-for-recipes"
fi
