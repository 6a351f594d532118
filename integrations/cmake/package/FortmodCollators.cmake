# Before CMake 3.27: makes Ninja run the collators, and load their dyndep files, when they are needed.
#
# If Ninja loads a dyndep file and finds nothing to do in that target, it takes all later targets for
# finished too, whose own files it has yet to load. It may then link a program before a library that
# uses a changed module. An edge that is due stops this. So a target's collator waits for a gate that
# is due whenever an object of any earlier target is.

function(_fortmod_keep_collators_in_order targets)
  _fortmod_count_source_users("${targets}")
  _fortmod_targets_with_cycles(cyclic "${targets}")
  list(REMOVE_ITEM targets "" ${cyclic})
  foreach(target IN LISTS targets)
    _fortmod_earlier_objects(earlier_${target} ${target})
    _fortmod_own_sources(sources ${target})
    if(earlier_${target} AND sources)
      list(GET sources 0 source)
      _fortmod_add_gate(${target} order "${earlier_${target}}" "${source}" "Following the libraries of ${target}")
    endif()
  endforeach()
  get_property(awaited GLOBAL PROPERTY FORTMOD_AWAITED)
  while(NOT "${awaited}" STREQUAL "")
    list(POP_BACK awaited target)
    if(NOT TARGET ${target}_fortmod_compiled)
      _fortmod_add_signal(${target}_fortmod_compiled "$<TARGET_OBJECTS:${target}>;${earlier_${target}}")
    endif()
  endwhile()
endfunction()

# Phony edges that stand for the objects of all Fortran targets that `target` is known to wait for.
function(_fortmod_earlier_objects output target)
  _fortmod_nearest_fortran_targets(libraries ${target} CERTAIN)
  set_property(GLOBAL APPEND PROPERTY FORTMOD_AWAITED ${libraries})
  _fortmod_phony_edges(edges compiled ${libraries})
  _fortmod_portable_links(links ${target})
  foreach(link IN LISTS links)
    if(link MATCHES "^(\\$<\\$<.*>:)\\$<LINK_ONLY:(.*)>>$")
      set(condition "${CMAKE_MATCH_1}")
      _fortmod_nearest_fortran_targets(libraries ${target} CERTAIN ${CMAKE_MATCH_2})
      set_property(GLOBAL APPEND PROPERTY FORTMOD_AWAITED ${libraries})
      _fortmod_phony_edges(more compiled ${libraries})
      list(TRANSFORM more REPLACE "^.+$" "${condition}\\0>")
      list(APPEND edges ${more})
    endif()
  endforeach()
  set(${output} "${edges}" PARENT_SCOPE)
endfunction()

# Ninja's names for the custom targets `*_fortmod_<name>` of the targets that follow. By these paths
# a file can wait for them, and is due when their inputs are.
function(_fortmod_phony_edges output name)
  set(edges "")
  foreach(target IN LISTS ARGN)
    list(APPEND edges "${CMAKE_BINARY_DIR}/${target}_fortmod_${name}")
  endforeach()
  set(${output} "${edges}" PARENT_SCOPE)
endfunction()

# A phony edge that tells a gate only whether `inputs` are due. Ninja 1.11 would also pass on their
# dates, and run the gate in every build, unless the edge's file exists and the gate reads a newer one.
function(_fortmod_add_signal name inputs)
  add_custom_target(${name} DEPENDS "${inputs}")
  set(endings ${CMAKE_CONFIGURATION_TYPES})
  list(TRANSFORM endings PREPEND -)
  foreach(ending IN ITEMS "" ${endings})
    file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/CMakeFiles/${name}${ending}" CONTENT "")
  endforeach()
  file(TOUCH "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/signalled")
endfunction()

# Makes the scans of `sources` wait. A gate is an empty folder, which keeps its date and so renews no scan.
function(_fortmod_add_gate target name awaited sources comment)
  _fortmod_configuration_folder(config)
  set(gate "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/gates-${name}/${target}${config}")
  if(CMAKE_VERSION VERSION_LESS 3.27)
    list(APPEND awaited "${CMAKE_BINARY_DIR}/CMakeFiles/fortmod/signalled")
  endif()
  add_custom_command(OUTPUT "${gate}" DEPENDS "${awaited}" COMMAND "${CMAKE_COMMAND}" -E make_directory "${gate}"
    VERBATIM COMMENT "${comment}")
  add_custom_target(${target}_fortmod_${name} DEPENDS "${gate}")
  _fortmod_phony_edges(edge ${name} ${target})
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} APPEND PROPERTY OBJECT_DEPENDS "${edge}")
endfunction()

function(_fortmod_configuration_folder output)
  set(${output} "" PARENT_SCOPE)
  get_property(is_multi GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi)
    set(${output} "/$<CONFIG>" PARENT_SCOPE)
  endif()
endfunction()

# A new configuration can change which variants a library has. The collator runs again for its users
# only if one of their scans is newer than its result.
function(_fortmod_collate_again folder)
  string(REGEX REPLACE "([][*?])" "[\\1]" folder "${folder}")
  file(GLOB_RECURSE scans "${folder}/*.ddi")
  if(scans)
    file(TOUCH_NOCREATE ${scans})
  endif()
endfunction()
