# Enables fortmod in a project that knows nothing of it:
#
#   cmake -DCMAKE_PROJECT_INCLUDE="$(fortmod cmake-dir)/FortmodAll.cmake" ...

include("${CMAKE_CURRENT_LIST_DIR}/FortmodConfig.cmake")
fortmod_enable()
