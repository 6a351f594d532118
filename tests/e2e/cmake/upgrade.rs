//! Build folders that version 0.1.0 configured keep working after an upgrade in place.

use super::{Build, GFORTRAN, MAKE, NINJA, matrix, small_project};
use crate::space::set;

/// Puts the commands of version 0.1.0 into the build, as its CMake files did.
const OLD_HOOK: &str = r#"find_program(fortmod fortmod)
set(state ${CMAKE_BINARY_DIR}/CMakeFiles/fortmod)
set(here WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
execute_process(COMMAND ${fortmod} cmake options --layout=suffix --device-flags= ${here}
  OUTPUT_VARIABLE options OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${fortmod} cmake check ${state}/${options} -- gfortran COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_Fortran_PREPROCESS_SOURCE "${fortmod} cmake scan CMakeFiles/fortmod/${options} <SOURCE> \
<PREPROCESSED_SOURCE> -- <CMAKE_Fortran_COMPILER> <DEFINES> <INCLUDES> <FLAGS> && exit")
set(CMAKE_Fortran_POSTPROCESS_FLAG "")
set(CMAKE_Fortran_COMPILER_LAUNCHER ${fortmod} cmake compile ${state}/${options} ${CMAKE_Fortran_COMPILER} --)
add_executable(p main.f90 k.f90)
file(WRITE ${state}/targets "version 1\np\t${CMAKE_BINARY_DIR}\t${CMAKE_Fortran_COMPILER}\t${options}\n")
if(CMAKE_GENERATOR MATCHES Make)
  set(CMAKE_Fortran_DEPENDS_USE_COMPILER TRUE)
  set(CMAKE_Fortran_DEPFILE_FORMAT gcc)
  set(CMAKE_DEPFILE_FLAGS_Fortran "")
  add_custom_target(fortmod_prepare COMMAND ${fortmod} cmake prepare ${here})
  add_dependencies(p fortmod_prepare)
endif()"#;

/// What FortmodAll.cmake and FortmodConfig.cmake of that version do, in the user's cache.
const OLD_ENTRY: &str = r#"set_property(GLOBAL PROPERTY FORTMOD_EXECUTABLE ${fortmod})
function(_fortmod_run output list_name)
  execute_process(COMMAND ${fortmod} ${${list_name}} WORKING_DIRECTORY ${CMAKE_BINARY_DIR}
    OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${output} "${printed}" PARENT_SCOPE)
endfunction()
set(arguments cmake-dir)
_fortmod_run(folder arguments)
foreach(name Enable Targets Install)
  include(${folder}/Fortmod${name}.cmake)
endforeach()
fortmod_enable()
add_executable(p main.f90 k.f90)"#;

matrix!(old_commands_and_records_still_serve: ninja = OLDEST NINJA, make = OLDEST MAKE);

fn old_commands_and_records_still_serve(cmake: &'static str, generator: &'static str) {
    let space = small_project(OLD_HOOK);
    let build = Build::new(&space, cmake, generator);
    build.configure(GFORTRAN).ok();
    if generator == MAKE {
        let added = "\n# Added by fortmod.\nCMakeFiles/p.dir/depend: old\nold:\n\tfortmod cmake scan-target p\n";
        let makefile = "build/CMakeFiles/p.dir/build.make";
        space.write(makefile, space.read(makefile) + added);
    }
    build.build().ok();
    let root = space.root.display();
    let record = format!(
        r#"{{"version":1,"source":"{root}/main.f90","added_flag":null,"module_folder":"{root}/build",
        "search_folders":["{root}/build"],"provides":[],"requires":["k.mod"],"stand_ins":[],"marks":[]}}"#
    );
    if generator == NINJA {
        space.write("build/CMakeFiles/p.dir/main.f90.o.fortmod-scan", record);
    }
    build.follows_an_edit(2);
    let script = "set(destination installed)\n$(fortmod cmake modules p --config=)";
    space
        .sh(&format!(
            "cd build && echo \"{script}\" >../install.cmake && cmake -P ../install.cmake"
        ))
        .ok();
    assert_eq!(space.modules("build/installed"), set(["k.mod"]));

    space.edit("CMakeLists.txt", OLD_HOOK, OLD_ENTRY);
    build.build().ok().says("1 target hooked (p)");
    build.follows_an_edit(3);
    build.does_nothing();
}
