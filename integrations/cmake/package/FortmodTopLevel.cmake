# cmake-lint: disable=W0106

# How `fortmod cmake` enables fortmod. CMAKE_PROJECT_INCLUDE stays free for the project and its presets.

if(NOT DEFINED PROJECT_NAME)
  # As the last `-C` file, this sees the cache entries of presets and of the command line.
  set(files "")
  if(DEFINED CACHE{CMAKE_PROJECT_TOP_LEVEL_INCLUDES})
    set(files "$CACHE{CMAKE_PROJECT_TOP_LEVEL_INCLUDES}")
  endif()
  list(FILTER files EXCLUDE REGEX "/FortmodTopLevel\\.cmake$")
  list(APPEND files "${CMAKE_CURRENT_LIST_FILE}")
  set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${files}" CACHE STRING "Code to run in the first project()" FORCE)
else()
  # The first project() includes this before it enables a language, which is too early.
  if(DEFINED CMAKE_PROJECT_${PROJECT_NAME}_INCLUDE)
    set(_FORTMOD_DISPLACED_INCLUDES "${CMAKE_PROJECT_${PROJECT_NAME}_INCLUDE}")
    list(FILTER _FORTMOD_DISPLACED_INCLUDES EXCLUDE REGEX "/FortmodAll\\.cmake$")
  endif()
  set(CMAKE_PROJECT_${PROJECT_NAME}_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/FortmodAll.cmake")
endif()
