project(constants VERSION 1.0 LANGUAGES Fortran)

ecbuild_enable_fortran(REQUIRED MODULE_DIRECTORY "${PROJECT_BINARY_DIR}/module")
ecbuild_add_library(TARGET constants SOURCES constants.f90
  PUBLIC_INCLUDES "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/module>")
ecbuild_install_project(NAME constants)
