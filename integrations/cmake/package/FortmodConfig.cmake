# find_package(Fortmod) defines fortmod_enable() and fortmod_install_modules().

set(Fortmod_EXECUTABLE "@EXECUTABLE@")
if(COMMAND fortmod_enable)
  return()
endif()
if(CMAKE_VERSION VERSION_LESS 3.25)
  message(FATAL_ERROR "fortmod needs CMake 3.25 or newer, and this is ${CMAKE_VERSION}.")
endif()
set_property(GLOBAL PROPERTY FORTMOD_EXECUTABLE "${Fortmod_EXECUTABLE}")

cmake_policy(PUSH)
cmake_policy(VERSION 3.25)

# Runs fortmod with the arguments in a list, and stops with its message if it fails.
function(_fortmod_run output list_name)
  get_property(fortmod GLOBAL PROPERTY FORTMOD_EXECUTABLE)
  execute_process(COMMAND "${fortmod}" ${${list_name}} WORKING_DIRECTORY "${CMAKE_BINARY_DIR}"
    RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE error OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    string(REPLACE "\n" "\n " error " ${error}")
    message(FATAL_ERROR "${fortmod} failed (${status}):\n${error}")
  endif()
  set(${output} "${said}" PARENT_SCOPE)
endfunction()

# The binary may have been upgraded since these files were written.
block()
  set(arguments cmake-dir)
  _fortmod_run(folder arguments)
  include("${folder}/FortmodEnable.cmake")
  include("${folder}/FortmodTargets.cmake")
  include("${folder}/FortmodInstall.cmake")
endblock()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${Fortmod_EXECUTABLE}")

cmake_policy(POP)
