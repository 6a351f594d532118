cmake_minimum_required(VERSION 3.25)
find_package(ecbuild 3.7 REQUIRED)
project(bundle VERSION 1.0 LANGUAGES C Fortran)

include(ecbuild_bundle)
ecbuild_bundle_initialize()
ecbuild_bundle(PROJECT constants SOURCE "${PROJECT_SOURCE_DIR}/projects/constants")
ecbuild_bundle(PROJECT area SOURCE "${PROJECT_SOURCE_DIR}/projects/area")
ecbuild_bundle_finalize()
