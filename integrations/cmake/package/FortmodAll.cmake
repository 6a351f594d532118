# Enables fortmod in a project that knows nothing of it:
#
#   cmake -DCMAKE_PROJECT_INCLUDE="$(fortmod cmake-dir)/FortmodAll.cmake" ...

foreach(_fortmod_file IN LISTS _FORTMOD_DISPLACED_INCLUDES)
  unset(_FORTMOD_DISPLACED_INCLUDES)
  include("${_fortmod_file}")
endforeach()
include("${CMAKE_CURRENT_LIST_DIR}/FortmodConfig.cmake")
if(NOT COMMAND fortmod_enable)
  message(FATAL_ERROR "${Fortmod_NOT_FOUND_MESSAGE}")
endif()
if(NOT Fortmod_DIR)
  # For a project that also asks for the package itself.
  set(Fortmod_DIR "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/package")
endif()
set(_FORTMOD_FROM_OUTSIDE TRUE)
fortmod_enable()
unset(_FORTMOD_FROM_OUTSIDE)
