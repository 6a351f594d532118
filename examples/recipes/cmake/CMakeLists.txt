cmake_minimum_required(VERSION 3.25)
project(area Fortran)

add_executable(area area.f90 constants.f90)
install(TARGETS area)
