cmake_minimum_required(VERSION 3.25)
project(superbuild NONE)

include(ExternalProject)
ExternalProject_Add(area SOURCE_DIR "${PROJECT_SOURCE_DIR}/.."
  CMAKE_ARGS "-DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR}")
