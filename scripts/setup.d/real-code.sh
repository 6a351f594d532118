#!/usr/bin/env bash
# tblite's source archive, for the tests that need code which was not written for them.
# shellcheck disable=SC2154 # scripts/setup sets $tools.
if [[ ! -d $tools/tblite-0.8.0 ]]; then
  # pip would run the package's build to learn its metadata, so only its finder is asked.
  "$tools/python/bin/pip" install --quiet --no-compile unearth
  "$tools/python/bin/unearth" --no-binary --download "$tools/archives" tblite==0.8.0 >/dev/null
  tar -C "$tools/archives" -xzf "$tools/archives/tblite-0.8.0.tar.gz"
  mv "$tools/archives/tblite-0.8.0" "$tools/"
fi
export FORTMOD_TEST_TBLITE=$tools/tblite-0.8.0/subprojects/tblite
