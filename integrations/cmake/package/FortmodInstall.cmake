# cmake-lint: disable=W0106

# fortmod_install_modules([TARGET] targets... [DESTINATION folder] [COMPONENT name])
#
# Installs every variant of the targets' modules, and adds the folder to their installed interface.
function(fortmod_install_modules)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "DESTINATION;COMPONENT" "TARGET;TARGETS")
  set(targets "")
  foreach(target IN LISTS arg_UNPARSED_ARGUMENTS arg_TARGET arg_TARGETS)
    list(APPEND targets "${target}")
  endforeach()
  if(NOT targets)
    message(FATAL_ERROR "fortmod_install_modules needs the name of a target.")
  elseif(NOT _FORTMOD_CALLED)
    message(FATAL_ERROR "Call fortmod_enable() before fortmod_install_modules().")
  endif()
  if(NOT arg_DESTINATION)
    set(arg_DESTINATION include)
    if(CMAKE_INSTALL_INCLUDEDIR)
      set(arg_DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
    endif()
  endif()
  set(component "")
  if(arg_COMPONENT)
    set(component COMPONENT "${arg_COMPONENT}")
  endif()
  get_property(fortmod GLOBAL PROPERTY FORTMOD_EXECUTABLE)
  foreach(target IN LISTS targets)
    if(NOT TARGET "${target}")
      message(FATAL_ERROR "fortmod_install_modules: there is no target `${target}`.")
    endif()
    get_property(target TARGET "${target}" PROPERTY NAME)
    set_property(TARGET ${target} APPEND PROPERTY
      INTERFACE_INCLUDE_DIRECTORIES "$<INSTALL_INTERFACE:${arg_DESTINATION}>")
    get_property(base TARGET ${target} PROPERTY BINARY_DIR)
    get_target_property(folder ${target} Fortran_MODULE_DIRECTORY)
    if(NOT folder)
      set(folder .)
    endif()
    get_filename_component(folder "${folder}" ABSOLUTE BASE_DIR "${base}")
    # Without the hook nothing records which modules are the target's, so all in its folder are taken.
    install(CODE "
  set(destination [==[${arg_DESTINATION}]==])
  if(NOT IS_ABSOLUTE \"\${destination}\")
    set(destination \"\${CMAKE_INSTALL_PREFIX}/\${destination}\")
  endif()
  set(is_stock FALSE)
  execute_process(COMMAND [==[${fortmod}]==] cmake-step install --target=${target}
    \"--config=\${CMAKE_INSTALL_CONFIG_NAME}\"
    WORKING_DIRECTORY [==[${CMAKE_BINARY_DIR}]==] OUTPUT_VARIABLE fortmod_script COMMAND_ERROR_IS_FATAL ANY)
  cmake_language(EVAL CODE \"\${fortmod_script}\")
  if(is_stock)
    file(GLOB fortmod_modules [==[${folder}/*.mod]==] [==[${folder}/*.smod]==])
    file(INSTALL DESTINATION \"\${destination}\" TYPE FILE FILES \${fortmod_modules})
  endif()" ${component})
  endforeach()
endfunction()

# A directory can be installed by itself, so each needs the code below. CMake has no hook for the end
# of a directory, but there it sets this variable back to the folder of a file that the directory has not read.
function(_fortmod_watch_directories)
  get_property(is_watching GLOBAL PROPERTY FORTMOD_WATCHES_DIRECTORIES)
  if(NOT is_watching)
    set_property(GLOBAL PROPERTY FORTMOD_WATCHES_DIRECTORIES TRUE)
    variable_watch(CMAKE_CURRENT_LIST_DIR _fortmod_on_list_file)
  endif()
endfunction()

function(_fortmod_on_list_file variable access value file stack)
  if(access STREQUAL "MODIFIED_ACCESS" AND NOT CMAKE_CURRENT_BINARY_DIR STREQUAL CMAKE_BINARY_DIR
      AND NOT file IN_LIST stack)
    _fortmod_complete_installs()
  endif()
endfunction()

# A rule that names `k.mod` knows nothing of its variants. This code ends a directory's rules, and adds them.
function(_fortmod_complete_installs)
  if(CMAKE_SKIP_INSTALL_RULES)
    return()
  endif()
  get_property(fortmod GLOBAL PROPERTY FORTMOD_EXECUTABLE)
  install(CODE "
  set(fortmod_installed \"\${CMAKE_INSTALL_MANIFEST_FILES}\")
  list(FILTER fortmod_installed INCLUDE REGEX [[\\.mod$]])
  list(REMOVE_ITEM fortmod_installed \"\" \${fortmod_completed})
  if(fortmod_installed)
    execute_process(COMMAND [==[${fortmod}]==] cmake-step install \"--config=\${CMAKE_INSTALL_CONFIG_NAME}\"
      -- \${fortmod_installed}
      WORKING_DIRECTORY [==[${CMAKE_BINARY_DIR}]==] OUTPUT_VARIABLE fortmod_script COMMAND_ERROR_IS_FATAL ANY)
    cmake_language(EVAL CODE \"\${fortmod_script}\")
    set(fortmod_completed \"\${CMAKE_INSTALL_MANIFEST_FILES}\")
    list(FILTER fortmod_completed INCLUDE REGEX [[\\.mod$]])
  endif()" ALL_COMPONENTS)
endfunction()
