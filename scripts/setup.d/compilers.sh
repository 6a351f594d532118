# shellcheck shell=bash
# More compilers and wrappers to test against. scripts/setup defines what this file uses.

debian_packages flang-19 strace libopenmpi-dev mpich libmpich-dev libhdf5-dev libcoarrays-openmpi-dev

conda_package gfortran-newest gfortran_impl_linux-64
conda_package gfortran-oldest gfortran_impl_linux-64=7.3.0
for age in newest oldest; do
  ln -sf "${tools:?}/gfortran-$age"/bin/*-gfortran "$tools/bin/gfortran-$age"
done
# That old build looks for its runtime library only in its sysroot.
ln -sf "$tools"/gfortran-oldest/lib/libgfortran.so* "$tools"/gfortran-oldest/*/sysroot/lib/
