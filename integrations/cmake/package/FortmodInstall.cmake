# cmake-lint: disable=W0106

# fortmod_install_modules([TARGET] targets... [DESTINATION folder] [COMPONENT name])
#
# Installs every variant of the targets' modules, and adds the folder to their installed interface.
function(fortmod_install_modules)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "DESTINATION;COMPONENT" "TARGET;TARGETS")
  set(targets ${arg_UNPARSED_ARGUMENTS} ${arg_TARGET} ${arg_TARGETS})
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
    if(NOT _FORTMOD_OPTIONS)
      _fortmod_install_module_folder(${target} "${arg_DESTINATION}" ${component})
      continue()
    endif()
    install(CODE "
  set(destination [==[${arg_DESTINATION}]==])
  if(NOT IS_ABSOLUTE \"\${destination}\")
    set(destination \"\${CMAKE_INSTALL_PREFIX}/\${destination}\")
  endif()
  execute_process(COMMAND [==[${fortmod}]==] cmake modules ${target} \"--config=\${CMAKE_INSTALL_CONFIG_NAME}\"
    WORKING_DIRECTORY [==[${CMAKE_BINARY_DIR}]==] OUTPUT_VARIABLE fortmod_script COMMAND_ERROR_IS_FATAL ANY)
  cmake_language(EVAL CODE \"\${fortmod_script}\")" ${component})
  endforeach()
endfunction()

# Without the hook nothing records which modules are the target's, so all in its folder are taken.
function(_fortmod_install_module_folder target destination)
  get_property(base TARGET ${target} PROPERTY BINARY_DIR)
  get_property(folder TARGET ${target} PROPERTY Fortran_MODULE_DIRECTORY)
  get_filename_component(folder "${folder}" ABSOLUTE BASE_DIR "${base}")
  install(CODE "
  file(GLOB fortmod_modules [==[${folder}/*.mod]==] [==[${folder}/*.smod]==])
  set(destination [==[${destination}]==])
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  file(INSTALL DESTINATION \"\${destination}\" TYPE FILE FILES \${fortmod_modules})" ${ARGN})
endfunction()

# A rule that names `k.mod` knows nothing of its variants. This code adds them after all rules have
# run. Under CMP0082 OLD the rules of subdirectories follow the last one of the top directory, so it
# waits until CMake turns the list of installed files into the text of the manifest.
function(_fortmod_complete_installs)
  get_property(fortmod GLOBAL PROPERTY FORTMOD_EXECUTABLE)
  install(CODE "
  set(_fortmod_top_script \"\${CMAKE_CURRENT_LIST_FILE}\")
  function(_fortmod_install_variants)
    set(installed \"\${CMAKE_INSTALL_MANIFEST_FILES}\")
    list(FILTER installed INCLUDE REGEX [[\\.mod$]])
    if(installed AND ARGV1 MATCHES MODIFIED AND ARGV3 STREQUAL _fortmod_top_script)
      execute_process(COMMAND [==[${fortmod}]==] cmake variants -- \${installed}
        WORKING_DIRECTORY [==[${CMAKE_BINARY_DIR}]==] OUTPUT_VARIABLE script COMMAND_ERROR_IS_FATAL ANY)
      cmake_language(EVAL CODE \"\${script}\")
      set(CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_MANIFEST_FILES}\" PARENT_SCOPE)
      string(REPLACE \";\" \"\\n\" text \"\${CMAKE_INSTALL_MANIFEST_FILES}\")
      set(CMAKE_INSTALL_MANIFEST_CONTENT \"\${text}\" PARENT_SCOPE)
    endif()
  endfunction()
  variable_watch(CMAKE_INSTALL_MANIFEST_CONTENT _fortmod_install_variants)" ALL_COMPONENTS)
endfunction()
