project(area VERSION 1.0 LANGUAGES Fortran)

ecbuild_find_package(NAME constants REQUIRED)
ecbuild_add_executable(TARGET area SOURCES area.f90 LIBS constants)
ecbuild_install_project(NAME area)
