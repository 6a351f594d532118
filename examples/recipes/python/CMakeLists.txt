cmake_minimum_required(VERSION 3.25)
project(shapes C Fortran)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
set(f2py_sources "${Python_NumPy_INCLUDE_DIRS}/../../f2py/src")

add_custom_command(OUTPUT shapesmodule.c shapes-f2pywrappers2.f90
  COMMAND Python::Interpreter -m numpy.f2py -m shapes "${PROJECT_SOURCE_DIR}/circle.f90"
  DEPENDS circle.f90 VERBATIM COMMENT "Wrapping circle.f90")
python_add_library(shapes MODULE WITH_SOABI
  circle.f90 constants.f90 shapesmodule.c shapes-f2pywrappers2.f90 "${f2py_sources}/fortranobject.c")
target_include_directories(shapes PRIVATE "${f2py_sources}")
target_link_libraries(shapes PRIVATE Python::NumPy)
install(TARGETS shapes DESTINATION .)
