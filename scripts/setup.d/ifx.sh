# shellcheck shell=bash disable=SC2154 # scripts/setup sets $tools.
# Intel's ifx, and the runtime that runs its offloaded code on the CPU. Both come under Intel's own licence.
conda_package ifx ifx_impl_linux-64=2026.2
offload_runtime=(intel-openmp==2026.2.0 intel-cmplr-lib-ur==2026.2.0 umf==1.2.0)
if [[ $(cat "$tools/ifx/offload-runtime" 2>/dev/null) != "${offload_runtime[*]}" ]]; then
  # conda's libiomp5 is LLVM's libomp. With it, Intel's libomptarget spins for ever at start.
  rm -f "$tools/ifx/lib/libiomp5.so"
  # The driver takes the device libraries from its own prefix.
  "$tools/python/bin/pip" install --quiet --no-compile --no-deps --ignore-installed \
    --prefix "$tools/ifx" "${offload_runtime[@]}"
  # Programs find Intel's libraries by themselves. On LD_LIBRARY_PATH these would hide flang's and GCC's.
  sed -i '/-rpath/d' "$tools/ifx/bin/ifx.cfg"
  echo "-Wl,--disable-new-dtags,-rpath,$tools/ifx/lib" >>"$tools/ifx/bin/ifx.cfg"
  echo "${offload_runtime[*]}" >"$tools/ifx/offload-runtime"
fi
ln -sf "$tools/ifx/bin/ifx" "$tools/bin/"
