# fortmod_enable([LAYOUT name] [DEVICE_FLAGS flags...] [TARGET_FLAGS device=flags...] [FAMILY name])
#
# Applies to the current directory, and to those added after the call.
function(fortmod_enable)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "LAYOUT;FAMILY" "DEVICE_FLAGS;TARGET_FLAGS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fortmod_enable does not know the argument `${arg_UNPARSED_ARGUMENTS}`. "
      "It takes LAYOUT, DEVICE_FLAGS, TARGET_FLAGS and FAMILY.")
  endif()
  get_property(in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
  if(in_try_compile)
    return()
  endif()
  if(NOT CMAKE_GENERATOR MATCHES "^(Ninja|Ninja Multi-Config|Unix Makefiles)$")
    message(FATAL_ERROR "fortmod does not support the generator `${CMAKE_GENERATOR}`. "
      "Choose Ninja, Ninja Multi-Config or Unix Makefiles with -G.")
  endif()
  if(CMAKE_INTERMEDIATE_DIR_STRATEGY STREQUAL "SHORT")
    message(FATAL_ERROR "fortmod needs CMAKE_INTERMEDIATE_DIR_STRATEGY to be FULL.")
  endif()

  _fortmod_setting(LAYOUT "Where each target's module files go: suffix, subdir, bundle or shared")
  _fortmod_setting(DEVICE_FLAGS "Fortran flags for device runs of the front end only")
  _fortmod_setting(TARGET_FLAGS "A list of DEVICE=FLAGS: Fortran flags for one device")
  _fortmod_setting(FAMILY "The family of a Fortran compiler that fortmod does not recognise")

  # The project's choices come first, so that those of whoever configures it win.
  set(from_cache "")
  foreach(name IN ITEMS LAYOUT FAMILY DEVICE_FLAGS TARGET_FLAGS)
    string(TOLOWER "--${name}" option)
    string(REPLACE "_" "-" option "${option}")
    set(values "${arg_${name}}")
    _fortmod_append_options(_FORTMOD_ARGUMENTS "${option}" values)
    _fortmod_append_options(from_cache "${option}" FORTMOD_${name})
  endforeach()
  set(arguments "cmake;options;--layout=suffix;--device-flags=${_FORTMOD_ARGUMENTS}${from_cache}")
  _fortmod_run(_FORTMOD_OPTIONS arguments)
  set(_FORTMOD_ARGUMENTS "${_FORTMOD_ARGUMENTS}" PARENT_SCOPE)
  set(_FORTMOD_OPTIONS "${_FORTMOD_OPTIONS}" PARENT_SCOPE)

  _fortmod_set_rules(PARENT_SCOPE)
  _fortmod_survive_enable_language()
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran "${CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran}" PARENT_SCOPE)

  get_property(is_deferred GLOBAL PROPERTY FORTMOD_DEFERRED)
  if(NOT is_deferred)
    set_property(GLOBAL PROPERTY FORTMOD_DEFERRED TRUE)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _fortmod_hook_targets_last)
  endif()
endfunction()

function(_fortmod_setting name help)
  set(FORTMOD_${name} "$ENV{FORTMOD_${name}}" CACHE STRING "${help}")
endfunction()

# Works on the text of the list, as list(APPEND) would lose the escapes of semicolons.
function(_fortmod_append_options list option values_name)
  set(text "${${list}}")
  foreach(value IN LISTS ${values_name})
    if(NOT value STREQUAL "")
      string(REPLACE ";" "\\;" value "${value}")
      string(APPEND text ";${option}=${value}")
    endif()
  endforeach()
  set(${list} "${text}" PARENT_SCOPE)
endfunction()

# The rule that Ninja runs in place of the preprocessor. `exit` keeps CMake's own scanner, which
# follows in the same command, from running. Unlike `exec`, it works after RULE_LAUNCH_COMPILE.
function(_fortmod_scan_rule output options)
  get_property(fortmod GLOBAL PROPERTY FORTMOD_EXECUTABLE)
  string(REPLACE "'" "'\\''" fortmod "${fortmod}")
  string(REPLACE "$" "$$" fortmod "${fortmod}")
  string(JOIN " " rule "'${fortmod}' cmake scan CMakeFiles/fortmod/${options}"
    "<SOURCE> <PREPROCESSED_SOURCE> -- <CMAKE_Fortran_COMPILER> <DEFINES> <INCLUDES> <FLAGS> && exit")
  set(${output} "${rule}" PARENT_SCOPE)
endfunction()

# Its argument, if any, is PARENT_SCOPE.
macro(_fortmod_set_rules)
  if(CMAKE_GENERATOR MATCHES "Ninja")
    _fortmod_scan_rule(_fortmod_rule "${_FORTMOD_OPTIONS}")
    set(CMAKE_Fortran_PREPROCESS_SOURCE "${_fortmod_rule}" ${ARGN})
    # The compile reads the real source: it needs the definitions, and no flag that is meant
    # for preprocessed text.
    set(CMAKE_Fortran_COMPILE_WITH_DEFINES TRUE ${ARGN})
    set(CMAKE_Fortran_POSTPROCESS_FLAG "" ${ARGN})
  else()
    # CMake leaves the dependencies to a compiler that is said to write them.
    set(CMAKE_Fortran_DEPENDS_USE_COMPILER TRUE ${ARGN})
    set(CMAKE_DEPENDS_USE_COMPILER TRUE ${ARGN})
    set(CMAKE_Fortran_DEPFILE_FORMAT gcc ${ARGN})
    set(CMAKE_DEPFILE_FLAGS_Fortran "" ${ARGN})
  endif()
endmacro()

# Each enable_language(Fortran) sets the rules anew, and then reads the override file.
# try_compile reads it too, where only the user's own override is to count.
function(_fortmod_survive_enable_language)
  set(own "${CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran}")
  if(own MATCHES "/CMakeFiles/fortmod/rules-[0-9a-f]+\\.cmake$")
    return()
  endif()
  set(text "if(DEFINED _FORTMOD_OPTIONS)\n  _fortmod_set_rules()\nendif()\n")
  if(own)
    get_filename_component(path "${own}" ABSOLUTE)
    if(EXISTS "${path}")
      set(own "${path}")
    endif()
    string(PREPEND text "include([==[${own}]==])\n")
  endif()
  string(MD5 name "${text}")
  set(path "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/rules-${name}.cmake")
  if(NOT EXISTS "${path}")
    file(WRITE "${path}" "${text}")
  endif()
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran "${path}" PARENT_SCOPE)
endfunction()
