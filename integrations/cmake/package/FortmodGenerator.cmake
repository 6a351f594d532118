# cmake-lint: disable=W0106

# Has CMake run fortmod after each generation of Ninja files, also one that Ninja starts.
#
# CMake then runs `ninja -t restat`, so the generator is given a script to take for Ninja. The
# cache keeps the real Ninja, and `cmake --build` and try_compile go by the cache.

function(_fortmod_follow_generation)
  get_property(is_following GLOBAL PROPERTY FORTMOD_FOLLOWS_GENERATION)
  if(is_following OR NOT CMAKE_GENERATOR MATCHES "Ninja")
    return()
  endif()
  set_property(GLOBAL PROPERTY FORTMOD_FOLLOWS_GENERATION TRUE)
  set(ninja "${CMAKE_MAKE_PROGRAM}")
  set(arguments cmake-step ninja-script "${ninja}")
  _fortmod_run(CMAKE_MAKE_PROGRAM arguments)
  # The generator looks for its program only when it loads the system's settings. Those, the
  # toolchain file among them, must not act a second time.
  unset(CMAKE_SYSTEM_LOADED)
  set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "")
  set(settings "${CMAKE_PLATFORM_INFO_DIR}/CMakeSystem.cmake")
  file(RENAME "${settings}" "${settings}.aside")
  enable_language(NONE)
  file(RENAME "${settings}.aside" "${settings}")
  # CMake has put the script into the cache if its path has a space.
  if(DEFINED CACHE{CMAKE_MAKE_PROGRAM})
    set_property(CACHE CMAKE_MAKE_PROGRAM PROPERTY VALUE "${ninja}")
  endif()
endfunction()

# Included after project(), where fortmod_enable() came before it.
if(DEFINED _FORTMOD_CHOICES AND CMAKE_SYSTEM_LOADED)
  _fortmod_follow_generation()
endif()
