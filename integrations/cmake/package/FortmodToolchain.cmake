# Enables fortmod in every build folder that is configured while the environment variable
# CMAKE_TOOLCHAIN_FILE names this file. That reaches the ExternalProject children of a superbuild.

get_property(_fortmod_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _fortmod_in_try_compile)
  set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/FortmodAll.cmake"
    CACHE FILEPATH "Code to run after each project()")
  if(NOT CMAKE_PROJECT_INCLUDE MATCHES "/FortmodAll\\.cmake$"
      AND NOT CMAKE_PROJECT_TOP_LEVEL_INCLUDES MATCHES "/FortmodTopLevel\\.cmake")
    list(APPEND CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${CMAKE_CURRENT_LIST_DIR}/FortmodTopLevel.cmake")
  endif()
endif()

# CMake records the Make that it finds, which must not be a stand-in of `fortmod exec`.
string(REGEX MATCHALL "[^:]*/fortmod-exec-[0-9a-f]+" _fortmod_stand_ins "$ENV{PATH}")
list(APPEND CMAKE_IGNORE_PATH ${_fortmod_stand_ins})
