# Enables fortmod in every build folder that is configured while the environment variable
# CMAKE_TOOLCHAIN_FILE names this file. That reaches the ExternalProject children of a superbuild.

get_property(_fortmod_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _fortmod_in_try_compile)
  set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/FortmodAll.cmake"
    CACHE FILEPATH "Code to run after each project()")
endif()
