# The targets that put modules first under Ninja.
#
# A target T gets an object library, T_fortmod_modules, with one placeholder source for each of its own.
# `fortmod cmake prepare` writes T's real compile command into each placeholder, and "compiling" one
# runs that command's front end, for its module files. Where the generated graph would not be right,
# `prepare` leaves them idle, and T takes one pass.
#
# Before CMake 3.27 a target compiles only after the libraries that it links. There the pass links
# nothing and waits for their passes, and a second placeholder generates each source's code.

# Appends the placeholders to the list `files_name`.
function(_fortmod_add_modules_pass target files_name)
  set(pass ${target}_fortmod_modules)
  set(folder "CMakeFiles/fortmod/modules/${target}")
  set(idle "${CMAKE_BINARY_DIR}/${folder}/idle.f90")
  file(CONFIGURE OUTPUT "${idle}" CONTENT "")
  _fortmod_placeholder_names(names ${target})
  _fortmod_libraries_to_overtake(libraries ${target})
  set(unshared "")
  if(NOT libraries STREQUAL "")
    _fortmod_own_sources(unshared ${target} UNSHARED)
  endif()
  set(links "")
  set(sources "")
  if(unshared STREQUAL "")
    _fortmod_portable_links(links ${target})
    _fortmod_keep_pass_in_order(${target} "${idle}" "")
  else()
    list(TRANSFORM names REPLACE "f90$" "code.f90" OUTPUT_VARIABLE for_code)
    list(APPEND names ${for_code})
    _fortmod_keep_pass_in_order(${target} "${idle}" "${libraries}")
    list(GET unshared 0 source)
    _fortmod_ask_for_code(sources ${target} "${source}")
  endif()

  get_property(configs TARGET ${target} PROPERTY FORTMOD_PASS_CONFIGURATIONS)
  foreach(config IN LISTS configs)
    set(order "${CMAKE_BINARY_DIR}/cmake_object_order_depends_target_${target}")
    if(config STREQUAL "-")
      list(TRANSFORM names PREPEND "${folder}/" OUTPUT_VARIABLE placeholders)
      list(TRANSFORM placeholders PREPEND "${CMAKE_BINARY_DIR}/" OUTPUT_VARIABLE paths)
      list(APPEND sources ${paths})
    else()
      string(TOUPPER "_${config}" ending)
      string(APPEND order "${ending}")
      list(TRANSFORM names PREPEND "${folder}/${config}/" OUTPUT_VARIABLE placeholders)
      list(TRANSFORM placeholders PREPEND "${CMAKE_BINARY_DIR}/" OUTPUT_VARIABLE paths)
      list(TRANSFORM placeholders REPLACE "^.+$" "$<$<CONFIG:${config}>:\\0>" OUTPUT_VARIABLE conditional)
      list(APPEND sources ${conditional})
    endif()
    # That phony edge of Ninja's stands for the generated files that the target's own scans wait for.
    set_source_files_properties(${paths} PROPERTIES GENERATED TRUE OBJECT_DEPENDS "${order}")
    list(APPEND ${files_name} ${placeholders})
  endforeach()
  add_library(${pass} OBJECT EXCLUDE_FROM_ALL "${idle}" ${sources})
  _fortmod_launcher(launcher "${CMAKE_BINARY_DIR}")
  get_property(pool TARGET ${target} PROPERTY JOB_POOL_COMPILE)
  set_target_properties(${pass} PROPERTIES LINK_LIBRARIES "${links}" INTERFACE_LINK_LIBRARIES ""
    COMPILE_OPTIONS "" COMPILE_DEFINITIONS "" INCLUDE_DIRECTORIES "" Fortran_MODULE_DIRECTORY ""
    Fortran_PREPROCESS ON Fortran_COMPILER_LAUNCHER "${launcher}" EXPORT_COMPILE_COMMANDS FALSE
    AUTOMOC FALSE AUTORCC FALSE AUTOUIC FALSE)
  if(pool)
    set_property(TARGET ${pass} PROPERTY JOB_POOL_COMPILE "${pool}")
  endif()
  add_dependencies(${pass} fortmod_prepare)
  if(CMAKE_VERSION VERSION_LESS 3.27)
    _fortmod_collate_again("${CMAKE_BINARY_DIR}/CMakeFiles/${pass}.dir")
  endif()
  return(PROPAGATE ${files_name})
endfunction()

# As in FortmodCollators.cmake. The gate behind the pass is due whenever its collator is, or anything
# that it waits for: the passes of the `overtaken` libraries, or else all earlier objects.
function(_fortmod_keep_pass_in_order target idle overtaken)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.27)
    return()
  elseif(overtaken STREQUAL "")
    _fortmod_earlier_objects(earlier ${target})
    set(gates "")
    if(earlier)
      _fortmod_phony_edges(gates order ${target})
    endif()
  else()
    _fortmod_phony_edges(earlier collated ${overtaken})
    _fortmod_phony_edges(gates ready ${overtaken})
  endif()
  set_source_files_properties("${idle}" PROPERTIES OBJECT_DEPENDS "${gates}")
  _fortmod_configuration_folder(config)
  _fortmod_add_signal(${target}_fortmod_collated
    "${CMAKE_BINARY_DIR}/CMakeFiles/${target}_fortmod_modules.dir${config}/Fortran.dd;${earlier}")
endfunction()

function(_fortmod_placeholder_names output target)
  get_property(paths TARGET ${target} PROPERTY FORTMOD_SOURCES)
  set(names "")
  foreach(path IN LISTS paths)
    get_filename_component(name "${path}" NAME)
    string(REGEX REPLACE "[^A-Za-z0-9_.]" "_" name "${name}")
    string(MD5 digest "${path}")
    string(SUBSTRING "${digest}" 0 6 digest)
    list(APPEND names "${name}-${digest}.f90")
  endforeach()
  set(${output} "${names}" PARENT_SCOPE)
endfunction()

# The targets for whose passes that of `target` can wait, in place of the libraries. Empty where there
# is no need, or where one of them has no pass or is linked under a condition.
function(_fortmod_libraries_to_overtake output target)
  set(${output} "" PARENT_SCOPE)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.27)
    return()
  endif()
  _fortmod_nearest_fortran_targets(possible ${target} POSSIBLE)
  _fortmod_nearest_fortran_targets(certain ${target} CERTAIN)
  if(NOT possible STREQUAL certain)
    return()
  endif()
  foreach(library IN LISTS certain)
    get_property(lacking TARGET ${target} PROPERTY FORTMOD_PASS_CONFIGURATIONS)
    get_property(configs TARGET ${library} PROPERTY FORTMOD_PASS_CONFIGURATIONS)
    list(REMOVE_ITEM lacking "" ${configs})
    if(NOT lacking STREQUAL "")
      return()
    endif()
  endforeach()
  set(${output} "${certain}" PARENT_SCOPE)
endfunction()

# The target's collator reads what that of its pass writes, so its scans wait for that file. A link or
# add_dependencies would make the target's custom commands wait too, whose outputs the pass needs.
function(_fortmod_wait_for_modules_pass target sources)
  _fortmod_configuration_folder(config)
  set(awaited "${CMAKE_BINARY_DIR}/CMakeFiles/${target}_fortmod_modules.dir${config}/FortranModules.json")
  if(CMAKE_VERSION VERSION_LESS 3.27)
    # Ninja does not know that file. The idle source's object comes straight after it.
    _fortmod_objects_of_pass(awaited ${target} /idle)
    _fortmod_phony_edges(collated collated ${target})
    list(APPEND awaited "${collated}")
  endif()
  _fortmod_add_gate(${target} ready "${awaited}" "${sources}" "Passing on the Fortran modules of ${target}")
endfunction()

# Ninja starts only the edges that it knows to be needed, and the target's own collator would say so
# too late. So one of its scans waits for the object of a further source of the pass, `output`.
# `prepare` lets that one require all code, unless the pass must not overtake the libraries after all.
function(_fortmod_ask_for_code output target source)
  set(asking "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/modules/${target}/asking.f90")
  file(CONFIGURE OUTPUT "${asking}" CONTENT "")
  _fortmod_objects_of_pass(code ${target} [.]code)
  add_custom_target(${target}_fortmod_code DEPENDS "${code}")
  _fortmod_objects_of_pass(awaited ${target} /asking)
  _fortmod_add_gate(${target} generated "${awaited}" "${source}" "Passing on the code of ${target}")
  set(${output} "${asking}" PARENT_SCOPE)
endfunction()

# `stem` is a regular expression for the end of their sources' paths, before `.f90`.
function(_fortmod_objects_of_pass output target stem)
  set(${output} "$<FILTER:$<TARGET_OBJECTS:${target}_fortmod_modules>,INCLUDE,${stem}[.]f90[.][a-z]+$>" PARENT_SCOPE)
endfunction()
