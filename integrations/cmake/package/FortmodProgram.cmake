# Finds the program. `fortmod cmake-dir` writes a file that names it in place of this one, which
# is for PREFIX/share/cmake/Fortmod.
get_filename_component(Fortmod_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/fortmod" ABSOLUTE)
